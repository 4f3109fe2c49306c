"""The dashboard's reads. Each takes a bounded sample, however many inputs there are."""

from typing import NamedTuple

from tsworkers.db.planner import status_as_range
from tsworkers.db.session import Session
from tsworkers.model.reports import Cause

_NO_BOUND = str(2**63 - 1)
_AT_REST = "status IN ('Completed', 'Archived', 'Cancelled')"
_MATCHING = "strpos(lower(concat_ws(' ', id, name, label, owner, status)), lower(%(text)s)) > 0"
# A recovery parcel, or one taken over, is born Done. Its id says nothing of when any job ran.
_RAN = "FILTER (WHERE recovers_id IS NULL AND reuses_id IS NULL)"
_BEGAN = "status_since - make_interval(secs => coalesce((usage ->> 'wall_seconds')::float, 0))"


def _parcels(status: str, order: str, limit: str, below: str = _NO_BOUND) -> str:
    """The first or last parcels of a status, by id."""
    return f"""
        SELECT * FROM parcels
        WHERE transformation_id = %(transformation)s AND {status_as_range(status)}
          AND id < {below}
        ORDER BY status {order}, id {order} LIMIT {limit}"""


def matching(db: Session, text: str, at_rest: int) -> list[int]:
    """The keys of all matching workgraphs under way, then of the newest few at rest."""
    return db.column(
        f"""
        SELECT key FROM (
            (SELECT key, false AS rests FROM workgraphs WHERE {_MATCHING} AND NOT {_AT_REST})
            UNION ALL
            (SELECT key, true FROM workgraphs WHERE {_MATCHING} AND {_AT_REST}
             ORDER BY key DESC LIMIT %(limit)s)
        ) found ORDER BY rests, key DESC
        """,
        text=text,
        limit=at_rest,
    )


class Pace(NamedTuple):
    """How fast a transformation's newest Done parcels went."""

    parcels: int
    inputs: int
    # Since the first of those began.
    seconds: float
    # Since the first of all its Done parcels began.
    age: float


def pace(db: Session, transformation_id: int, sample: int) -> Pace | None:
    """None until a job is Done."""
    # Beyond the head of the queue there are only recovery parcels, which would fill the sample.
    queue = f"coalesce((SELECT id FROM ({_parcels('Unassigned', 'ASC', '1')}) next), {_NO_BOUND})"
    found = db.rows_as(
        Pace,
        f"""
        SELECT count(*) AS parcels, sum(cardinality(input_ids)) {_RAN} AS inputs,
            extract(epoch FROM clock_timestamp() - min({_BEGAN}) {_RAN})::float AS seconds,
            (SELECT extract(epoch FROM clock_timestamp() - ({_BEGAN}))::float
             FROM ({_parcels("Done", "ASC", "1")}) oldest) AS age
        FROM ({_parcels("Done", "DESC", "%(sample)s", queue)}) recent
        """,
        transformation=transformation_id,
        sample=sample,
    )[0]
    return found if found.inputs else None


def failures(db: Session, transformation_id: int, sample: int, limit: int) -> list[Cause]:
    """Its newest Failed parcels grouped by reason, commonest first, each with one example."""
    rows = db.mappings(
        f"""
        SELECT cause.reason, count, NULL AS lfn, id AS parcel_id,
               (usage ->> 'exit_code')::int AS exit_code, log_tail
        FROM (SELECT coalesce(reason, '') AS reason, count(*), max(id) AS id
              FROM ({_parcels("Failed", "DESC", "%(sample)s")}) recent
              GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT %(limit)s) cause
        JOIN parcels USING (id) ORDER BY count DESC, 1
        """,
        transformation=transformation_id,
        sample=sample,
        limit=limit,
    )
    return list(map(Cause.model_validate, rows))
