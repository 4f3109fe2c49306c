"""Streams: a member's outputs under one name, numbered in the order that they committed."""

from collections.abc import Iterable, Sequence

from tsworkers.db.session import Record, Session, as_json
from tsworkers.model.identity import Json


def create(db: Session, member_id: int, names: Iterable[str]) -> None:
    db.execute(
        "INSERT INTO streams (transformation_id, name) SELECT %(id)s, unnest(%(names)s::text[])",
        id=member_id,
        names=list(names),
    )


def append(db: Session, member_id: int, name: str, entries: Sequence[Json]) -> tuple[int, int]:
    """Number and add entries. Returns the stream's id and the first one's number."""
    stream_id, before = db.rows(
        """
        WITH stream AS (
            UPDATE streams SET last_number = last_number + %(count)s
            WHERE transformation_id = %(member)s AND name = %(name)s
            RETURNING id, last_number - %(count)s AS before
        ), added AS (
            INSERT INTO outputs (stream_id, number, lfn, lfn_size, descriptor, parcel_id)
            SELECT stream.id, before + ordinality, lfn, lfn_size, descriptor, parcel_id
            FROM stream, json_populate_recordset(NULL::outputs, %(entries)s) WITH ORDINALITY
        )
        SELECT id, before FROM stream
        """,
        member=member_id,
        name=name,
        count=len(entries),
        entries=as_json(entries),
    )[0]
    return stream_id, before + 1


def of_workgraph(db: Session, workgraph_key: int) -> dict[str, Record]:
    """By `step/output`."""
    rows = db.rows(
        """
        SELECT t.name || '/' || s.name AS path, s.id, transformation_id, last_number
        FROM streams s JOIN transformations t ON t.id = transformation_id
        WHERE workgraph_key = %(key)s
        """,
        key=workgraph_key,
    )
    return {row.path: row for row in rows}


def read(db: Session, stream_id: int, after: int, limit: int) -> Sequence[Record]:
    return db.rows(
        """
        SELECT number, lfn, lfn_size, descriptor FROM outputs
        WHERE stream_id = %(id)s AND number > %(after)s AND number <= %(after)s + %(limit)s
        ORDER BY number
        """,
        id=stream_id,
        after=after,
        limit=limit,
    )
