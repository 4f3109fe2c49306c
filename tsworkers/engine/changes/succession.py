"""What a revision does to other workgraphs: those that it supersedes, and their consumers."""

from tsworkers.db import lines, parcels, workgraphs
from tsworkers.engine.changes import endings
from tsworkers.engine.transitions import move_transformation
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Workgraph
from tsworkers.model.identity import short_id
from tsworkers.model.statuses import ParcelStatus, Pauser, Role, TransformationStatus

_FOLLOWS = "it follows workgraph "


def supersede(batch: Batch, earlier: Workgraph, by: str) -> None:
    """Pause an earlier workgraph, whose gate must be held."""
    theirs, why = batch.about(earlier.key), f"superseded by {short_id(by)}"
    workgraphs.bump_epoch(batch.db, earlier.key)
    theirs.log(why)
    for transformation in theirs.transformations():
        if transformation.status is TransformationStatus.ACTIVE and not earlier.stopping:
            move_transformation(
                theirs, transformation, TransformationStatus.PAUSED, why, paused_by=Pauser.REVISION
            )


def kill_jobs(batch: Batch) -> None:
    for transformation in batch.transformations():
        for status in filter(
            transformation.parcels.count, (ParcelStatus.RESERVED, ParcelStatus.ASSIGNED)
        ):
            running = parcels.in_status(batch.db, transformation.id, status, limit=None)
            endings.request_cancellation(batch, transformation, running)


def review_followers(batch: Batch, line: int) -> None:
    """Hold the consumers that follow a superseded workgraph of a line, and release the others."""
    for key, followed in lines.followers(batch.db, line):
        cause = workgraphs.load(batch.db, key).outdated
        if followed and not cause:
            _set_outdated(batch, key, f"{_FOLLOWS}{short_id(followed)}, which is superseded")
        elif not followed and cause and cause.startswith(_FOLLOWS):
            _set_outdated(batch, key, None)


def hold_takers(batch: Batch, line: int) -> None:
    """Hold the consumers that took a file which a line's newest Completed revision lacks."""
    for key, lfn in lines.with_superseded_files(batch.db, line):
        _set_outdated(batch, key, f"it has taken {lfn}, which is superseded")


def wake_all(batch: Batch, key: int) -> None:
    theirs = batch.about(key)
    for transformation in theirs.transformations():
        theirs.wake_transformation(transformation)
    theirs.wake(Role.STEER, key)


def _set_outdated(batch: Batch, key: int, cause: str | None) -> None:
    name = workgraphs.load(batch.db, key).short_id
    held = cause and f"{cause}. `tsworkers revise {name} --start` goes on with today's files"
    workgraphs.update(batch.db, key, outdated=held)
    batch.about(key).log(f"held: {held}" if held else "no longer held")
    wake_all(batch, key)


def step_down(batch: Batch, revision: Workgraph) -> None:
    """A revision has been cancelled or deleted, so what it superseded is current again."""
    review_followers(batch, revision.line)
    for other in workgraphs.in_lines(batch.db, [revision.line]):
        if other.key < revision.key and not other.superseded_by:
            wake_all(batch, other.key)
