"""`ports.Backend` over any scheduler."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Sequence

from tsworkers.backends.batch.polling import Poller
from tsworkers.backends.batch.scheduler import Rejected, Scheduler, TooMany
from tsworkers.backends.batch.spool import Spool
from tsworkers.db import batch_jobs, job_tables, workgraphs
from tsworkers.db.session import Session
from tsworkers.model.errors import Unavailable
from tsworkers.model.identity import storable
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.model.resources import Figures
from tsworkers.ports import Ended
from tsworkers.settings import Settings
from tsworkers.settings.batch import Batch

# A poll mostly just reads the spool. Waiting a tenth of a job's age adds a tenth to its time.
POLL_SHARE = 0.1
SOONEST_POLL_SECONDS = 0.5


class BatchBackend:
    enforces_slots = False

    def __init__(
        self,
        db: Session,
        transformation_id: int,
        settings: Settings,
        own: Batch,
        scheduler: Scheduler,
    ) -> None:
        self.submit_deadline_seconds = settings.deadline_seconds
        self.max_in_flight: int | None = own.max_in_flight
        self._db = db
        self._name = scheduler.name
        self._ours = (db, transformation_id, scheduler.name)
        self._array_size = own.array_size
        self._scheduler = scheduler
        self._spool = Spool(settings, own, scheduler)
        self._poller = Poller(db, scheduler, self._spool, own, settings.deadline_seconds)

    def capacity(self) -> None:
        """Report no limit, since the scheduler queues the jobs."""

    def refusal(self, needs: Figures) -> None:
        """Only a submission tells what the scheduler refuses."""

    def submit(self, jobs: Sequence[Job]) -> None:
        known = job_tables.find(self._db, "batch_jobs", [job.token for job in jobs])
        alike = defaultdict(list)
        for job in jobs:
            if job.token not in known:
                alike[job.process, job.requirements.model_dump_json()].append(job)
        for waiting in alike.values():
            while waiting:
                array = waiting[: self._array_size]
                if self._submit_unless_too_many(array):
                    del waiting[: len(array)]

    def _submit_unless_too_many(self, jobs: Sequence[Job]) -> bool:
        tag, tokens = f"tsworkers-{secrets.token_hex(8)}", [job.token for job in jobs]
        batch_jobs.record(*self._ours, tag, jobs)
        directory = self._spool.write(tag, workgraphs.process(self._db, jobs[0].process), jobs)
        try:
            self._scheduler.submit(tag, directory, len(jobs), jobs[0].requirements)
        except TooMany as error:
            self.forget(tokens)
            if len(jobs) == 1:
                raise Unavailable(
                    f"{self._name} takes no more jobs for now: {error}. "
                    f"Set {self._name.lower()}.max_in_flight below the site's limit."
                ) from None
            self._array_size = len(jobs) // 2
            return False
        except Rejected as error:
            reason = storable(f"{self._name} refused it: {error}")
            refusal = Outcome(ending=Ending.FAILED, reason=reason)
            batch_jobs.end(self._db, dict.fromkeys(tokens, refusal))
        batch_jobs.mark_accepted(self._db, tokens)
        return True

    def find(self, tokens: Collection[str]) -> set[str]:
        jobs = batch_jobs.by_token(self._db, self._name, tokens)
        found = {job.token for job in jobs if job.accepted}
        if unsure := [job for job in jobs if not job.accepted]:
            listing = self._scheduler.listing({job.tag for job in unsure})
            # A submission is taken whole, so a trace of one job vouches for them all.
            taken = {tag for tag, _ in listing} | self._spool.touched({job.tag for job in unsure})
            adopted = {job.token for job in unsure if job.tag in taken}
            batch_jobs.mark_accepted(self._db, adopted)
            found |= adopted
        return found

    def cancel(self, tokens: Collection[str]) -> None:
        """Cancel jobs. Polls keep removing them until they are gone, so repeating this costs nothing."""
        jobs = batch_jobs.by_token(self._db, self._name, tokens)
        if newly_cancelled := [job.token for job in jobs if not job.cancelled]:
            batch_jobs.mark_cancelled(self._db, newly_cancelled)
            self._poller.take(batch_jobs.live(*self._ours), at_once=True)

    def poll(self, after_parcel_id: int, limit: int) -> list[Ended]:
        if not after_parcel_id:
            self._poller.take(batch_jobs.live(*self._ours))
        return batch_jobs.ended(*self._ours, after_parcel_id, limit)

    def next_poll_seconds(self) -> float | None:
        age = batch_jobs.seconds_since_submission(*self._ours)
        return None if age is None else max(SOONEST_POLL_SECONDS, age * POLL_SHARE)

    def forget(self, tokens: Collection[str]) -> None:
        for tag in batch_jobs.tags_emptied_by(self._db, self._name, tokens):
            self._spool.remove(tag)
        job_tables.forget(self._db, "batch_jobs", tokens)
