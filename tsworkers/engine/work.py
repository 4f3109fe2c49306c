"""What every role and operation works with: a connection, a time slice, and gated batches."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from tsworkers.db import locks, log, wakeups, workgraphs
from tsworkers.db.session import Database, DatabaseUnavailable, Session
from tsworkers.engine.deadline import deadline
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Unavailable
from tsworkers.model.identity import Json, storable
from tsworkers.model.statuses import Role
from tsworkers.ports import Backend, Waker
from tsworkers.settings import Settings
from tsworkers.storage import Storage

# In how many seconds a role wants to run again unasked; None if only when it is woken.
Again = float | None
AT_ONCE = 0.0
CORE = "core"

T = TypeVar("T")


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    database: Database
    storage: Storage
    waker: Waker
    backends: Mapping[str, Callable[[Session, Waker, Transformation, Settings], Backend]]


@dataclass
class Batch:
    """One transaction that holds a workgraph's gate (its lock), with its log entries and wake-ups."""

    db: Session
    key: int
    author: str
    wakes: dict[tuple[Role, int], bool] = field(default_factory=dict)
    entries: list[Json] = field(default_factory=list)

    def about(self, key: int) -> "Batch":
        """This same transaction, for changes to another workgraph. It does not take that one's gate."""
        return replace(self, key=key)

    def transformation(self, transformation_id: int) -> Transformation:
        return workgraphs.transformation(self.db, transformation_id)

    def transformations(self) -> list[Transformation]:
        return workgraphs.transformations(self.db, self.key)

    def wake(self, role: Role, *subjects: int, urgent: bool = True) -> None:
        """Wake a role when this batch commits. If not `urgent`, leave it to the next sweep."""
        for subject in subjects:
            self.wakes[role, subject] = urgent or self.wakes.get((role, subject), False)

    def wake_transformation(self, transformation: Transformation) -> None:
        for role in (Role.FEED, Role.PACK, Role.DISPATCH, Role.COMPLETE):
            self.wake(role, transformation.id)
        self.wake_followers(transformation)

    def wake_followers(self, transformation: Transformation, *, steer_at_once: bool = True) -> None:
        """Wake the roles that depend on a transformation, which has new outputs or may have drained."""
        self.wake(
            Role.FEED,
            *transformation.consumers,
            *([transformation.id] if transformation.definition.counts else []),
        )
        self.wake(Role.PACK, *transformation.waiters)
        if transformation.definition.reduces:
            self.wake(Role.PACK, transformation.id)
        self.wake(Role.STEER, self.key, urgent=steer_at_once)

    def log(
        self, message: str, transformation_id: int | None = None, **statuses: str | None
    ) -> None:
        entry = {
            "workgraph_key": self.key,
            "transformation_id": transformation_id,
            "author": self.author,
        }
        self.entries.append(entry | {"message": storable(message)} | statuses)


class Work:
    def __init__(self, runtime: Runtime, db: Session, author: str = CORE) -> None:
        self.runtime = runtime
        self.settings = runtime.settings
        self.db = db
        self.author = author
        # What was done, such as {"packed {} parcels": 40}, for the task's result.
        self.tally: Counter[str] = Counter()
        self.start_slice()

    def start_slice(self, at_least: float = 0) -> None:
        self._slice_ends = time.monotonic() + max(self.settings.slice_seconds, at_least)

    def slow_to_start(self, items: Iterator[T]) -> Iterator[T]:
        """Yield the items, and restart the time slice after the first, longer if that was slow to come.

        A plugin that first reads a huge glob or pool should not have to start again each second.
        """
        started = time.monotonic()
        for first in items:
            self.start_slice(at_least=5 * (time.monotonic() - started))
            yield first
            break
        yield from items

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._slice_ends

    def backend(self, transformation: Transformation, name: str) -> Backend:
        return self.runtime.backends[name](
            self.db, self.runtime.waker, transformation, self.settings
        )

    def asking_backend(self) -> AbstractContextManager[None]:
        """Put a deadline on a call to a backend, which counts as unavailable if it does not answer."""
        return deadline(self.settings.deadline_seconds, "the backend", Unavailable)

    @contextmanager
    def batch(
        self, key: int, *, exclusive: bool = False, author: str | None = None
    ) -> Iterator[Batch]:
        """Open a transaction under a workgraph's gate. Never call a plugin or a backend inside one."""
        batch = Batch(self.db, key, author or self.author)
        with self.db.transaction():
            locks.gate(self.db, key, exclusive=exclusive)
            yield batch
            if batch.entries:
                log.write(self.db, batch.entries)
            # A person's command may well have mended whatever a failing task was backing off from.
            forgive = self.author != CORE
            to_send = wakeups.want(self.db, batch.wakes, forgive=forgive) if batch.wakes else []
        for role, subject in to_send:
            self.runtime.waker.wake(role, subject)


def soonest(*agains: Again) -> Again:
    return min((again for again in agains if again is not None), default=None)


def run_all_then_raise(*steps: Callable[[], Again]) -> Again:
    """Call every function, and only then raise any error, so that one cannot hold up the rest."""
    agains, errors = [], []
    for step in steps:
        try:
            agains.append(step())
        except DatabaseUnavailable:
            raise
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return soonest(*agains)
