"""The dispatch role: reserve parcels, submit them to the backend, and assign them.

Parcels that a crash left Reserved are settled first. Then, while the backend has room, Unassigned parcels
become Reserved, each with a new token. Their jobs are submitted, and the parcels become Assigned.
"""

import secrets

from tsworkers.db import locks, parcels, workgraphs
from tsworkers.engine import transitions
from tsworkers.engine.changes import holds
from tsworkers.engine.dispatch import resources
from tsworkers.engine.dispatch.jobs import jobs_for
from tsworkers.engine.dispatch.stranded import adopt, recover
from tsworkers.engine.files import constants
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work, soonest
from tsworkers.model.entities import Transformation
from tsworkers.model.jobs import Job
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, InputStatus, ParcelStatus, Role
from tsworkers.ports import Backend

# A backend is kept this far ahead of its slots: enough that none idles between two dispatches,
# little enough that a pause soon shows and that workgraphs take turns.
LOOKAHEAD_SECONDS = 2
MOST_QUEUED_PER_SLOT = 600


def dispatch(work: Work, transformation_id: int) -> Again:
    transformation = workgraphs.transformation(work.db, transformation_id)
    again, name = recover(work, transformation), transformation.backends[0]
    backend = work.backend(transformation, name)
    if _held(work, transformation, backend):
        return soonest(again, work.settings.poll_seconds)
    most = work.settings.batch_size
    if evaluating := resources.has_expressions(transformation):
        most = min(most, resources.MOST_EVALUATED)
    while transformation.runs and transformation.parcels.count(
        ParcelStatus.UNASSIGNED, ParcelStatus.RESERVED
    ):
        with work.asking_backend():
            capacity = backend.capacity()
        with work.batch(transformation.workgraph.key) as batch:
            transformation = batch.transformation(transformation_id)
            if transformation.backends[0] != name:
                return AT_ONCE
            seconds = (
                None
                if capacity is None
                else parcels.recent_wall_seconds(batch.db, transformation_id)
            )
            room = _room(batch, transformation, backend, capacity, seconds)
            room = min(room, most)
            jobs = (
                _reserve(work, batch, transformation, room)
                if transformation.runs and room > 0
                else []
            )
        for job in jobs:
            job.recent_seconds = seconds
        if jobs and evaluating:
            resources.evaluate(work, transformation, jobs)
        if jobs:
            _submit(work, transformation, backend, jobs)
        if len(jobs) == transformation.parcels.count(ParcelStatus.UNASSIGNED):
            break
        if len(jobs) in (0, room) and room < most:
            # Each completion wakes us; this is for room that appears otherwise, as on a new worker.
            return soonest(again, work.settings.poll_seconds)
        if work.out_of_time:
            return AT_ONCE
    return again


def _held(work: Work, transformation: Transformation, backend: Backend) -> bool:
    """No job is sent to fail on a changed constant, or for want of room. A user job is never held."""
    if transformation.workgraph.definition.user_job or not transformation.runs:
        return False
    # With nothing left to run, its constants no longer matter.
    waiting = transformation.parcels.count(ParcelStatus.UNASSIGNED) or transformation.inputs.count(
        InputStatus.UNASSIGNED
    )
    cause = constants.fault(work, transformation) if waiting else None
    needs = resources.needs(transformation.requirements, transformation.definition.request)
    if waiting and needs and not cause:
        with work.asking_backend():
            cause = backend.refusal(needs)
    holds.follow_probe(work, transformation, Role.DISPATCH, cause)
    return cause is not None


def _room(
    batch: Batch,
    transformation: Transformation,
    backend: Backend,
    capacity: int | None,
    seconds: float | None,
) -> int:
    """How many more of this transformation's parcels may be in flight."""
    slots, own = transformation.workgraph.slots, transformation.parcels.count(*PARCELS_IN_FLIGHT)
    rooms = [(transformation.requirements.max_in_flight or 2**31) - own]
    if capacity is not None:
        queued = min(
            max(int(LOOKAHEAD_SECONDS / (seconds or LOOKAHEAD_SECONDS)), 1), MOST_QUEUED_PER_SLOT
        )
        rooms.append(min(capacity, slots or capacity) * (1 + queued) - own)
    if backend.max_in_flight:
        total, users = parcels.load_on(batch.db, transformation.backends[0])
        share = max(backend.max_in_flight // max(users, 1), 1)
        rooms += [share - own, backend.max_in_flight - total]
    if slots and not backend.enforces_slots:
        locks.slots(batch.db, batch.key)
        sharing = [m for m in batch.transformations() if m.backends == transformation.backends]
        rooms.append(slots - sum(m.parcels.count(*PARCELS_IN_FLIGHT) for m in sharing))
    return min(rooms)


def _reserve(work: Work, batch: Batch, transformation: Transformation, room: int) -> list[Job]:
    """The token commits with the reservation, so a crash always leaves a tag to ask about."""
    chosen = parcels.next_to_dispatch(
        batch.db, transformation.id, room, 5 * work.settings.batch_size
    )
    jobs = jobs_for(work, transformation, chosen, lambda: secrets.token_hex(8))
    rows = [
        {
            "id": job.parcel_id,
            "token": job.token,
            "backend": transformation.backends[0],
            "storage": job.storage,
        }
        for job in jobs
    ]
    reserved = transitions.move_parcels_if(
        batch, ParcelStatus.UNASSIGNED, ParcelStatus.RESERVED, rows
    )
    return [job for job in jobs if job.parcel_id in reserved]


def _submit(work: Work, transformation: Transformation, backend: Backend, jobs: list[Job]) -> None:
    # An error here leaves the parcels Reserved: the backend may have taken them all the same.
    with work.asking_backend():
        backend.submit(jobs)
    with work.batch(transformation.workgraph.key) as batch:
        adopt(batch, transformation, [job.parcel_id for job in jobs])
    work.tally["submitted {} parcels"] += len(jobs)
