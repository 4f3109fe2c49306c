"""The `workers` backend: jobs run on the Celery workers of the `jobs` queue."""

from collections.abc import Collection, Sequence

from tsworkers.backends.in_database import CANCELLED, InDatabase
from tsworkers.db import worker_jobs, workers
from tsworkers.db.session import Session
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.model.resources import DEFAULT_MEMORY_MB, Figures, fits, refusal
from tsworkers.model.statuses import JOBS_QUEUE, SLOT_QUEUES, ParcelStatus
from tsworkers.ports import Ended, Waker

# CWL's defaults for coresMin and ramMin.
UNSTATED = {"cores": 1, "memory_mb": DEFAULT_MEMORY_MB, "disk_mb": 0, "gpus": 0}
LOST = Outcome(ending=Ending.LOST, reason="its worker died or fell silent")


class Workers(InDatabase):
    table = "worker_jobs"
    queue = JOBS_QUEUE
    enforces_slots = True
    # As the dispatcher last read it.
    _capacity = 1

    def capacity(self) -> int:
        # With no worker in sight, one job waits in the queue for the first to come.
        self._capacity = workers.slots_by_queue(self._db).get(self.queue, 1)
        return self._capacity

    def refusal(self, needs: Figures) -> str | None:
        return refusal(needs, workers.rooms(self._db, self.queue))

    def submit(self, jobs: Sequence[Job]) -> None:
        if stated := [job for job in jobs if _taken_by(job) != UNSTATED]:
            rooms = workers.rooms(self._db, self.queue)
            for job in stated:
                _cut_to_fit(job, rooms)
        transformation, capacity = self._transformation, self._capacity
        workgraph = transformation.workgraph
        # Each job queues for the turn that it would have if its transformation had the slots to itself.
        # A newcomer's jobs then take turns with another transformation's backlog, instead of following it.
        now = worker_jobs.present_turn(self._db, self.queue, transformation.requirements.priority)
        backlog = max(transformation.parcels.count(ParcelStatus.ASSIGNED) - capacity, 0)
        rows = [
            {
                "token": job.token,
                "parcel_id": job.parcel_id,
                "transformation_id": job.transformation_id,
                "queue": self.queue,
                "workgraph_key": workgraph.key,
                "slots": workgraph.slots,
                "priority": job.requirements.priority,
                **_taken_by(job),
                "turn": now + position * (job.recent_seconds or 0),
                # If a job takes its slot down, those claimed with it are lost too, but only once.
                "seconds": None if job.was_lost else job.recent_seconds,
                "job": job,
            }
            for position, job in enumerate(jobs, backlog)
        ]
        worker_jobs.enqueue(self._db, rows)
        _wake_idle_slots(self._db, self._waker, self.queue, capacity)

    def cancel(self, tokens: Collection[str]) -> None:
        worker_jobs.cancel(self._db, tokens, CANCELLED)

    def poll(self, after_parcel_id: int, limit: int) -> list[Ended]:
        return worker_jobs.ended(self._db, self._transformation.id, after_parcel_id, limit)

    def next_poll_seconds(self) -> None:
        """A slot wakes `complete` when a job ends."""


def _taken_by(job: Job) -> Figures:
    return {name: getattr(job.requirements, name) or value for name, value in UNSTATED.items()}


def _cut_to_fit(job: Job, rooms: Sequence[Figures]) -> None:
    """Where a hint or a doubling is too much for every worker, give the job what the largest has."""
    taken = _taken_by(job)
    if any(fits(taken, room) for room in rooms):
        return
    if largest := next((room for room in rooms if fits(job.needs, room)), None):
        cuts = {name: largest[name] for name in taken if 0 < largest[name] < taken[name]}
        job.requirements = job.requirements.model_copy(update=cuts)
        job.granted |= cuts


def sweep_jobs(db: Session, waker: Waker, lease_seconds: float) -> list[int]:
    """The jobs sweep: wake idle slots, and reap lost jobs. Returns those jobs' transformations."""
    for queue, slots in workers.slots_by_queue(db).items():
        if queue in SLOT_QUEUES:
            _wake_idle_slots(db, waker, queue, slots)
    return worker_jobs.reap(db, lease_seconds, LOST)


def _wake_idle_slots(db: Session, waker: Waker, queue: str, slots: int) -> None:
    waker.wake_slots(queue, worker_jobs.count_startable(db, queue, slots))
