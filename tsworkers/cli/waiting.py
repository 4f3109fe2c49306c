"""Waiting for a workgraph while showing its progress, as `run`, `demo` and `wait` do."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import typer

from tsworkers.cli import terminal, views
from tsworkers.cli.connection import Connection
from tsworkers.cli.outputs import deliver_or_locate
from tsworkers.cli.progress import progress
from tsworkers.client.waiting import Waited, wait
from tsworkers.model.errors import Unavailable
from tsworkers.model.identity import short_id
from tsworkers.model.reports import WorkgraphReport
from tsworkers.model.statuses import WorkgraphStatus


def follow(
    connection: Connection,
    workgraph: str,
    *,
    until: WorkgraphStatus | None = None,
    timeout: float | None = None,
) -> tuple[Waited, WorkgraphReport]:
    def on_outage(_: Unavailable) -> None:
        if connection.home:
            connection.home.reattach()

    with progress() as show:
        waited, report = wait(
            connection.client,
            workgraph,
            until=until,
            timeout=timeout,
            on_report=show,
            on_outage=on_outage,
        )
    if waited is Waited.NEEDS_PERSON:
        terminal.say(views.why(connection.client.why(report.id)))
    return waited, report


def _announce_dashboard(connection: Connection, workgraph: str) -> None:
    from tsworkers.home import Home
    from tsworkers.local.link import dashboard_link

    if connection.home:
        port, seen = connection.home.port, sys.stderr.isatty()
        link = dashboard_link(Home.current(), port, with_token=seen, workgraph=workgraph)
        terminal.say(f"Dashboard: {link}{'' if seen else terminal.NO_TOKEN}")
    elif (server := os.environ["TSWORKERS_SERVER"]).startswith("http"):
        terminal.say(f"Dashboard: {server.rstrip('/')}/#workgraph={workgraph}")


def run_to_end(
    connection: Connection,
    workgraph: str,
    outdir: Path | None,
    on_person: Callable[[Connection, str], None] | None = None,
) -> int:
    """Wait for a workgraph to end. With `on_person`, call it whenever a person is needed, and go on."""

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
    for line in [] if waited else deliver_or_locate(connection, report, outdir):
        terminal.say(line)
    terminal.result(report, views.status(report))
    return waited
