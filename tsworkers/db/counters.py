"""Counts by status: a folded total plus a journal of changes, always read together."""

from collections.abc import Iterable

from tsworkers.db.session import Session, id_array

_COLUMNS = "transformation_id, entity, status, count, size, events"


def current(transformation_id: str) -> str:
    """SQL for one transformation's counts."""
    where = f"WHERE transformation_id = {transformation_id}"
    return f"""
        SELECT entity, status, sum(count) AS count, sum(size) AS size, sum(events) AS events
        FROM (SELECT {_COLUMNS} FROM counters {where}
              UNION ALL SELECT {_COLUMNS} FROM counter_journal {where}) parts
        GROUP BY entity, status HAVING sum(count) <> 0"""


def journal(entity: str) -> str:
    """SQL that journals the rows of `moved` going from `%(old)s`, if not null, to `%(new)s`."""
    return f"""
        INSERT INTO counter_journal ({_COLUMNS})
        SELECT transformation_id, '{entity}', status, sign * count, sign * size, sign * events
        FROM (SELECT transformation_id, count(*), sum(size) AS size, sum(events) AS events
              FROM moved GROUP BY transformation_id) totals,
             (VALUES (%(old)s::text, -1), (%(new)s::text, 1)) AS change (status, sign)
        WHERE status IS NOT NULL"""


def fold(db: Session, transformation_ids: Iterable[int]) -> None:
    db.execute(
        f"""
        WITH folded AS (
            DELETE FROM counter_journal WHERE transformation_id = ANY(%(ids)s) RETURNING *
        )
        INSERT INTO counters AS c ({_COLUMNS})
        SELECT transformation_id, entity, status, sum(count), sum(size), sum(events)
        FROM folded GROUP BY 1, 2, 3
        ON CONFLICT (transformation_id, entity, status) DO UPDATE SET
            count = c.count + excluded.count,
            size = c.size + excluded.size,
            events = c.events + excluded.events
        """,
        ids=id_array(transformation_ids),
    )


def delete(db: Session, transformation_id: int) -> None:
    for table in ("counter_journal", "counters"):
        db.execute(f"DELETE FROM {table} WHERE transformation_id = %(id)s", id=transformation_id)
