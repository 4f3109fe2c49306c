"""The statements that write a status. Only `engine.transitions` may call them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from tsworkers.db import counters
from tsworkers.db.planner import unindexed
from tsworkers.db.session import Session, as_json
from tsworkers.model.statuses import Pauser

Table = Literal["inputs", "parcels"]
# Column values for one row. Every row of a call names the same columns.
Values = Mapping[str, Any]

_WEIGHTS = {"inputs": "t.lfn_size AS size, t.events", "parcels": "0 AS size, 0 AS events"}
_ON_EVERY_MOVE = {
    "inputs": {"delayed_until": "NULL", "awaits": "NULL", "retry_group": "NULL"},
    "parcels": {"status_since": "clock_timestamp()"},
}


def move_rows_if(
    db: Session, table: Table, old: str, new: str, rows: Sequence[Values]
) -> list[int]:
    """Move the rows that are still `old`, journal them, and return their ids."""
    changes = _ON_EVERY_MOVE[table] | {name: f"given.{name}" for name in rows[0] if name != "id"}
    return db.column(
        f"""
        WITH moved AS (
            UPDATE {table} t
            SET status = %(new)s, {", ".join(f"{name} = {value}" for name, value in changes.items())}
            FROM json_populate_recordset(NULL::{table}, %(rows)s) given
            WHERE t.id = given.id AND {unindexed("t.status = %(old)s")}
            RETURNING t.id, t.transformation_id, {_WEIGHTS[table]}
        ), journalled AS ({counters.journal(table)})
        SELECT id FROM moved
        """,
        old=old,
        new=new,
        rows=as_json(rows),
    )


def insert_rows(
    db: Session, table: Table, transformation_id: int, new: str, rows: Sequence[Values]
) -> list[Any]:
    """Insert and journal rows. Returns new inputs' hashes, passing over those already there."""
    columns = ", ".join(rows[0])
    key = "replace(t.hash::text, '-', '')" if table == "inputs" else "t.id"
    return db.column(
        f"""
        WITH moved AS (
            INSERT INTO {table} AS t (transformation_id, status, {columns})
            SELECT %(id)s, %(new)s, {columns} FROM json_populate_recordset(NULL::{table}, %(rows)s)
            {"ON CONFLICT ((-transformation_id), hash) DO NOTHING" if table == "inputs" else ""}
            RETURNING {key} AS key, t.transformation_id, {_WEIGHTS[table]}
        ), journalled AS ({counters.journal(table)})
        SELECT key FROM moved
        """,
        id=transformation_id,
        old=None,
        new=new,
        rows=as_json(rows),
    )


def move_workgraph_if(db: Session, key: int, old: str, new: str) -> bool:
    moved = db.execute(
        """
        UPDATE workgraphs SET status = %(new)s, status_since = clock_timestamp(), epoch = epoch + 1
        WHERE key = %(key)s AND status = %(old)s
        """,
        key=key,
        old=old,
        new=new,
    )
    return moved.rowcount == 1


def move_transformation_if(
    db: Session, id_: int, old: str, new: str, paused_by: Pauser | None
) -> bool:
    moved = db.execute(
        """
        UPDATE transformations
        SET status = %(new)s, status_since = clock_timestamp(), paused_by = %(paused_by)s
        WHERE id = %(id)s AND status = %(old)s
        """,
        id=id_,
        old=old,
        new=new,
        paused_by=paused_by,
    )
    return moved.rowcount == 1
