"""The restart routine: what a dead dispatcher left Reserved, and a dead completer Completing."""

from collections.abc import Sequence

from tsworkers.db import parcels, wakeups
from tsworkers.db.session import Record
from tsworkers.engine import mounts, settling, transitions
from tsworkers.engine.work import AT_ONCE, Again, Batch, Runtime, Work
from tsworkers.model.entities import Member
from tsworkers.model.statuses import ParcelStatus, Role


def restart(runtime: Runtime) -> int:
    """Hand every stranded parcel to its role, and return how many transformations have any.

    The roles do the mending under their own mutexes, so this is safe while others work.
    """
    with runtime.database.session() as db:
        mounts.mark_new(db, runtime.storage)
        stranded = parcels.members_with_stranded(db)
        wakes = {(role, id_): False for id_ in stranded for role in (Role.DISPATCH, Role.COMPLETE)}
        wakeups.want(db, wakes)
        wakeups.forget_messages(db)
    for role in Role:
        sweep(runtime, role)
    return len(stranded)


def sweep(runtime: Runtime, role: Role) -> int:
    """Send a task to every subject that has work for a role and no message on its way."""
    with runtime.database.session() as db:
        owed = wakeups.claim_owed(db, role, runtime.settings.resend_seconds)
    for subject in owed:
        runtime.waker.wake(role, subject)
    return len(owed)


def recover(work: Work, member: Member) -> Again:
    """Settle the submissions that were never confirmed. Under the dispatch mutex, all are stranded."""
    if not member.parcels.count(ParcelStatus.RESERVED, ParcelStatus.COMPLETING):
        return None
    stranded = parcels.unconfirmed(work.db, member.id, work.settings.batch_size)
    if not stranded:
        return None
    adopted, absent = list[int](), list[Record]()
    for name in {parcel.backend for parcel in stranded}:
        backend, asked = work.backend(member, name), [p for p in stranded if p.backend == name]
        with work.asking_backend():
            found = backend.find([parcel.token for parcel in asked])
        adopted += (p.id for p in asked if p.token in found)
        absent += (
            p for p in asked if p.token not in found and p.age >= backend.submit_deadline_seconds
        )
    with work.batch(member.workgraph.key) as batch:
        adopt(batch, member, adopted)
        rows = transitions.by_id((parcel.id for parcel in absent), token=None)
        reset = transitions.move_parcels_if(
            batch, ParcelStatus.RESERVED, ParcelStatus.UNASSIGNED, rows
        )
        # The others were cancelled while Reserved, and have no job to stop.
        settling.cancel(
            batch, member, ParcelStatus.COMPLETING, [p for p in absent if p.id not in reset]
        )
        if adopted or absent:
            batch.log(f"recovery adopted {len(adopted)} parcels and reset {len(reset)}", member.id)
    work.tally["recovered {} parcels"] += len(adopted) + len(absent)
    return AT_ONCE if adopted or absent else work.settings.poll_seconds


def adopt(batch: Batch, member: Member, parcel_ids: Sequence[int]) -> None:
    """The backend has these parcels' jobs."""
    rows = transitions.by_id(parcel_ids, accepted=True)
    assigned = transitions.move_parcels_if(
        batch, ParcelStatus.RESERVED, ParcelStatus.ASSIGNED, rows
    )
    if cancelled_meanwhile := set(parcel_ids) - assigned:
        # `complete` now has a job to stop, and will go on asking until it has.
        parcels.mark_accepted(batch.db, cancelled_meanwhile)
    batch.wake(Role.COMPLETE, member.id)
