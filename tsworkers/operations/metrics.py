"""Prometheus metrics. They are read from the database, so every API server gives the same."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf

from prometheus_client.core import GaugeMetricFamily as Gauge

from tsworkers.db import health, workers
from tsworkers.db.session import Session
from tsworkers.model.statuses import (
    LIVE_PARCELS,
    QUEUES,
    SLOT_QUEUES,
    InputStatus,
    ParcelStatus,
    Role,
    TransformationStatus,
    WorkgraphStatus,
)


class Metrics:
    def __init__(self, db: Session, depths: Mapping[str, int] | None) -> None:
        """`depths` is None if the broker cannot be reached."""
        self._db = db
        self._depths = depths

    def collect(self) -> Iterator[Gauge]:
        with self._db.snapshot():
            yield from _counts(self._db)
            yield from _work(self._db)
        yield Gauge("tsworkers_broker_up", "Whether the broker answers", self._depths is not None)
        if self._depths is not None:
            yield _by("queue", QUEUES, "queue_messages", "Messages not yet taken", self._depths)


def _counts(db: Session) -> Iterator[Gauge]:
    workgraphs, transformations = health.workgraphs(db), health.transformations(db)
    inputs, parcels = health.counted(db, "inputs"), health.counted(db, "parcels")
    yield _by("status", WorkgraphStatus, "workgraphs", "Workgraphs", workgraphs)
    yield _by("status", TransformationStatus, "transformations", "Transformations", transformations)
    yield _by("status", InputStatus, "inputs", "Inputs of unfinished workgraphs", inputs)
    yield _by("status", ParcelStatus, "parcels", "Parcels of unfinished workgraphs", parcels)
    blocked = {
        "workgraph": workgraphs.get(WorkgraphStatus.APPROVING_BLOCKED, 0),
        "transformation": sum(
            n for status, n in transformations.items() if status.endswith("Blocked")
        ),
        "input": inputs.get(InputStatus.PROBLEMATIC, 0),
    }
    yield _by("entity", blocked, "blocked", "What waits for a person", blocked)


def _work(db: Session) -> Iterator[Gauge]:
    waiting = health.oldest_waiting(db)
    for role in Role:
        waiting[role.queue] = max(waiting.get(role, 0), waiting.get(role.queue, 0))
    oldest = health.oldest_parcels(db, [status.value for status in LIVE_PARCELS])
    yield _by("queue", QUEUES, "oldest_waiting_seconds", "Age of unserved work", waiting)
    yield _by("status", LIVE_PARCELS, "oldest_parcel_seconds", "Time in a status", oldest)
    yield _by("queue", SLOT_QUEUES, "queued_jobs", "Jobs with no slot yet", health.queued_jobs(db))
    yield _by("queue", QUEUES, "worker_processes", "Live processes", workers.slots_by_queue(db))
    yield _by("role", Role, "failing_tasks", "Tasks backing off", health.failing_tasks(db))
    age = health.seconds_since_beat(db)
    yield Gauge("tsworkers_beat_age_seconds", "Time since a sweep ran", inf if age is None else age)


def _by(
    label: str, values: Iterable[str], name: str, help_: str, figures: Mapping[str, float]
) -> Gauge:
    """Build a gauge with a series for each value, zero if missing, so that alerts always have one."""
    gauge = Gauge(f"tsworkers_{name}", help_, labels=[label])
    for value in values:
        gauge.add_metric([value], figures.get(value, 0))
    return gauge
