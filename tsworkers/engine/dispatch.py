"""The dispatch role: reserve parcels, submit them to the backend, and assign them."""

import secrets
from collections.abc import Sequence

from tsworkers.db import catalogue, inputs, locks, parcels, workgraphs
from tsworkers.db.session import Record, Session
from tsworkers.engine import transitions
from tsworkers.engine.deadline import deadline
from tsworkers.engine.recover import adopt, recover
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work, soonest
from tsworkers.model.entities import Member
from tsworkers.model.errors import Unavailable
from tsworkers.model.jobs import Job, JobInput, job_directory
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, ParcelStatus
from tsworkers.ports import Backend

# A backend is kept this far ahead of its slots: enough that none idles between two dispatches,
# little enough that a pause soon shows and that workgraphs take turns.
LOOKAHEAD_SECONDS = 1.5
MOST_QUEUED_PER_SLOT = 300


def dispatch(work: Work, member_id: int) -> Again:
    member = workgraphs.member(work.db, member_id)
    backend = work.backend(member)
    again = recover(work, member, backend)
    while member.runs and member.parcels.count(ParcelStatus.UNASSIGNED, ParcelStatus.RESERVED):
        with deadline(work.settings.deadline_seconds, "the backend", Unavailable):
            capacity = backend.capacity()
        with work.batch(member.workgraph.key) as batch:
            member = batch.member(member_id)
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


def _room(batch: Batch, member: Member, backend: Backend, capacity: int | None) -> int:
    """How many more of this member's parcels may be in flight."""
    slots = member.workgraph.slots
    caps = [member.requirements.max_in_flight or 2**31]
    if capacity is not None:
        seconds = parcels.recent_wall_seconds(batch.db, member.id) or LOOKAHEAD_SECONDS
        queued = min(max(int(LOOKAHEAD_SECONDS / seconds), 1), MOST_QUEUED_PER_SLOT)
        caps.append(min(capacity, slots or capacity) * (1 + queued))
    room = min(caps) - member.parcels.count(*PARCELS_IN_FLIGHT)
    if slots and not backend.enforces_slots:
        locks.slots(batch.db, batch.key)
        room = min(room, slots - sum(m.parcels.count(*PARCELS_IN_FLIGHT) for m in batch.members()))
    return room


def _reserve(work: Work, batch: Batch, member: Member, room: int) -> list[Job]:
    """The token commits with the reservation, so a crash always leaves a tag to ask about."""
    chosen = parcels.next_to_dispatch(batch.db, member.id, room, 5 * work.settings.batch_size)
    jobs = _jobs(batch.db, member, chosen)
    rows = [{"id": job.parcel_id, "token": job.token, "storage": job.storage} for job in jobs]
    reserved = transitions.move_parcels_if(
        batch, ParcelStatus.UNASSIGNED, ParcelStatus.RESERVED, rows
    )
    return [job for job in jobs if job.parcel_id in reserved]


def _submit(work: Work, member: Member, backend: Backend, jobs: list[Job]) -> None:
    # An error here leaves the parcels Reserved: the backend may have taken them all the same.
    with deadline(work.settings.deadline_seconds, "the backend", Unavailable):
        backend.submit(jobs)
    with work.batch(member.workgraph.key) as batch:
        adopt(batch, member, [job.parcel_id for job in jobs])
    work.tally["submitted {} parcels"] += len(jobs)


def _jobs(db: Session, member: Member, chosen: Sequence[Record]) -> list[Job]:
    rows = inputs.by_id(db, (id_ for parcel in chosen for id_ in parcel.input_ids))
    files = (
        {} if member.workgraph.simulated else catalogue.by_lfn(db, (r.lfn for r in rows.values()))
    )
    described = {
        id_: JobInput(
            id=id_,
            lfn=row.lfn,
            lfn_size=row.lfn_size,
            descriptor=row.descriptor,
            replicas=(files[row.lfn].replicas or []) if row.lfn in files else [],
        )
        for id_, row in rows.items()
    }
    definition, directory = member.definition, member.directory
    return [
        Job(
            token=(token := secrets.token_hex(8)),
            parcel_id=parcel_id,
            transformation_id=member.id,
            process=definition.process,
            driving_input=definition.driving_input,
            inputs=[described[id_] for id_ in input_ids],
            constants=definition.constants,
            outputs=definition.outputs,
            sandbox=definition.sandbox,
            requirements=member.requirements,
            storage=member.requirements.output_storage or "",
            directory=job_directory(directory, parcel_id, token),
        )
        for parcel_id, input_ids in chosen
    ]
