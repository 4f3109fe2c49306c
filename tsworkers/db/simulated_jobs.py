"""The `simulated` backend's own table: outcomes decided in advance, and when each is revealed."""

from collections.abc import Collection, Sequence

from tsworkers.db.job_tables import ended_job
from tsworkers.db.session import Session, as_json
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Outcome
from tsworkers.ports import Ended


def enqueue(db: Session, transformation_id: int, seconds: float, rows: Sequence[Json]) -> None:
    db.execute(
        """
        INSERT INTO simulated_jobs (token, parcel_id, transformation_id, ends_at, outcome)
        SELECT token, parcel_id, %(transformation)s, now() + make_interval(secs => %(seconds)s), outcome
        FROM json_populate_recordset(NULL::simulated_jobs, %(rows)s) ON CONFLICT DO NOTHING
        """,
        transformation=transformation_id,
        seconds=seconds,
        rows=as_json(rows),
    )


def cancel(db: Session, tokens: Collection[str], outcome: Outcome) -> None:
    db.execute(
        """
        UPDATE simulated_jobs SET ends_at = now(), outcome = %(outcome)s
        WHERE token = ANY(ARRAY(
            SELECT token FROM simulated_jobs WHERE token = ANY(%(tokens)s) AND ends_at > now()
            ORDER BY token FOR UPDATE))
        """,
        tokens=list(tokens),
        outcome=as_json(outcome),
    )


def ended(db: Session, transformation_id: int, after: int, limit: int) -> list[Ended]:
    return db.rows_as(
        ended_job,
        """
        SELECT parcel_id, token, outcome::text FROM simulated_jobs
        WHERE transformation_id = %(transformation)s AND parcel_id > %(after)s AND ends_at <= now()
        ORDER BY parcel_id LIMIT %(limit)s
        """,
        transformation=transformation_id,
        after=after,
        limit=limit,
    )


def seconds_to_next_end(db: Session, transformation_id: int) -> float | None:
    seconds: float | None = db.value(
        """
        SELECT extract(epoch FROM min(ends_at) - now())::float FROM simulated_jobs
        WHERE transformation_id = %(transformation)s
        """,
        transformation=transformation_id,
    )
    return seconds
