"""Commands for one machine: run, demo, up and down."""

import sys
from typing import Annotated, Any

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import connect
from tsworkers.cli.demo import demo
from tsworkers.cli.submitting import options_in, show_plan, submit_document
from tsworkers.machine import usable_cores
from tsworkers.model.statuses import SIMULATED_BACKEND

app = args.group()


@app.command()
def run(
    context: typer.Context,
    document: args.Document,
    inputs: args.Inputs = None,
    *,
    outdir: args.Outdir = None,
    name: args.Name = None,
    slots: args.Slots = None,
    backend: args.Backend = None,
    new: Annotated[
        bool, typer.Option("--new", help="Begin a new line, even if it was run before.")
    ] = False,
    from_workgraph: args.From = None,
    remaining: args.Remaining = False,
    keep: args.Keep = None,
    redo: args.Redo = None,
    now: args.Now = False,
    dry_run: args.DryRun = False,
    yes: args.Yes = False,
    duration: args.Duration = 0,
    failure_rate: args.FailureRate = 0,
    partial_rate: args.PartialRate = 0,
) -> int:
    """Run a workgraph to its end. The same command resumes it, or if anything changed, revises it."""
    from tsworkers.cli.waiting import run_to_end

    options: dict[str, Any] = options_in(context.params) | {"resume": not new, "new_line": new}
    if dry_run:
        with connect() as connection:
            show_plan(connection.client.plan(document, inputs, **options))
        return 0
    # More slots than cores is the user's choice; a rehearsal needs none.
    wanted = 0 if backend == SIMULATED_BACKEND else slots or 0
    with connect(work=True, slots=max(wanted, usable_cores())) as connection:
        submitted = submit_document(
            connection, document, inputs, start=True, ask=not (yes or now), **options
        )
        return run_to_end(connection, submitted.id, outdir)


app.command()(demo)


@app.command()
def up(
    slots: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Job slots; default, one per core.")
    ] = None,
    show_token: Annotated[
        bool, typer.Option("--show-token", help="Put an admin's token in the link, even in a pipe.")
    ] = False,
) -> None:
    """Start the local cluster, leave it running, and print its dashboard's link."""
    from tsworkers.home import Home
    from tsworkers.local.attachment import Attachment, Need
    from tsworkers.local.link import dashboard_link

    home = Home.current()
    attachment = Attachment(home, Need.UP, terminal.say, slots)
    attachment.attach()
    attachment.release()
    with_token = show_token or sys.stdout.isatty()
    link = dashboard_link(home, attachment.port, with_token=with_token)
    addresses = {
        "dashboard": link,
        "server": f"unix:{home.api_socket}",
        "broker": home.broker_url,
        "database": home.database_url,
    }
    terminal.result(
        {"home": str(home.root), **addresses},
        f"Up, in {home.root}. `tsworkers down` stops it.\nDashboard: {link}"
        + ("" if with_token else terminal.NO_TOKEN),
    )


@app.command()
def down() -> None:
    """Stop the local cluster. Jobs that were running are run again at the next start."""
    from tsworkers.home import Home
    from tsworkers.local.attachment import Attachment, Need

    attachment = Attachment(Home.current(), Need.DOWN, terminal.say)
    stopped = attachment.attach()
    attachment.release()
    terminal.result({"stopped": stopped}, "Stopped." if stopped else "Nothing was running.")
