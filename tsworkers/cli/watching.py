"""What `run` and `demo` do once they have submitted."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import typer

from tsworkers.cli import terminal
from tsworkers.cli.connection import Connection


def _announce_dashboard(connection: Connection, workgraph: str) -> None:
    from tsworkers.home import Home
    from tsworkers.local.link import dashboard_link

    if connection.home:
        port, seen = connection.home.port, sys.stderr.isatty()
        link = dashboard_link(Home.current(), port, with_token=seen, workgraph=workgraph)
        terminal.say(f"Dashboard: {link}{'' if seen else terminal.NO_TOKEN}")
    elif (server := os.environ["TSWORKERS_SERVER"]).startswith("http"):
        terminal.say(f"Dashboard: {server.rstrip('/')}/#workgraph={workgraph}")


def see_through(
    connection: Connection,
    workgraph: str,
    outdir: Path | None,
    on_person: Callable[[Connection, str], None] | None = None,
) -> int:
    """With `on_person`, call it whenever a person is needed and then carry on."""
    from tsworkers.cli import views
    from tsworkers.cli.following import follow, hand_over
    from tsworkers.client.waiting import Waited
    from tsworkers.model.identity import short_id

    try:
        _announce_dashboard(connection, workgraph)
        waited, report = follow(connection, workgraph)
        while on_person and waited is Waited.NEEDS_PERSON:
            on_person(connection, workgraph)
            waited, report = follow(connection, workgraph)
    except KeyboardInterrupt:
        remedy = (
            f"The same command resumes it; `tsworkers cancel {short_id(workgraph)}` abandons it."
        )
        raise typer.Exit(terminal.failure(f"Interrupted. {remedy}", "Interrupted", 1)) from None
    for line in [] if waited else hand_over(connection, report, outdir):
        terminal.say(line)
    terminal.result(report, views.status(report))
    return waited
