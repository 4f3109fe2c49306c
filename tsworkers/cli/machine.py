"""Commands for one machine: run, demo, up and down."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.author import submit_document
from tsworkers.cli.connection import Connection, connect

if TYPE_CHECKING:
    from tsworkers.model.reports import WorkgraphReport

app = args.group()


@app.command()
def run(
    document: args.Document,
    inputs: args.Inputs = None,
    *,
    outdir: args.Outdir = None,
    slots: args.Slots = None,
    backend: args.Backend = None,
    new: Annotated[
        bool, typer.Option("--new", help="Start afresh, even if it was run before.")
    ] = False,
    duration: args.Duration = 0,
    failure_rate: args.FailureRate = 0,
    partial_rate: args.PartialRate = 0,
) -> int:
    """Run a workgraph to its end. After any interruption, the same command resumes it."""
    # More slots than cores is the user's choice; a rehearsal needs none.
    wanted = 0 if backend == "simulated" else slots or 0
    with connect(work=True, slots=max(wanted, len(os.sched_getaffinity(0)))) as connection:
        simulation = (duration, failure_rate, partial_rate)
        submitted = submit_document(
            connection,
            document,
            inputs,
            simulation,
            backend=backend,
            slots=slots,
            start=True,
            resume=not new,
        )
        if submitted.resumed:
            terminal.say(f"Resuming workgraph {submitted.id[-8:]}, which is {submitted.status}.")
        return _see_through(connection, submitted.id, outdir)[0]


@app.command()
def demo(outdir: args.Outdir = None, slots: args.Slots = None) -> int:
    """Simulate, reconstruct and merge some Z boson decays, as real jobs."""
    document = Path(__file__).parents[1] / "demo" / "demo.cwl"
    with connect(work=True) as connection:
        client = connection.client
        status, report = _see_through(
            connection, client.submit(document, start=True, slots=slots).id, outdir
        )
        for file in client.outputs(report.id, "spectrum"):
            terminal.say("\n" + b"".join(client.file_content(file.id)).decode())
    return status


def _see_through(
    connection: Connection, workgraph: str, outdir: Path | None
) -> tuple[int, "WorkgraphReport"]:
    from tsworkers.cli import views
    from tsworkers.cli.following import follow, hand_over

    try:
        waited, report = follow(connection, workgraph)
    except KeyboardInterrupt:
        remedy = f"The same command resumes it; `tsworkers cancel {workgraph[-8:]}` abandons it."
        raise typer.Exit(terminal.failure(f"Interrupted. {remedy}", "Interrupted", 1)) from None
    for line in [] if waited else hand_over(connection, report, outdir):
        terminal.say(line)
    terminal.result(report, views.status(report))
    return waited, report


@app.command()
def up(
    slots: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Job slots; default, one per core.")
    ] = None,
) -> None:
    """Start the local cluster, and leave it running."""
    from tsworkers.home import Home
    from tsworkers.local.attachment import Attachment, Need

    home = Home.current()
    attachment = Attachment(home, Need.UP, terminal.say, slots)
    attachment.attach()
    attachment.release()
    addresses = {
        "server": f"unix:{home.api_socket}",
        "broker": home.broker_url,
        "database": home.database_url,
    }
    terminal.result(
        {"home": str(home.root), **addresses}, f"Up, in {home.root}. `tsworkers down` stops it."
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
