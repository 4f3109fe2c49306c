"""The `demo` command."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import Connection, connect
from tsworkers.model.statuses import SIMULATED_BACKEND

DOCUMENTS = Path(__file__).parents[1] / "demo"
CHAOS_SLOTS = 16
POLL_SECONDS = 0.5


def demo(
    outdir: args.Outdir = None,
    slots: args.Slots = None,
    chaos: Annotated[
        bool,
        typer.Option("--chaos", help="Simulate it, with half the jobs failing and a sign-off."),
    ] = False,
    duration: Annotated[
        float, typer.Option(min=0, max=3600, metavar="S", help="With --chaos: seconds per job.")
    ] = 1.5,
) -> int:
    """Simulate, reconstruct and merge some Z boson decays, as real jobs."""
    with connect(work=True) as connection:
        return _chaos(connection, slots, duration) if chaos else _real(connection, slots, outdir)


def _real(connection: Connection, slots: int | None, outdir: Path | None) -> int:
    from tsworkers.cli.waiting import run_to_end

    client = connection.client
    workgraph = client.submit(DOCUMENTS / "demo.cwl", start=True, slots=slots).id
    status = run_to_end(connection, workgraph, outdir)
    for file in client.outputs(workgraph, "spectrum"):
        terminal.say("\n" + b"".join(client.file_content(file.id)).decode())
    return status


def _chaos(connection: Connection, slots: int | None, duration: float) -> int:
    from tsworkers.cli.waiting import run_to_end
    from tsworkers.model.jobs import Simulation

    workgraph = connection.client.submit(
        DOCUMENTS / "chaos.cwl",
        start=True,
        backend=SIMULATED_BACKEND,
        slots=slots or CHAOS_SLOTS,
        simulation=Simulation(duration_seconds=duration, failure_rate=0.5, partial_rate=0.2),
    ).id
    status = run_to_end(connection, workgraph, None, on_person=_wait_for_person)
    # Leaving would stop the cluster, and the dashboard with it.
    if connection.home and sys.stdin.isatty():
        terminal.say("Press Enter when you have finished with the dashboard.")
        with suppress(KeyboardInterrupt):
            sys.stdin.readline()
    return status


def _wait_for_person(connection: Connection, workgraph: str) -> None:
    terminal.say("Over to you: use the dashboard, or one of these commands in another terminal.")
    while connection.client.status(workgraph).needs_person:
        time.sleep(POLL_SECONDS)
