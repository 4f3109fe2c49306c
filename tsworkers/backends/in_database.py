"""What the backends that keep their jobs in our own database share."""

from collections.abc import Collection
from typing import ClassVar

from tsworkers.db import job_tables
from tsworkers.db.session import Session
from tsworkers.model.entities import Transformation
from tsworkers.model.jobs import Ending, Outcome
from tsworkers.model.resources import Figures
from tsworkers.ports import Waker
from tsworkers.settings import Settings

CANCELLED = Outcome(ending=Ending.CANCELLED, reason="cancelled")


class InDatabase:
    table: ClassVar[job_tables.JobTable]
    # Jobs are enqueued on the connection that holds the mutex, so absence is certain at once.
    submit_deadline_seconds = 0.0
    max_in_flight: int | None = None

    def __init__(
        self, db: Session, waker: Waker, transformation: Transformation, settings: Settings
    ) -> None:
        self._settings = settings
        self._db = db
        self._waker = waker
        self._transformation = transformation

    def refusal(self, needs: Figures) -> str | None:
        return None

    def find(self, tokens: Collection[str]) -> set[str]:
        return job_tables.find(self._db, self.table, tokens)

    def forget(self, tokens: Collection[str]) -> None:
        job_tables.forget(self._db, self.table, tokens)
