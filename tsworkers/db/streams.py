"""Streams: a transformation's outputs under one name, numbered in the order that they committed.

The entries of an output's stream are its files in the catalogue. Those of a shared workgraph
input's stream, which may be seeds, have a table of their own.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsworkers.db.session import Session, as_json
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Input

ENTRIES = """(
    SELECT stream_id, number, lfn::text COLLATE "default", size AS lfn_size, descriptor
    FROM files WHERE descriptor IS NOT NULL
    UNION ALL SELECT stream_id, number, lfn, lfn_size, descriptor FROM shared_inputs)"""


def create(db: Session, transformation_id: int, names: Iterable[str]) -> None:
    db.execute(
        "INSERT INTO streams (transformation_id, name) SELECT %(id)s, unnest(%(names)s::text[])",
        id=transformation_id,
        names=list(names),
    )


def allocate(db: Session, transformation_id: int, name: str, count: int) -> tuple[int, int]:
    """Returns the stream's id and the first new number. The row stays locked until the commit."""
    stream_id, first = db.rows(
        """
        UPDATE streams SET last_number = last_number + %(count)s
        WHERE transformation_id = %(transformation)s AND name = %(name)s
        RETURNING id, last_number - %(count)s + 1
        """,
        transformation=transformation_id,
        name=name,
        count=count,
    )[0]
    return stream_id, first


def share(db: Session, transformation_id: int, name: str, entries: Sequence[Json]) -> None:
    stream_id, first = allocate(db, transformation_id, name, len(entries))
    db.execute(
        """
        INSERT INTO shared_inputs (stream_id, number, lfn, lfn_size, descriptor)
        SELECT %(stream)s, %(first)s + ordinality - 1, lfn, lfn_size, descriptor
        FROM json_populate_recordset(NULL::shared_inputs, %(entries)s) WITH ORDINALITY
        """,
        stream=stream_id,
        first=first,
        entries=as_json(entries),
    )


class StreamRow(NamedTuple):
    id: int
    name: str
    transformation_id: int
    last_number: int


def of_workgraph(db: Session, workgraph_key: int) -> dict[str, StreamRow]:
    """By `step/output`, with those of other workgraphs that it reuses."""
    rows = db.rows(
        """
        SELECT t.name || '/' || s.name AS path, s.id, s.name, transformation_id, last_number
        FROM streams s JOIN transformations t ON t.id = transformation_id WHERE workgraph_key = %(key)s
        UNION ALL
        SELECT path, s.id, s.name, transformation_id, last_number
        FROM borrowed_streams JOIN streams s ON s.id = stream_id WHERE workgraph_key = %(key)s
        """,
        key=workgraph_key,
    )
    return {path: StreamRow(*stream) for path, *stream in rows}


def read(db: Session, stream_id: int, after: int, limit: int) -> list[tuple[int, Input]]:
    """The next entries, each with its number."""
    rows = db.rows(
        f"""
        SELECT number, lfn, descriptor, lfn_size FROM {ENTRIES} entries
        WHERE stream_id = %(id)s AND number > %(after)s AND number <= %(after)s + %(limit)s
        ORDER BY number
        """,
        id=stream_id,
        after=after,
        limit=limit,
    )
    return [(number, Input(lfn, descriptor, size)) for number, lfn, descriptor, size in rows]


def intact(db: Session, stream_id: int) -> bool:
    """Whether none of its files has been removed."""
    return not db.value(
        "SELECT true FROM files WHERE stream_id = %(id)s AND removed_at IS NOT NULL LIMIT 1",
        id=stream_id,
    )
