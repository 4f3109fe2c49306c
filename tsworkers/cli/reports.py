"""Read-only commands."""

from typing import Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import STOPPED, connect, listing
from tsworkers.model.statuses import WorkgraphStatus

app = args.group()


@app.command()
def status(
    workgraph: Annotated[str | None, typer.Argument(metavar="W", help="A workgraph.")] = None,
    limit: args.Limit = 50,
) -> None:
    """Show a workgraph's counts by status, or list the workgraphs."""
    from tsworkers.cli import views

    if not workgraph:
        found = listing(lambda client: client.workgraphs(), limit)
        rows = [
            (
                w.short_id,
                w.name,
                w.status + views.standing(w),
                w.backend,
                views.moment(w.created_at),
            )
            for w in found
        ]
        terminal.result(
            found, terminal.table(("ID", "NAME", "STATUS", "BACKEND", "SUBMITTED"), rows)
        )
        return
    with connect() as connection:
        report = connection.client.status(workgraph)
    hint = (
        f"\nNothing can move without a person; see `tsworkers why {report.short_id}`."
        if report.needs_person
        else ""
    )
    terminal.result(report, views.status(report) + hint)


@app.command()
def wait(
    workgraph: args.Workgraph,
    until: Annotated[
        WorkgraphStatus | None,
        typer.Option(metavar="STATUS", case_sensitive=False, help="Default: Completed or later."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="S", help="Give up after S seconds.")
    ] = None,
) -> int:
    """Wait until a workgraph is Completed, or needs a person."""
    from tsworkers.cli import views
    from tsworkers.cli.waiting import follow
    from tsworkers.client.waiting import Waited

    with connect() as connection:
        waited, report = follow(
            connection, workgraph, until=until, timeout=0 if connection.stopped else timeout
        )
    if waited is Waited.MISSED:
        state = report.status + views.standing(report)
        missed = f"It is {state}, and has not reached {until or WorkgraphStatus.COMPLETED}."
        terminal.say(f"{missed} {STOPPED}" if connection.stopped else missed)
    terminal.result(report, views.status(report))
    return waited


@app.command()
def why(workgraph: args.Workgraph) -> None:
    """Say what holds a workgraph, and which command moves it."""
    from tsworkers.cli import views

    with connect() as connection:
        report = connection.client.why(workgraph)
    terminal.result(report, views.why(report))


@app.command()
def log(workgraph: args.Workgraph) -> None:
    """Show what happened to a workgraph, and who did it."""
    from tsworkers.cli import views

    entries = listing(lambda client: client.log(workgraph), 0)
    rows = [
        (
            views.moment(e.at),
            e.author,
            e.member,
            f"{e.new_status}: {e.message}" if e.new_status else e.message,
        )
        for e in entries
    ]
    terminal.result(entries, terminal.table(("TIME", "AUTHOR", "STEP", "EVENT"), rows))


@app.command()
def outputs(workgraph: args.Workgraph, outdir: args.Outdir = None) -> None:
    """Say where a workgraph's output files are, or copy those that are missing from a folder."""
    from tsworkers.cli.outputs import deliver_or_locate

    with connect() as connection:
        client = connection.client
        report = client.status(workgraph)
        lines = deliver_or_locate(connection, report, outdir)
        files = {
            name: list(client.outputs(report.id, name))
            for name in report.outputs
            if terminal.as_json
        }
    terminal.result({"id": report.id, "status": report.status, "outputs": files}, "\n".join(lines))


@app.command()
def audit(
    workgraph: args.Workgraph,
    quick: Annotated[
        bool, typer.Option("--quick", help="Read only the files whose size or time has changed.")
    ] = False,
) -> int:
    """Check that every input was processed exactly once, and that no file has changed since."""
    from tsworkers.cli import views

    with connect() as connection:
        report = connection.client.audit(workgraph, quick=quick)
    terminal.result(report, views.audit(report))
    return 0 if report.ok else 1
