"""The node's side of the `workers` backend: a process that claims jobs and runs them."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread

from tsworkers.backends.mover import Mover
from tsworkers.backends.node import Node, slot_name
from tsworkers.db import worker_jobs, workgraphs
from tsworkers.db.session import Database, DatabaseUnavailable
from tsworkers.job.runner import Runner
from tsworkers.model.definition import Process
from tsworkers.model.errors import Unavailable
from tsworkers.model.jobs import Job, Outcome
from tsworkers.model.statuses import TRANSFERS_QUEUE
from tsworkers.settings import Settings
from tsworkers.storage import Storage

# Quick jobs are reported in groups this far apart: completing each alone costs more than the job.
REPORT_SECONDS = 0.4
# Also how soon a running job hears that it was cancelled.
RENEW_SECONDS = 1


@dataclass
class _Running:
    token: str
    stop: Event
    renewed: float


class Slot:
    """Claims and runs jobs in turn. A thread renews the lease and reports what has ended."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        node: Node,
        queue: str,
        report: Callable[[int], None],
    ) -> None:
        self._database = database
        self._report = report
        self._lease = settings.workers.lease_seconds
        self._name = slot_name(os.getpid()) or ""
        self._claim = (queue, node.name, self._name, node.cores, node.memory_mb, self._lease)
        storage, scratch = Storage(settings), node.scratch(settings)
        self._runner = (
            Mover(database, storage)
            if queue == TRANSFERS_QUEUE
            else Runner(
                storage,
                scratch / self._name,
                settings.workers.path,
                self._fetch,
                scratch / "constants",
            )
        )
        self._running: _Running | None = None
        self._unreported: set[int] = set()
        self._reported_at = 0.0
        self._reporting = Lock()

    def work(self, seconds: float) -> tuple[int, bool]:
        """Run jobs for about this long. Returns how many, and whether more may be waiting."""
        ran, until = 0, time.monotonic() + seconds
        done = Event()
        tender = Thread(target=self._tend, args=(done,), daemon=True)
        tender.start()
        try:
            while job := self._claim_next():
                self._run(job)
                ran += 1
                if time.monotonic() > until:
                    return ran, True
            return ran, False
        finally:
            done.set()
            tender.join()
            self._report_ended()

    def _claim_next(self) -> Job | None:
        with self._database.session() as db:
            claimed = worker_jobs.claim(db, *self._claim)
        return Job.model_validate_json(claimed) if claimed else None

    def _run(self, job: Job) -> None:
        self._running = _Running(job.token, Event(), time.monotonic())
        try:
            outcome = self._runner.run(job, self._running.stop)
            counts = self._record(job, outcome)
        finally:
            self._running = None
        if not counts:
            with suppress(Unavailable):
                self._runner.discard(job)
        with self._reporting:
            self._unreported.add(job.transformation_id)
        if time.monotonic() - self._reported_at > REPORT_SECONDS:
            self._report_ended()

    def _record(self, job: Job, outcome: Outcome) -> bool:
        """Store the outcome, waiting out any outage. False if it is sure not to count."""
        tries = 0
        while True:
            with suppress(DatabaseUnavailable), self._database.session() as db:
                tries += 1
                # An earlier try may have committed unseen, and then a miss proves nothing.
                return worker_jobs.end_if_running(db, job.token, outcome) or tries > 1
            time.sleep(RENEW_SECONDS)

    def _tend(self, done: Event) -> None:
        while not done.wait(REPORT_SECONDS / 2):
            if time.monotonic() - self._reported_at > REPORT_SECONDS:
                self._report_ended()
            running = self._running
            if running and time.monotonic() - running.renewed > min(RENEW_SECONDS, self._lease / 3):
                running.renewed = time.monotonic()
                with suppress(DatabaseUnavailable), self._database.session() as db:
                    if not worker_jobs.renew_if_running(db, running.token, self._lease):
                        running.stop.set()

    def _report_ended(self) -> None:
        with self._reporting:
            ended, self._unreported = self._unreported, set()
        for transformation_id in ended:
            self._reported_at = time.monotonic()
            self._report(transformation_id)

    def _fetch(self, digest: str) -> Process:
        with self._database.session() as db:
            return workgraphs.process(db, digest)
