"""Failing and cancelling parcels. A parcel's inputs are updated in the transaction that ends it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tsworkers.db import inputs, waits
from tsworkers.db.parcels import ParcelRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import feeder_control
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Transformation
from tsworkers.model.hints import MOST_MB
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Outcome
from tsworkers.model.statuses import Failure, InputStatus, ParcelStatus, Role

# Only keeps the count within its column; `max_doublings` caps the request.
_MOST_DOUBLINGS = 99


@dataclass(frozen=True)
class Failed:
    parcel: ParcelRow
    failure: Failure
    reason: str
    outcome: Outcome | None = None


def record_of(outcome: Outcome | None, reason: str | None = None) -> Json:
    """Return the parts of a job's outcome that are stored with its parcel."""
    return {
        "reason": reason,
        "usage": outcome and outcome.usage,
        "kept": (outcome and outcome.kept) or None,
        "kept_outputs": (outcome and outcome.kept_outputs) or None,
        "log_tail": (outcome and outcome.log_tail) or None,
    }


def fail(batch: Batch, old: ParcelStatus, failures: Sequence[Failed]) -> set[int]:
    """Fail the parcels that are still `old`, and their inputs. Return the ids of those parcels."""
    rows = [{"id": f.parcel.id, **record_of(f.outcome, f.reason)} for f in failures]
    moved = transitions.move_parcels_if(batch, old, ParcelStatus.FAILED, rows)
    blamed = {
        id_: (f.failure, f.reason)
        for f in failures
        if f.parcel.id in moved
        for id_ in f.parcel.input_ids
    }
    outcomes = {id_: f.outcome for f in failures if f.outcome for id_ in f.parcel.input_ids}
    fail_inputs(batch, blamed, outcomes)
    return moved


def fail_inputs(
    batch: Batch, blamed: Mapping[int, tuple[Failure, str]], outcomes: Mapping[int, Outcome]
) -> None:
    if not blamed:
        return
    rows = []
    for id_, before in inputs.by_id(batch.db, blamed).items():
        (failure, reason), outcome = blamed[id_], outcomes.get(id_)
        request = outcome and outcome.exceeded
        outgrown = (outcome.outgrown_mb or 0) if outcome and request == "memory" else 0
        # So that one more doubling gives twice what it outgrew.
        base = math.ceil(min(outgrown, MOST_MB) / 2**before.memory_doublings)
        rows.append(
            {
                "id": id_,
                "failure": failure,
                "reason": reason,
                "error_count": before.error_count + (failure in (Failure.JOB, Failure.REPORTED)),
                "lost_count": before.lost_count + (failure is Failure.LOST),
                "memory_doublings": min(
                    before.memory_doublings + (request == "memory"), _MOST_DOUBLINGS
                ),
                "memory_base_mb": max(before.memory_base_mb, base),
                "time_doublings": min(before.time_doublings + (request == "time"), _MOST_DOUBLINGS),
            }
        )
    transitions.move_inputs_if(batch, InputStatus.ASSIGNED, InputStatus.FAILED, rows)


def cancel(
    batch: Batch,
    transformation: Transformation,
    old: ParcelStatus,
    parcels: Sequence[ParcelRow],
    outcomes: Mapping[int, Outcome] | None = None,
) -> set[int]:
    """Cancel the parcels that are still `old`, and return their ids.

    Their inputs did not fail, and will not be retried.
    """
    rows = [{"id": p.id, **record_of((outcomes or {}).get(p.id), "cancelled")} for p in parcels]
    moved = transitions.move_parcels_if(batch, old, ParcelStatus.CANCELLED, rows)
    ids = [id_ for parcel in parcels if parcel.id in moved for id_ in parcel.input_ids]
    write_off(batch, transformation, InputStatus.ASSIGNED, ids, reason="its parcel was cancelled")
    return moved


def request_cancellation(
    batch: Batch, transformation: Transformation, parcels: Sequence[ParcelRow]
) -> None:
    """Cancel unsent parcels now, and mark the others so that their jobs are stopped.

    The parcels must have been read under this batch's exclusive gate.
    """
    unsent = [parcel for parcel in parcels if parcel.status == ParcelStatus.UNASSIGNED]
    cancel(batch, transformation, ParcelStatus.UNASSIGNED, unsent)
    for old in (ParcelStatus.RESERVED, ParcelStatus.ASSIGNED):
        rows = transitions.by_id((p.id for p in parcels if p.status == old), cancelling=True)
        if transitions.move_parcels_if(batch, old, ParcelStatus.COMPLETING, rows):
            batch.wake(
                Role.DISPATCH if old is ParcelStatus.RESERVED else Role.COMPLETE, transformation.id
            )


def write_off(
    batch: Batch,
    transformation: Transformation,
    old: InputStatus,
    ids: Sequence[int],
    **values: object,
) -> int:
    moved = transitions.move_inputs_if(
        batch, old, InputStatus.NOT_PROCESSED, transitions.by_id(ids, **values)
    )
    if moved:
        announce_ended(batch, transformation, list(moved))
        feeder_control.make_up_shortfall(batch, batch.transformation(transformation.id))
        batch.wake_followers(transformation)
    return len(moved)


def announce_ended(batch: Batch, transformation: Transformation, input_ids: Sequence[int]) -> None:
    """Tell the transformations that wait for this one that these inputs are terminal."""
    if transformation.waiters and input_ids:
        waits.announce(batch.db, transformation.waiters, input_ids)
        batch.wake(Role.PACK, *transformation.waiters)
