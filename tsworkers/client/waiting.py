"""Waiting for a workgraph."""

import math
import time
from collections.abc import Callable
from enum import IntEnum

from tsworkers.client.client import Client
from tsworkers.model.errors import Unavailable
from tsworkers.model.reports import WorkgraphReport
from tsworkers.model.statuses import COMPLETED_STATUSES, FINISHED_STATUSES, WorkgraphStatus

# Short runs are looked at often, and long ones cost the server little.
FASTEST_POLL_SECONDS, SLOWEST_POLL_SECONDS = 0.1, 1.0
_STILL_TO_COME = {
    WorkgraphStatus.COMPLETED: {WorkgraphStatus.ARCHIVING, WorkgraphStatus.ARCHIVED},
    WorkgraphStatus.ARCHIVING: {WorkgraphStatus.ARCHIVED},
    WorkgraphStatus.CANCELLING: {WorkgraphStatus.CANCELLED},
}


class Waited(IntEnum):
    """How a wait ended. The values are the command's exit statuses."""

    REACHED = 0
    MISSED = 1
    NEEDS_PERSON = 3


def wait(
    client: Client,
    workgraph: str,
    *,
    until: WorkgraphStatus | None = None,
    timeout: float | None = None,
    on_report: Callable[[WorkgraphReport], None] = lambda _: None,
    on_outage: Callable[[Unavailable], None] = lambda _: None,
) -> tuple[Waited, WorkgraphReport]:
    """Wait for Completed or later, or for `until`. An outage after the first poll is waited out."""
    started = time.monotonic()
    report = client.status(workgraph)
    seen_before = len(report.history) - 1
    while True:
        on_report(report)
        if (ending := _ending(report, until, report.history[seen_before:])) is not None:
            return ending, report
        elapsed = time.monotonic() - started
        left = (math.inf if timeout is None else timeout) - elapsed
        if left <= 0:
            return Waited.MISSED, report
        time.sleep(min(max(elapsed / 30, FASTEST_POLL_SECONDS), SLOWEST_POLL_SECONDS, left))
        try:
            report = client.status(report.id)
        except Unavailable as error:
            on_outage(error)


def _ending(
    report: WorkgraphReport, until: WorkgraphStatus | None, lately: list[WorkgraphStatus]
) -> Waited | None:
    status = report.status
    if (until in lately) if until else (status in COMPLETED_STATUSES):
        return Waited.REACHED
    if status in FINISHED_STATUSES and until not in _STILL_TO_COME.get(status, ()):
        return Waited.REACHED if until in report.history else Waited.MISSED
    if report.superseded_by and status not in FINISHED_STATUSES and not report.closing:
        return Waited.MISSED
    return Waited.NEEDS_PERSON if report.needs_person else None
