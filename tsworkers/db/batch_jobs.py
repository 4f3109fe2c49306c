"""The batch backends' own table: what was given to a scheduler, and what is known of it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tsworkers.db.job_tables import AMONG_TOKENS, ended_job
from tsworkers.db.session import NO_FSYNC, Session, as_json
from tsworkers.model.jobs import Job, Outcome
from tsworkers.ports import Ended

_OURS = "transformation_id = %(transformation)s AND backend = %(backend)s"
_JOBS = """
    SELECT token, tag, position, accepted, cancelled, doubt,
        extract(epoch FROM now() - submitted_at)::float AS age,
        coalesce(extract(epoch FROM now() - doubted_at), 0)::float AS doubted_for,
        extract(epoch FROM now() - coalesce(listed_at, submitted_at))::float AS unlisted_for
    FROM batch_jobs
"""


class BatchJob(NamedTuple):
    token: str
    # Its submission's name, and its place in that submission.
    tag: str
    position: int
    accepted: bool
    cancelled: bool
    # "held" or "missing", if every recent listing has shown it so.
    doubt: str | None
    # These three are in seconds.
    age: float
    doubted_for: float
    unlisted_for: float


def record(
    db: Session, transformation_id: int, backend: str, tag: str, jobs: Sequence[Job]
) -> None:
    db.execute(
        """
        INSERT INTO batch_jobs (token, parcel_id, transformation_id, backend, tag, position)
        SELECT token, parcel_id, %(transformation)s, %(backend)s, %(tag)s, position
        FROM json_populate_recordset(NULL::batch_jobs, %(rows)s)
        """,
        transformation=transformation_id,
        backend=backend,
        tag=tag,
        rows=as_json(
            [
                {"token": job.token, "parcel_id": job.parcel_id, "position": position}
                for position, job in enumerate(jobs)
            ]
        ),
    )


def by_token(db: Session, backend: str, tokens: Collection[str]) -> list[BatchJob]:
    return db.rows_as(
        BatchJob,
        f"{_JOBS} WHERE backend = %(backend)s AND {AMONG_TOKENS}",
        backend=backend,
        tokens=as_json(list(tokens)),
    )


def live(db: Session, transformation_id: int, backend: str) -> list[BatchJob]:
    return db.rows_as(
        BatchJob,
        f"{_JOBS} WHERE {_OURS} AND outcome IS NULL",
        transformation=transformation_id,
        backend=backend,
    )


def seconds_since_submission(db: Session, transformation_id: int, backend: str) -> float | None:
    """Of the newest job that has not ended. Zero while any is being cancelled."""
    seconds: float | None = db.value(
        f"""
        SELECT min(CASE WHEN cancelled THEN 0 ELSE extract(epoch FROM now() - submitted_at) END)::float
        FROM batch_jobs WHERE {_OURS} AND outcome IS NULL
        """,
        transformation=transformation_id,
        backend=backend,
    )
    return seconds


def mark_accepted(db: Session, tokens: Collection[str]) -> None:
    _update(db, "accepted = true", tokens)


def mark_cancelled(db: Session, tokens: Collection[str]) -> None:
    _update(db, "cancelled = true", tokens)


def mark_listed(db: Session, tokens: Collection[str]) -> None:
    _update(db, "listed_at = now()", tokens)


def set_doubt(db: Session, tokens: Collection[str], doubt: str | None) -> None:
    _update(db, "doubt = %(doubt)s, doubted_at = now()", tokens, doubt=doubt)


def end(db: Session, outcomes: Mapping[str, Outcome]) -> None:
    """The first outcome recorded for a job stands."""
    if outcomes:
        db.execute(
            """
            SELECT FROM batch_jobs WHERE token IN (SELECT json_object_keys(%(outcomes)s))
            ORDER BY token FOR UPDATE;
            UPDATE batch_jobs SET outcome = given.value::json
            FROM json_each_text(%(outcomes)s) given WHERE token = given.key AND outcome IS NULL
            """,
            outcomes=as_json({token: as_json(outcome) for token, outcome in outcomes.items()}),
        )


def ended(db: Session, transformation_id: int, backend: str, after: int, limit: int) -> list[Ended]:
    return db.rows_as(
        ended_job,
        f"""
        SELECT parcel_id, token, outcome::text FROM batch_jobs
        WHERE {_OURS} AND outcome IS NOT NULL AND parcel_id > %(after)s
        ORDER BY parcel_id LIMIT %(limit)s
        """,
        transformation=transformation_id,
        backend=backend,
        after=after,
        limit=limit,
    )


def tags_emptied_by(db: Session, backend: str, tokens: Collection[str]) -> list[str]:
    """The submissions that have no job but these."""
    return db.column(
        f"""
        SELECT tag FROM batch_jobs
        WHERE tag IN (SELECT tag FROM batch_jobs WHERE backend = %(backend)s AND {AMONG_TOKENS})
        GROUP BY tag HAVING bool_and({AMONG_TOKENS})
        """,
        backend=backend,
        tokens=as_json(list(tokens)),
    )


def _update(db: Session, change: str, tokens: Collection[str], **values: object) -> None:
    """Dispatch and complete may both be here, so rows are locked in one order."""
    if tokens:
        db.execute(
            f"""{NO_FSYNC}
            UPDATE batch_jobs SET {change} WHERE token = ANY(ARRAY(
                SELECT token FROM batch_jobs WHERE {AMONG_TOKENS} ORDER BY token FOR UPDATE))
            """,
            tokens=as_json(list(tokens)),
            **values,
        )
