"""Streams: a transformation's outputs under one name, numbered in the order that they committed.

The entries of an output's stream are its files in the catalogue. Those of a shared workgraph
input's stream, which may be seeds, have a table of their own.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsworkers.db import places
from tsworkers.db.planner import PER_ROW, unindexed
from tsworkers.db.session import Session, as_json, id_array
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Input

# The files of output streams: those that their own jobs made, and those that they took over.
FILES = f"""(
    SELECT stream_id, number, id, lfn, size, descriptor, parcel_id, name, removed_at, place,
        false AS reused, false AS delivered_before, false AS kept
    FROM files
    UNION ALL
    SELECT r.stream_id, r.number, f.id, lfn, size, descriptor, r.parcel_id, r.name, removed_at, r.place,
        true, delivered_before, kept
    FROM reused_files r, LATERAL (SELECT * FROM files WHERE id = r.file_id {PER_ROW}) f)"""

ENTRIES = f"""(
    SELECT stream_id, number, lfn::text COLLATE "default", size AS lfn_size, descriptor, delivered_before,
        coalesce(place, {places.of_number("number")}) AS place
    FROM {FILES} files WHERE descriptor IS NOT NULL
    UNION ALL SELECT stream_id, number, lfn, lfn_size, descriptor, false,
        coalesce(place, {places.of_number("number")})
    FROM shared_inputs)"""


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
        INSERT INTO shared_inputs (stream_id, number, lfn, lfn_size, descriptor, place)
        SELECT %(stream)s, %(first)s + ordinality - 1, lfn, lfn_size, descriptor, place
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
    """By `step/output`, with those of other workgraphs that it follows."""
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


def read(db: Session, stream_id: int, after: int, limit: int) -> list[tuple[int, Input, bool]]:
    """The next entries, each with its number and whether it is left to an earlier workgraph to deliver."""
    rows = db.rows(
        f"""
        SELECT number, delivered_before, place, lfn, descriptor, lfn_size FROM {ENTRIES} entries
        WHERE stream_id = %(id)s AND number > %(after)s AND number <= %(after)s + %(limit)s
        ORDER BY number
        """,
        id=stream_id,
        after=after,
        limit=limit,
    )
    return [
        (number, Input(lfn, descriptor, size, None, place), before)
        for number, before, place, lfn, descriptor, size in rows
    ]


def places_and_formats(
    db: Session, stream_id: int, after: int, until: int
) -> dict[int, tuple[str, str | None]]:
    """Those of the files of some entries, by id."""
    rows = db.rows(
        f"""
        SELECT e.id, coalesce(e.place, {places.of_number("e.number")}), f.format
        FROM {FILES} e, LATERAL (SELECT * FROM files WHERE id = e.id {PER_ROW}) f
        WHERE e.stream_id = %(id)s AND e.number > %(after)s AND e.number <= %(until)s
        """,
        id=stream_id,
        after=after,
        until=until,
    )
    return {id_: (place, format_) for id_, place, format_ in rows}


def intact(db: Session, stream_id: int) -> bool:
    """Whether none of its files has been removed."""
    return not db.value(
        f"SELECT true FROM {FILES} files WHERE stream_id = %(id)s AND removed_at IS NOT NULL LIMIT 1",
        id=stream_id,
    )


def place_of(db: Session, stream_ids: Sequence[int], file_id: int) -> tuple[int, int] | None:
    """The id of the one of these streams that has a file, and the file's number in it."""
    found = db.rows(
        f"""
        SELECT stream_id, number FROM (
            SELECT stream_id, number FROM files WHERE id = %(id)s
            UNION ALL SELECT stream_id, number FROM reused_files WHERE file_id = %(id)s
        ) places WHERE {unindexed("stream_id = ANY(%(streams)s::int[])")}
        """,
        streams=list(stream_ids),
        id=file_id,
    )
    return (found[0][0], found[0][1]) if found else None


def reuse(db: Session, entries: Sequence[Json]) -> None:
    """Add entries for files that an earlier workgraph's jobs made."""
    db.execute(
        "INSERT INTO reused_files SELECT * FROM json_populate_recordset(NULL::reused_files, %(rows)s)",
        rows=as_json(entries),
    )


def holding(db: Session, stream_ids: Iterable[int], file_ids: Iterable[int]) -> set[int]:
    """Those of these files that are in one of these streams."""
    among = unindexed("stream_id = ANY(%(streams)s::int[])")
    found = db.column(
        f"""
        SELECT id FROM files WHERE id = ANY(%(ids)s) AND {among}
        UNION SELECT file_id FROM reused_files WHERE file_id = ANY(%(ids)s) AND {among}
        """,
        streams=list(stream_ids),
        ids=id_array(file_ids),
    )
    return set(found)


def reused_by(db: Session, transformation_id: int, parcel_id: int) -> list[str]:
    """The LFNs of the outputs of a parcel that was taken over."""
    return db.column(
        """
        SELECT lfn FROM reused_files r JOIN files f ON f.id = file_id WHERE r.parcel_id = %(parcel)s
          AND r.stream_id = ANY(ARRAY(SELECT id FROM streams WHERE transformation_id = %(transformation)s))
        ORDER BY lfn
        """,
        transformation=transformation_id,
        parcel=parcel_id,
    )


def count_delivered_before(db: Session, stream_ids: Sequence[int]) -> int:
    count: int = db.value(
        """
        SELECT count(DISTINCT (stream_id, number)) FROM reused_files
        WHERE stream_id = ANY(%(ids)s::int[]) AND delivered_before
        """,
        ids=list(stream_ids),
    )
    return count
