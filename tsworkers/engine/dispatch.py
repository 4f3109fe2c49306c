"""The dispatch role: reserve parcels, submit them to the backend, and assign them."""

import secrets

from tsworkers.db import locks, parcels, workgraphs
from tsworkers.engine import constants, holds, transitions
from tsworkers.engine.recover import adopt, recover
from tsworkers.engine.submissions import jobs_for
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work, soonest
from tsworkers.model.entities import Member
from tsworkers.model.jobs import Job
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, InputStatus, ParcelStatus, Role
from tsworkers.ports import Backend

# A backend is kept this far ahead of its slots: enough that none idles between two dispatches,
# little enough that a pause soon shows and that workgraphs take turns.
LOOKAHEAD_SECONDS = 2
MOST_QUEUED_PER_SLOT = 600


def dispatch(work: Work, member_id: int) -> Again:
    member = workgraphs.member(work.db, member_id)
    again, name = recover(work, member), member.backends[0]
    if _held(work, member):
        return soonest(again, work.settings.poll_seconds)
    backend = work.backend(member, name)
    while member.runs and member.parcels.count(ParcelStatus.UNASSIGNED, ParcelStatus.RESERVED):
        with work.asking_backend():
            capacity = backend.capacity()
        with work.batch(member.workgraph.key) as batch:
            member = batch.member(member_id)
            if member.backends[0] != name:
                return AT_ONCE
            room = min(_room(batch, member, backend, capacity), work.settings.batch_size)
            jobs = _reserve(work, batch, member, room) if member.runs and room > 0 else []
        if jobs:
            _submit(work, member, backend, jobs)
        if len(jobs) == member.parcels.count(ParcelStatus.UNASSIGNED):
            break
        if len(jobs) in (0, room) and room < work.settings.batch_size:
            # Each completion wakes us; this is for room that appears otherwise, as on a new worker.
            return soonest(again, work.settings.poll_seconds)
        if work.out_of_time:
            return AT_ONCE
    return again


def _held(work: Work, member: Member) -> bool:
    """While a constant has changed, no job is sent to fail on it. A user job is never held."""
    if member.workgraph.definition.user_job or not member.runs:
        return False
    # With nothing left to run, its constants no longer matter.
    waiting = member.parcels.count(ParcelStatus.UNASSIGNED) or member.inputs.count(
        InputStatus.UNASSIGNED
    )
    cause = constants.fault(work, member) if waiting else None
    holds.follow_probe(work, member, Role.DISPATCH, cause)
    return cause is not None


def _room(batch: Batch, member: Member, backend: Backend, capacity: int | None) -> int:
    """How many more of this member's parcels may be in flight."""
    slots, own = member.workgraph.slots, member.parcels.count(*PARCELS_IN_FLIGHT)
    rooms = [(member.requirements.max_in_flight or 2**31) - own]
    if capacity is not None:
        seconds = parcels.recent_wall_seconds(batch.db, member.id) or LOOKAHEAD_SECONDS
        queued = min(max(int(LOOKAHEAD_SECONDS / seconds), 1), MOST_QUEUED_PER_SLOT)
        rooms.append(min(capacity, slots or capacity) * (1 + queued) - own)
    if backend.max_in_flight:
        total, users = parcels.load_on(batch.db, member.backends[0])
        share = max(backend.max_in_flight // max(users, 1), 1)
        rooms += [share - own, backend.max_in_flight - total]
    if slots and not backend.enforces_slots:
        locks.slots(batch.db, batch.key)
        sharing = [m for m in batch.members() if m.backends == member.backends]
        rooms.append(slots - sum(m.parcels.count(*PARCELS_IN_FLIGHT) for m in sharing))
    return min(rooms)


def _reserve(work: Work, batch: Batch, member: Member, room: int) -> list[Job]:
    """The token commits with the reservation, so a crash always leaves a tag to ask about."""
    chosen = parcels.next_to_dispatch(batch.db, member.id, room, 5 * work.settings.batch_size)
    jobs = jobs_for(work, member, chosen, lambda: secrets.token_hex(8))
    rows = [
        {
            "id": job.parcel_id,
            "token": job.token,
            "backend": member.backends[0],
            "storage": job.storage,
        }
        for job in jobs
    ]
    reserved = transitions.move_parcels_if(
        batch, ParcelStatus.UNASSIGNED, ParcelStatus.RESERVED, rows
    )
    return [job for job in jobs if job.parcel_id in reserved]


def _submit(work: Work, member: Member, backend: Backend, jobs: list[Job]) -> None:
    # An error here leaves the parcels Reserved: the backend may have taken them all the same.
    with work.asking_backend():
        backend.submit(jobs)
    with work.batch(member.workgraph.key) as batch:
        adopt(batch, member, [job.parcel_id for job in jobs])
    work.tally["submitted {} parcels"] += len(jobs)
