"""Progress on stderr: a live table on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tsworkers.cli import terminal, views
from tsworkers.model.reports import WorkgraphReport
from tsworkers.model.statuses import InputStatus, ParcelStatus

Show = Callable[[WorkgraphReport], None]
# Lines come often at first, and ever more seldom in a run that lasts for days.
SHORTEST_GAP_SECONDS, LONGEST_GAP_SECONDS = 1, 60


@contextmanager
def progress() -> Iterator[Show]:
    if not sys.stderr.isatty():
        yield _Lines().show
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def show(report: WorkgraphReport) -> None:
        grid = Table.grid(padding=(0, 2))
        for transformation, (processed, total, note) in zip(
            report.transformations, _tallies(report), strict=True
        ):
            bar = ProgressBar(
                total or 1, processed, width=24, complete_style="green", finished_style="green"
            )
            grid.add_row(
                Text(terminal.printable(transformation.name)),
                bar,
                f"{processed:,}/{total:,}",
                Text(note),
            )
        errors = (Text(terminal.printable(line), "red") for line in views.errors(report))
        live.update(
            Group(Text(terminal.printable(views.headline(report)), "bold"), grid, *errors),
            refresh=True,
        )

    with Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        yield show


def _tallies(report: WorkgraphReport) -> Iterator[tuple[int, int, str]]:
    for transformation in report.transformations:
        notes = {
            "in flight": transformation.parcels.get(ParcelStatus.ASSIGNED),
            "failed": transformation.parcels.get(ParcelStatus.FAILED),
            "written off": transformation.progress.written_off,
            "quarantined": transformation.inputs.get(InputStatus.PROBLEMATIC),
        }
        note = ", ".join(f"{count:,} {name}" for name, count in notes.items() if count)
        progress = transformation.progress
        yield progress.processed, progress.total, "paused" if transformation.paused_by else note


class _Lines:
    def __init__(self) -> None:
        self._started = self._printed = time.monotonic()
        self._state: list[str] = []
        self._steps = ""

    def show(self, report: WorkgraphReport) -> None:
        now, state = time.monotonic(), [views.headline(report), *views.errors(report)]
        steps = "; ".join(
            f"{transformation.name} {processed:,}/{total:,}" + (f" ({note})" if note else "")
            for transformation, (processed, total, note) in zip(
                report.transformations, _tallies(report), strict=True
            )
        )
        gap = min(max((now - self._started) / 10, SHORTEST_GAP_SECONDS), LONGEST_GAP_SECONDS)
        if state != self._state or (steps != self._steps and now - self._printed >= gap):
            terminal.say("\n".join([f"{state[0]}: {steps}", *state[1:]]))
            self._state, self._steps, self._printed = state, steps, now
