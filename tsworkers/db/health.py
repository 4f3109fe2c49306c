"""Figures about the whole installation, none of which reads a table of inputs or parcels through."""

from tsworkers.db import workers
from tsworkers.db.session import Session
from tsworkers.model.statuses import FINISHED_STATUSES

_BEAT = "beat"


def note_beat(db: Session) -> None:
    """Beat has no database, so the worker that hears it announces it, as one with no queue."""
    workers.announce(db, _BEAT, [], 0, {})


def seconds_since_beat(db: Session) -> float | None:
    sql = "SELECT extract(epoch FROM now() - seen_at)::float FROM workers WHERE name = %(name)s"
    seconds: float | None = db.value(sql, name=_BEAT)
    return seconds


def workgraphs(db: Session) -> dict[str, float]:
    return _figures(db, "SELECT status, count(*) FROM workgraphs GROUP BY 1")


def transformations(db: Session) -> dict[str, float]:
    return _figures(db, "SELECT status, count(*) FROM transformations GROUP BY 1")


def counted(db: Session, entity: str) -> dict[str, float]:
    """The `inputs` or `parcels` of unfinished workgraphs, by status."""
    return _figures(
        db,
        """
        SELECT c.status, sum(count)
        FROM (TABLE counters UNION ALL TABLE counter_journal) c
        JOIN transformations t ON t.id = transformation_id
        JOIN workgraphs w ON w.key = workgraph_key
        WHERE entity = %(entity)s AND w.status::text <> ALL(%(finished)s) GROUP BY 1
        """,
        entity=entity,
        finished=[status.value for status in FINISHED_STATUSES],
    )


def queued_jobs(db: Session) -> dict[str, float]:
    return _figures(db, "SELECT queue, count(*) FROM worker_jobs WHERE state = 'queued' GROUP BY 1")


def failing_tasks(db: Session) -> dict[str, float]:
    return _figures(db, "SELECT role, count(*) FROM wakeups WHERE error IS NOT NULL GROUP BY 1")


def oldest_waiting(db: Session) -> dict[str, float]:
    """Seconds, by role for wake-ups and by queue for jobs."""
    return _figures(
        db,
        """
        SELECT name, extract(epoch FROM now() - min(since)) FROM (
            SELECT role::text, least(sent_at, due_at) FROM wakeups WHERE error IS NULL
            UNION ALL SELECT queue, queued_at FROM worker_jobs WHERE state = 'queued'
        ) waiting (name, since) WHERE since < now() GROUP BY 1
        """,
    )


def oldest_parcels(db: Session, statuses: list[str]) -> dict[str, float]:
    """Seconds in its status of the longest-waiting among each Active transformation's first parcels."""
    return _figures(
        db,
        """
        SELECT asked, extract(epoch FROM now() - min(first.status_since))
        FROM transformations t, unnest(%(statuses)s::parcel_status[]) asked, LATERAL (
            SELECT status_since FROM parcels WHERE transformation_id = t.id AND status = asked
            ORDER BY id LIMIT 1) first
        WHERE t.status = 'Active' GROUP BY 1
        """,
        statuses=statuses,
    )


def _figures(db: Session, sql: str, **parameters: object) -> dict[str, float]:
    return {label: float(figure) for label, figure in db.rows(sql, **parameters)}
