"""Workgraphs and their transformations."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from tsworkers.db import counters, lines
from tsworkers.db.session import Session, as_json
from tsworkers.model.definition import CompiledTransformation, Process
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.statuses import Role

_TRANSFORMATIONS = f"""
    SELECT t.*, to_json(w) AS workgraph,
        ARRAY(SELECT producer_id FROM edges WHERE consumer_id = t.id) AS producers,
        ARRAY(SELECT consumer_id FROM edges WHERE producer_id = t.id) AS consumers,
        ARRAY(SELECT consumer_id FROM edges WHERE producer_id = t.id AND waits) AS waiters,
        (SELECT json_agg(c) FROM ({counters.current("t.id")}) c) AS counts
    FROM transformations t JOIN {lines.WORKGRAPHS} w ON w.key = t.workgraph_key"""


def _column(value: object) -> object:
    return as_json(value) if isinstance(value, dict | BaseModel) else value


def _insert(db: Session, table: str, key: str, values: dict[str, object]) -> int:
    placeholders = ", ".join(f"%({name})s" for name in values)
    new: int = db.value(
        f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders}) RETURNING {key}",
        **{name: _column(value) for name, value in values.items()},
    )
    return new


def _update(db: Session, table: str, key: str, row: int, values: dict[str, object]) -> None:
    assignments = ", ".join(f"{name} = %({name})s" for name in values)
    db.execute(
        f"UPDATE {table} SET {assignments} WHERE {key} = %(row)s",
        row=row,
        **{name: _column(value) for name, value in values.items()},
    )


def insert(db: Session, *, line: int | None, **values: object) -> int:
    """Without a `line`, it begins one."""
    key = _insert(db, "workgraphs", "key", values)
    update(db, key, line=line or key)
    return key


def insert_transformation(
    db: Session, key: int, compiled: CompiledTransformation, backend: str
) -> int:
    values: dict[str, object] = {
        "workgraph_key": key,
        "name": compiled.name,
        "definition": compiled.definition,
        "feeder_name": compiled.feeder.name,
        "feeder_args": compiled.feeder.args,
        "requirements": compiled.requirements,
        "backends": [backend],
        "plugins": compiled.plugins,
    }
    return _insert(db, "transformations", "id", values)


def waits_of(db: Session, consumer_id: int) -> dict[str, bool]:
    """Its producers within its workgraph, by name, and whether its packer waits on each."""
    rows = db.rows(
        """
        SELECT producer.name, waits FROM edges JOIN transformations consumer ON consumer.id = consumer_id
        JOIN transformations producer ON producer.id = producer_id
        WHERE consumer_id = %(id)s AND producer.workgraph_key = consumer.workgraph_key
        """,
        id=consumer_id,
    )
    return dict(rows)


def link(db: Session, producer_id: int, consumer_id: int, *, waits: bool) -> None:
    db.execute(
        """
        INSERT INTO edges (producer_id, consumer_id, waits) VALUES (%(producer)s, %(consumer)s, %(waits)s)
        ON CONFLICT (producer_id, consumer_id) DO UPDATE SET waits = edges.waits OR excluded.waits
        """,
        producer=producer_id,
        consumer=consumer_id,
        waits=waits,
    )


def update(db: Session, key: int, **values: object) -> None:
    _update(db, "workgraphs", "key", key, values)


def update_transformation(db: Session, transformation_id: int, **values: object) -> None:
    _update(db, "transformations", "id", transformation_id, values)


def set_hold(db: Session, transformation_id: int, role: Role, cause: str | None) -> bool:
    """Returns whether that changed anything."""
    changed = db.execute(
        """
        UPDATE transformations
        SET holds = jsonb_strip_nulls(holds || jsonb_build_object(%(role)s::text, %(cause)s::text))
        WHERE id = %(id)s AND holds ->> %(role)s IS DISTINCT FROM %(cause)s
        """,
        id=transformation_id,
        role=role,
        cause=cause,
    )
    return changed.rowcount == 1


def bump_epoch(db: Session, key: int) -> None:
    db.execute("UPDATE workgraphs SET epoch = epoch + 1 WHERE key = %(key)s", key=key)


def _workgraphs(db: Session, clauses: str, **parameters: object) -> list[Workgraph]:
    rows = db.column(f"SELECT to_json(w) FROM {lines.WORKGRAPHS} w {clauses}", **parameters)
    return [Workgraph.model_validate(row) for row in rows]


def load(db: Session, key: int) -> Workgraph:
    return _workgraphs(db, "WHERE key = %(key)s", key=key)[0]


def newest(db: Session, before_id: str | None, limit: int) -> list[Workgraph]:
    return _workgraphs(
        db,
        """WHERE %(before)s::text IS NULL
              OR key < (SELECT key FROM workgraphs WHERE id::text = %(before)s)
           ORDER BY key DESC LIMIT %(limit)s""",
        before=before_id,
        limit=limit,
    )


def with_id(db: Session, workgraph_id: str) -> list[Workgraph]:
    return _workgraphs(db, "WHERE id = %(id)s", id=workgraph_id)


def named(db: Session, name: str) -> list[Workgraph]:
    """Newest first."""
    return _workgraphs(db, "WHERE name = %(name)s ORDER BY key DESC", name=name)


def with_id_containing(db: Session, part: str) -> list[Workgraph]:
    return _workgraphs(db, "WHERE strpos(id::text, lower(%(part)s)) > 0 LIMIT 5", part=part)


def runs_of(db: Session, origin: str, owner: str, name: str) -> list[Workgraph]:
    """One owner's submissions of a document under one name that still stand, newest first."""
    return _workgraphs(
        db,
        f"""WHERE origin = %(origin)s AND owner = %(owner)s AND name = %(name)s AND {lines.STANDING}
            ORDER BY key DESC""",
        origin=origin,
        owner=owner,
        name=name,
    )


