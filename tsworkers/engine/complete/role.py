"""The complete role: poll the backend, register outputs, and settle the inputs.

For each backend, it stops the jobs of cancelled parcels and polls for jobs that have ended. A
parcel whose job succeeded becomes Completing while its outputs are checked and registered, and then
ends together with its inputs. Any other parcel becomes Failed or Cancelled. The failure hook then
retries, splits or quarantines each Failed input.

While the workgraph is halting or cancelling, the role also cancels every live parcel and writes off
the inputs that are waiting.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tsworkers.db import inputs, parcels, workgraphs
from tsworkers.db.parcels import ParcelRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import endings
from tsworkers.engine.changes.endings import Failed
from tsworkers.engine.complete import changed_files, successes
from tsworkers.engine.complete.failure_hook import handle_failures
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work, run_all_then_raise, soonest
from tsworkers.model.entities import Transformation
from tsworkers.model.jobs import Ending, Outcome
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, WAITING_INPUTS, Failure, ParcelStatus, Role

Results = Sequence[tuple[ParcelRow, Outcome]]
_AWAITED = (ParcelStatus.ASSIGNED, ParcelStatus.COMPLETING)


def complete(work: Work, transformation_id: int) -> Again:
    transformation = workgraphs.transformation(work.db, transformation_id)
    steps: list[Callable[[], Again]] = [
        partial(step, work, transformation, name)
        for name in transformation.backends
        for step in (_stop_cancelled_jobs, _settle_ended)
    ]
    steps.append(partial(handle_failures, work, transformation_id))
    if transformation.workgraph.stopping:
        steps = [
            partial(_cancel_parcels, work, transformation),
            *steps,
            partial(_write_off_waiting, work, transformation),
        ]
    return run_all_then_raise(*steps)


def _cancel_parcels(work: Work, transformation: Transformation) -> Again:
    """Cancel a batch of parcels in a halt or a cancellation, running ones first as they cost most."""
    size = work.settings.batch_size
    # Exclusive, because a dispatcher may be moving the same Reserved parcels.
    with work.batch(transformation.workgraph.key, exclusive=True) as batch:
        transformation = batch.transformation(transformation.id)
        if not transformation.workgraph.stopping:
            return None
        statuses = (ParcelStatus.ASSIGNED, ParcelStatus.RESERVED, ParcelStatus.UNASSIGNED)
        pages = [
            parcels.in_status(batch.db, transformation.id, status, size) for status in statuses
        ]
        endings.request_cancellation(
            batch, transformation, [parcel for page in pages for parcel in page]
        )
    return AT_ONCE if any(pages) else None


def _write_off_waiting(work: Work, transformation: Transformation) -> Again:
    # Each batch wakes the followers, and is far lighter than any other.
    written_off, size = 0, 10 * work.settings.batch_size
    with work.batch(transformation.workgraph.key) as batch:
        transformation = batch.transformation(transformation.id)
        if not transformation.workgraph.stopping:
            return None
        for status in filter(transformation.inputs.count, WAITING_INPUTS):
            ids = inputs.first_ids(batch.db, transformation.id, status, size)
            written_off += endings.write_off(batch, transformation, status, ids)
    work.tally["wrote off {} inputs"] += written_off
    return AT_ONCE if written_off else None


def _stop_cancelled_jobs(work: Work, transformation: Transformation, name: str) -> None:
    """Ask a backend to stop the jobs of the parcels that are being cancelled.

    The request is repeated on each run until the jobs have ended, since it can be lost.
    """
    if transformation.parcels.count(ParcelStatus.COMPLETING):
        completing = parcels.in_status(
            work.db, transformation.id, ParcelStatus.COMPLETING, limit=None
        )
        if tokens := [
            parcel.token
            for parcel in completing
            if parcel.cancelling and parcel.accepted and parcel.backend == name
        ]:
            with work.asking_backend():
                work.backend(transformation, name).cancel(tokens)


def _settle_ended(work: Work, transformation: Transformation, name: str) -> Again:
    backend = work.backend(transformation, name)
    after, size, settled = 0, work.settings.batch_size, 0
    while True:
        with work.asking_backend():
            ended = backend.poll(after, size)
        rows = parcels.by_id(work.db, (job.parcel_id for job in ended)) if ended else {}
        # Only the submission that a live parcel records counts.
        recorded = {row.token for row in rows.values() if row.status in PARCELS_IN_FLIGHT}
        over = [job.token for job in ended if job.token not in recorded]
        results = [
            (rows[job.parcel_id], job.outcome)
            for job in ended
            if job.token in recorded and rows[job.parcel_id].accepted
        ]
        for part in _bounded(results, 5 * size):
            moved = _settle(work, transformation, part)
            over += [rows[id_].token for id_ in moved]
            settled += len(moved)
        if over:
            with work.asking_backend():
                backend.forget(over)
        if len(ended) < size:
            break
        if work.out_of_time and over:
            return AT_ONCE
        after = ended[-1].parcel_id
    if transformation.parcels.count(*_AWAITED) <= settled:
        return None
    with work.asking_backend():
        return soonest(backend.next_poll_seconds(), work.settings.poll_seconds)


def _bounded(results: Results, most_inputs: int) -> Iterator[Results]:
    start, total = 0, 0
    for end, (parcel, _) in enumerate(results, 1):
        total += len(parcel.input_ids)
        if total >= most_inputs or end == len(results):
            yield results[start:end]
            start, total = end, 0


def _settle(work: Work, transformation: Transformation, results: Results) -> set[int]:
    """Apply the outcomes of ended jobs, and return the ids of the parcels that became terminal."""
    changed_files.learn(work, transformation, [outcome for _, outcome in results])
    ended = changed_files.settle(work, transformation, results)
    succeeded = [(p, outcome) for p, outcome in results if outcome.ending is Ending.SUCCEEDED]
    others = [(p, outcome) for p, outcome in results if outcome.ending is not Ending.SUCCEEDED]
    with work.batch(transformation.workgraph.key) as batch:
        rows = transitions.by_id(p.id for p, _ in succeeded if p.status == ParcelStatus.ASSIGNED)
        transitions.move_parcels_if(batch, ParcelStatus.ASSIGNED, ParcelStatus.COMPLETING, rows)
        cancelled = [parcel for parcel, _ in others if parcel.cancelling]
        outcomes = {parcel.id: outcome for parcel, outcome in others}
        failures = [_failed(parcel, outcome) for parcel, outcome in others if not parcel.cancelling]
        ended |= endings.fail(batch, ParcelStatus.ASSIGNED, failures)
        ended |= endings.cancel(batch, transformation, ParcelStatus.COMPLETING, cancelled, outcomes)
        if ended:
            _wake_after(batch, transformation)
    if succeeded:
        sound, failures = successes.examine(work, transformation, succeeded)
        with work.batch(transformation.workgraph.key) as batch:
            ended |= endings.fail(batch, ParcelStatus.COMPLETING, failures)
            ended |= successes.register(batch, transformation, sound)
            _wake_after(batch, transformation)
    work.tally["completed {} parcels"] += len(ended)
    return ended


def _failed(parcel: ParcelRow, outcome: Outcome) -> Failed:
    failure = Failure.JOB if outcome.ending is Ending.FAILED else Failure.LOST
    return Failed(parcel, failure, outcome.reason, outcome)


def _wake_after(batch: Batch, transformation: Transformation) -> None:
    transformation = batch.transformation(transformation.id)
    # While jobs are in flight there is nothing for `steer` to decide that a sweep cannot wait for.
    batch.wake_followers(
        transformation, steer_at_once=not transformation.parcels.count(*PARCELS_IN_FLIGHT)
    )
    # Slots are shared by the whole workgraph, so any transformation may be waiting for the ones just freed.
    sharing = batch.transformations() if transformation.workgraph.slots else [transformation]
    batch.wake(
        Role.DISPATCH,
        *(
            transformation.id
            for transformation in sharing
            if transformation.parcels.count(ParcelStatus.UNASSIGNED)
        ),
    )
