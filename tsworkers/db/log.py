"""The permanent record of what happened to a workgraph, and who did it."""

from collections.abc import Sequence

from tsworkers.db.session import Session, as_json
from tsworkers.model.identity import Json
from tsworkers.model.reports import LogEntry

_ENTRIES = """
    SELECT log.*, t.name AS member FROM log LEFT JOIN transformations t ON t.id = transformation_id
    WHERE log.workgraph_key = %(key)s"""


def write(db: Session, entries: Sequence[Json]) -> None:
    columns = "workgraph_key, transformation_id, author, message, old_status, new_status"
    db.execute(
        f"""
        INSERT INTO log ({columns})
        SELECT {columns} FROM json_populate_recordset(NULL::log, %(entries)s)
        """,
        entries=as_json(entries),
    )


def read(db: Session, workgraph_key: int, after: int, limit: int) -> list[LogEntry]:
    sql = f"{_ENTRIES} AND log.id > %(after)s ORDER BY log.id LIMIT %(limit)s"
    return _entries(db, sql, key=workgraph_key, after=after, limit=limit)


def newest(db: Session, workgraph_key: int, before: int | None, limit: int) -> list[LogEntry]:
    sql = f"{_ENTRIES} AND log.id < %(before)s ORDER BY log.id DESC LIMIT %(limit)s"
    return _entries(
        db, sql, key=workgraph_key, before=2**63 - 1 if before is None else before, limit=limit
    )


def statuses_reached(db: Session, workgraph_key: int) -> list[str]:
    return db.column(
        """
        SELECT new_status FROM log
        WHERE workgraph_key = %(key)s AND transformation_id IS NULL AND new_status IS NOT NULL
        ORDER BY id
        """,
        key=workgraph_key,
    )


def _entries(db: Session, sql: str, **parameters: object) -> list[LogEntry]:
    return list(map(LogEntry.model_validate, db.mappings(sql, **parameters)))
