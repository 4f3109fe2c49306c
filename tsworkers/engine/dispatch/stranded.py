"""Parcels that a dead dispatcher left Reserved: adopted if the backend has them, and otherwise reset."""

from collections.abc import Sequence

from tsworkers.db import parcels
from tsworkers.db.parcels import ParcelRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import endings
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work
from tsworkers.model.entities import Transformation
from tsworkers.model.statuses import ParcelStatus, Role


def recover(work: Work, transformation: Transformation) -> Again:
    """Settle the submissions that were never confirmed. Under the dispatch mutex, all are stranded."""
    if not transformation.parcels.count(ParcelStatus.RESERVED, ParcelStatus.COMPLETING):
        return None
    stranded = parcels.unconfirmed(work.db, transformation.id, work.settings.batch_size)
    if not stranded:
        return None
    now = work.db.now()
    adopted, absent = list[int](), list[ParcelRow]()
    for name in {parcel.backend for parcel in stranded}:
        backend, asked = (
            work.backend(transformation, name),
            [p for p in stranded if p.backend == name],
        )
        with work.asking_backend():
            found = backend.find([parcel.token for parcel in asked])
        adopted += (p.id for p in asked if p.token in found)
        absent += (
            p
            for p in asked
            if p.token not in found
            and (now - p.status_since).total_seconds() >= backend.submit_deadline_seconds
        )
    with work.batch(transformation.workgraph.key) as batch:
        adopt(batch, transformation, adopted)
        rows = transitions.by_id((parcel.id for parcel in absent), token=None)
        reset = transitions.move_parcels_if(
            batch, ParcelStatus.RESERVED, ParcelStatus.UNASSIGNED, rows
        )
        # The others were cancelled while Reserved, and have no job to stop.
        endings.cancel(
            batch, transformation, ParcelStatus.COMPLETING, [p for p in absent if p.id not in reset]
        )
        if adopted or absent:
            batch.log(
                f"recovery adopted {len(adopted)} parcels and reset {len(reset)}", transformation.id
            )
    work.tally["recovered {} parcels"] += len(adopted) + len(absent)
    return AT_ONCE if adopted or absent else work.settings.poll_seconds


def adopt(batch: Batch, transformation: Transformation, parcel_ids: Sequence[int]) -> None:
    """The backend has these parcels' jobs."""
    rows = transitions.by_id(parcel_ids, accepted=True)
    assigned = transitions.move_parcels_if(
        batch, ParcelStatus.RESERVED, ParcelStatus.ASSIGNED, rows
    )
    if cancelled_meanwhile := set(parcel_ids) - assigned:
        # `complete` now has a job to stop, and will go on asking until it has.
        parcels.mark_accepted(batch.db, cancelled_meanwhile)
    batch.wake(Role.COMPLETE, transformation.id)