def in_lines(db: Session, line_keys: Sequence[int]) -> list[Workgraph]:
    """Those that were not cancelled, newest first."""
    return _workgraphs(
        db,
        "WHERE line = ANY(%(lines)s) AND status NOT IN ('Cancelling', 'Cancelled') ORDER BY key DESC",
        lines=list(line_keys),
    )


def _transformations(rows: Sequence[dict[str, Any]]) -> list[Transformation]:
    workgraph = Workgraph.model_validate(rows[0]["workgraph"])
    return [_transformation(row, workgraph) for row in rows]


def _transformation(row: dict[str, Any], workgraph: Workgraph) -> Transformation:
    overviews: dict[str, Any] = {"inputs": {"counts": {}}, "parcels": {"counts": {}}}
    for c in row["counts"] or ():
        overviews[c["entity"]]["counts"][c["status"]] = (c["count"], c["size"], c["events"])
    feeder = {key: row[f"feeder_{key}"] for key in ("name", "args", "state", "stopped_by", "epoch")}
    return Transformation.model_validate(
        row | overviews | {"workgraph": workgraph, "feeder": feeder}
    )


def transformation(db: Session, transformation_id: int) -> Transformation:
    return _transformations(
        db.mappings(db.prepared(f"{_TRANSFORMATIONS} WHERE t.id = %(id)s"), id=transformation_id)
    )[0]


def key_of_transformation(db: Session, transformation_id: int) -> int | None:
    """Its workgraph's key, if there is such a transformation."""
    sql = "SELECT workgraph_key FROM transformations WHERE id = %(id)s"
    key: int | None = db.value(sql, id=transformation_id)
    return key


def transformations(db: Session, key: int) -> list[Transformation]:
    """Upstream first."""
    return _transformations(
        db.mappings(db.prepared(f"{_TRANSFORMATIONS} WHERE w.key = %(key)s ORDER BY t.id"), key=key)
    )


def descendants(db: Session, transformation_id: int) -> list[int]:
    """Within its own workgraph."""
    return db.column(
        """
        WITH RECURSIVE below (id) AS (
            SELECT consumer_id FROM edges WHERE producer_id = %(id)s
            UNION SELECT consumer_id FROM edges JOIN below ON producer_id = below.id
        ) SELECT id FROM below JOIN transformations USING (id)
        WHERE workgraph_key = (SELECT workgraph_key FROM transformations WHERE id = %(id)s)
        """,
        id=transformation_id,
    )


def store_process(db: Session, digest: str, process: Process) -> None:
    db.execute(
        "INSERT INTO processes VALUES (%(hash)s, %(process)s) ON CONFLICT DO NOTHING",
        hash=digest,
        process=process.model_dump_json(),
    )


def process(db: Session, digest: str) -> Process:
    text = db.value("SELECT process::text FROM processes WHERE hash = %(hash)s", hash=digest)
    return Process.model_validate_json(text)
