"""The worker's side of the `workers` backend: a process that claims jobs and runs them."""

import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import TypeVar

from tsworkers.backends.data.transfers import TransferRunner
from tsworkers.backends.workers.gpus import holding_gpus
from tsworkers.backends.workers.reporting import EndReports
from tsworkers.backends.workers.worker import Worker, slot_name
from tsworkers.db import worker_jobs, workgraphs
from tsworkers.db.session import Database, DatabaseUnavailable
from tsworkers.job.runner import Runner
from tsworkers.model.definition import Process
from tsworkers.model.errors import Unavailable
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.model.resources import refusal
from tsworkers.model.statuses import TRANSFERS_QUEUE
from tsworkers.settings import Settings
from tsworkers.storage import Storage

# Quick jobs are claimed and recorded in groups that should take this long.
GROUP_SECONDS = 0.1
# A group that takes this long is broken up, so that one slow job holds up no other.
OVERDUE_SECONDS = 0.3
# Also how soon a running job hears that it was cancelled.
RENEW_SECONDS = 1


T = TypeVar("T")


class Slot:
    """Claims and runs jobs in turn. A thread renews the lease, and breaks up a slow group."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        worker: Worker,
        queue: str,
        report: Callable[[int], None],
    ) -> None:
        name = slot_name(os.getpid()) or ""
        scratch = worker.scratch(settings)
        self._database = database
        self._lease = settings.workers.lease_seconds
        self._room, self._scratch = worker.room(settings), scratch
        self._claimant = worker_jobs.Claimant(queue, worker.name, name, **self._room)
        self._runner: TransferRunner | Runner
        if queue == TRANSFERS_QUEUE:
            self._runner = TransferRunner(database, Storage(settings))
        else:
            path, cache = settings.workers.path, scratch / "constants"
            self._runner = Runner(settings, scratch / name, path, self._fetch, cache)
        # Guards all below, which both threads use.
        self._lock = Lock()
        self._reports = EndReports(report)
        self._claimed_at = self._renewed_at = 0.0
        self._unstarted: deque[Job] = deque()
        self._running: tuple[Job, Event] | None = None
        self._unrecorded: list[tuple[Job, Outcome]] = []

    def work(self, seconds: float) -> tuple[int, bool]:
        """Run jobs for about this long. Returns how many, and whether more may be waiting."""
        ran, until = 0, time.monotonic() + seconds
        done = Event()
        watcher = Thread(target=self._watch_lease, args=(done,), daemon=True)
        watcher.start()
        try:
            while jobs := self._claim():
                ran += self._run_group(jobs)
                if time.monotonic() > until:
                    return ran, True
            return ran, False
        finally:
            done.set()
            watcher.join()
            self._running = None
            self._settle()
            self._reports.send(everything=True)

    def _claim(self) -> list[Job]:
        with self._database.session() as db:
            claimed = worker_jobs.claim(db, self._claimant, self._lease, GROUP_SECONDS)
        return list(map(Job.model_validate_json, claimed))

    def _run_group(self, jobs: list[Job]) -> int:
        ran = 0
        with self._lock:
            self._unstarted = deque(jobs)
            self._claimed_at = self._renewed_at = time.monotonic()
            self._reports.send(everything=False)
        while True:
            with self._lock:
                if not self._unstarted:
                    self._running = None
                    self._settle()
                    return ran
                job, stop = self._running = self._unstarted.popleft(), Event()
            outcome = self._run(job, stop)
            with self._lock:
                self._unrecorded.append((job, outcome))
            ran += 1

    def _run(self, job: Job, stop: Event) -> Outcome:
        # It comes here only if no other worker has the room either.
        if reason := refusal(job.needs, [self._room]):
            return Outcome(ending=Ending.FAILED, reason=reason)
        if not (job.requirements.gpus and isinstance(self._runner, Runner)):
            return self._runner.run(job, stop)
        with holding_gpus(job.requirements.gpus, self._scratch, stop) as gpus:
            return self._runner.run(job, stop, gpus)

    def _watch_lease(self, done: Event) -> None:
        while not done.wait(OVERDUE_SECONDS / 2):
            with self._lock:
                if self._running and time.monotonic() - self._claimed_at > OVERDUE_SECONDS:
                    self._settle()
                    self._reports.send(everything=True)
                    self._renew(*self._running)

    def _renew(self, job: Job, stop: Event) -> None:
        if time.monotonic() - self._renewed_at > min(RENEW_SECONDS, self._lease / 3):
            self._renewed_at = time.monotonic()
            with suppress(DatabaseUnavailable), self._database.session() as db:
                if not worker_jobs.renew_if_running(db, job.token, self._lease):
                    stop.set()

    def _settle(self) -> None:
        """Give back the jobs that have not started, and record those that have ended."""
        if tokens := [job.token for job in self._unstarted]:
            self._until_written(worker_jobs.give_back, self._claimant, tokens)
            self._unstarted.clear()
        ended, self._unrecorded = self._unrecorded, []
        if ended:
            outcomes = {job.token: outcome for job, outcome in ended}
            counted, tries = self._until_written(worker_jobs.end_if_running, outcomes)
            self._reports.add(job.transformation_id for job, _ in ended)
            for job, _ in ended:
                # An earlier try may have committed unseen, and then a miss proves nothing.
                if job.token not in counted and tries == 1:
                    with suppress(Unavailable):
                        self._runner.discard(job)

    def _until_written(self, write: Callable[..., T], *arguments: object) -> tuple[T, int]:
        """Wait out any outage. Returns the result, and how many tries it took."""
        tries = 0
        while True:
            with suppress(DatabaseUnavailable), self._database.session() as db:
                tries += 1
                return write(db, *arguments), tries
            time.sleep(RENEW_SECONDS)

    def _fetch(self, digest: str) -> Process:
        with self._database.session() as db:
            return workgraphs.process(db, digest)
