"""The built-in catalogue: files by LFN, with their metadata and where they are."""

from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import starmap
from typing import Any, NamedTuple

from tsworkers.db import streams
from tsworkers.db.planner import PER_ROW, unindexed
from tsworkers.db.session import Session, as_json, id_array
from tsworkers.model.identity import Json
from tsworkers.model.paging import PAGE
from tsworkers.model.versions import Existing, Location, Version

REPLICAS = """(
    SELECT json_agg(json_build_array(storage, coalesce(path, f.lfn), r.stamp, copied) ORDER BY storage)
    FROM replicas r WHERE file_id = f.id AND available)"""
FILES = f"""SELECT f.id, f.lfn, size, stamp, checksum, executable, metadata, descriptor,
    number, stream_id, name, removed_at IS NOT NULL, registered_in::text, {REPLICAS} FROM files f"""
AMONG_LFNS = "lfn = ANY(ARRAY(SELECT json_array_elements_text(%(lfns)s)))"


class FileRow(NamedTuple):
    id: int
    lfn: str
    size: int
    stamp: str | None
    checksum: str | None
    executable: bool | None
    metadata: Json
    # These four are None unless it is an output, and the first also for a secondary file.
    descriptor: Json | None
    number: int | None
    stream_id: int | None
    name: str | None
    removed: bool
    # The transaction that gave it its present version or metadata.
    registered_in: str
    # Those that are available.
    replicas: list[Location]

    @property
    def version(self) -> Version:
        return Version(
            lfn=self.lfn,
            size=self.size,
            checksum=self.checksum,
            executable=self.executable,
            replicas=self.replicas,
        )


def select(db: Session, clauses: str, **parameters: object) -> list[FileRow]:
    return db.rows_as(_file_row, f"{FILES} {clauses}", **parameters)


def _file_row(*columns: Any) -> FileRow:
    return FileRow._make((*columns[:-1], list(starmap(Location, columns[-1] or ()))))


def add_in_place(db: Session, files: Sequence[Existing]) -> None:
    """Record existing files under names that are new, in an order that cannot deadlock."""
    db.execute(
        """
        WITH given AS MATERIALIZED (
            SELECT DISTINCT ON (lfn) * FROM json_to_recordset(%(files)s) given (
                lfn text COLLATE "C", size bigint, storage text, path text COLLATE "C",
                stamp text, checksum text)
        ), added AS (
            INSERT INTO files (lfn, size, stamp, checksum)
            SELECT lfn, size, stamp, checksum FROM given ORDER BY lfn
            ON CONFLICT (lfn) DO NOTHING RETURNING id, lfn
        )
        INSERT INTO replicas (file_id, storage, path, stamp)
        SELECT id, storage, nullif(path, lfn), stamp FROM added JOIN given USING (lfn)
        """,
        files=as_json([file._asdict() for file in files]),
    )


def record_in_place(db: Session, file_id: int, file: Existing, *, same_bytes: bool) -> None:
    """Record what a known name holds now. With other bytes, its other copies become unavailable."""
    db.execute(
        """
        UPDATE pins p SET stamp = %(stamp)s FROM files f
        WHERE %(same)s AND f.id = %(id)s AND p.lfn = f.lfn
          AND (p.size, p.stamp) IS NOT DISTINCT FROM (f.size, f.stamp);
        UPDATE files SET size = %(size)s, stamp = %(stamp)s, removed_at = NULL,
            checksum = coalesce(%(checksum)s, CASE WHEN %(same)s THEN checksum END),
            registered_in = CASE WHEN %(same)s THEN registered_in ELSE pg_current_xact_id() END
        WHERE id = %(id)s;
        UPDATE replicas SET available = false WHERE file_id = %(id)s AND NOT %(same)s;
        INSERT INTO replicas (file_id, storage, path, stamp)
        VALUES (%(id)s, %(storage)s, nullif(%(path)s, %(lfn)s), %(stamp)s)
        ON CONFLICT (file_id, storage) DO UPDATE
        SET path = excluded.path, stamp = excluded.stamp, available = true, copied = false
        """,
        id=file_id,
        same=same_bytes,
        **file._asdict(),
    )


def describe(db: Session, files: Sequence[Json]) -> None:
    """Give files their metadata and parents. One that gains metadata is new to every query."""
    db.execute(
        """
        UPDATE files f SET metadata = given.metadata,
            registered_in = CASE WHEN f.metadata = given.metadata THEN f.registered_in
                            ELSE pg_current_xact_id() END
        FROM json_populate_recordset(NULL::files, %(files)s) given WHERE f.lfn = given.lfn;
        INSERT INTO ancestry (file_id, parent_id)
        SELECT f.id, parent.id FROM json_to_recordset(%(files)s) given (lfn text, parents text[]),
            unnest(parents) named, LATERAL (SELECT id FROM files WHERE lfn = given.lfn LIMIT 1) f,
            LATERAL (SELECT id FROM files WHERE lfn = named LIMIT 1) parent
        WHERE f.id <> parent.id ON CONFLICT DO NOTHING
        """,
        files=as_json(files),
    )


def register_outputs(db: Session, storage: str | None, files: Sequence[Json]) -> None:
    """Record new files and their parents, with a replica on `storage` unless they are simulated."""
    columns = """lfn, size, checksum, executable, metadata, descriptor, name, stream_id, number,
        parcel_id, place, format"""
    db.execute(
        f"""
        WITH given AS MATERIALIZED (
            SELECT nextval('files_id_seq') AS id, * FROM json_to_recordset(%(files)s) given (
                lfn text, size bigint, checksum text, metadata jsonb, descriptor json, name text,
                stream_id int, number bigint, parcel_id bigint, parents bigint[], stamp text, executable bool,
                place text, format text)
        ), registered AS (
            INSERT INTO files (id, {columns}) SELECT id, {columns} FROM given
        ), descended AS (
            INSERT INTO ancestry (file_id, parent_id) SELECT id, unnest(parents) FROM given
        )
        INSERT INTO replicas (file_id, storage, stamp)
        SELECT id, %(storage)s, stamp FROM given WHERE %(storage)s::text IS NOT NULL
        """,
        storage=storage,
        files=as_json(files),
    )


def by_lfn(db: Session, lfns: Iterable[str | None]) -> dict[str, FileRow]:
    asked = list(filter(None, set(lfns)))
    rows = select(db, f"WHERE {AMONG_LFNS}", lfns=as_json(asked)) if asked else []
    return {row.lfn: row for row in rows}


def ids_by_lfn(db: Session, lfns: Iterable[str | None]) -> dict[str | None, int]:
    asked = list(filter(None, set(lfns)))
    sql = f"SELECT lfn, id FROM files WHERE {AMONG_LFNS}"
    return dict(db.rows(sql, lfns=as_json(asked))) if asked else {}


def by_ids(db: Session, file_ids: Iterable[int]) -> dict[int, FileRow]:
    return {row.id: row for row in select(db, "WHERE id = ANY(%(ids)s)", ids=id_array(file_ids))}


def by_id(db: Session, file_id: int) -> FileRow:
    return by_ids(db, [file_id])[file_id]


def family(db: Session, lfn: str) -> list[int]:
    """A file and its secondary files."""
    return db.column(
        """
        SELECT coalesce(other.id, f.id) FROM files f
        LEFT JOIN files other ON (other.stream_id, other.number) = (f.stream_id, f.number)
        WHERE f.lfn = %(lfn)s ORDER BY 1
        """,
        lfn=lfn,
    )


class Among(Enum):
    """Which of a stream's files are meant."""

    ALL = "true"
    MADE = "NOT reused"
    DELIVERED = "NOT delivered_before"


def of_stream(
    db: Session, stream_id: int, after: int, limit: int, among: Among = Among.ALL
) -> list[FileRow]:
    """The files, not removed, of the next `limit` or more entries of a stream that have any.

    Each has its number and its name in this stream, also if another workgraph made it.
    """
    last = db.value("SELECT last_number FROM streams WHERE id = %(id)s", id=stream_id)
    found: list[FileRow] = []
    # An entry counts once, however many secondary files it has.
    while after < last and (wanted := limit - sum(f.descriptor is not None for f in found)) > 0:
        span = max(wanted, min(limit, PAGE)) if found else wanted
        found += db.rows_as(
            _file_row,
            f"""
            SELECT f.id, f.lfn, f.size, stamp, checksum, executable, metadata, f.descriptor,
                e.number, e.stream_id, e.name, false, registered_in::text, {REPLICAS}
            FROM {streams.FILES} e, LATERAL (SELECT * FROM files WHERE id = e.id {PER_ROW}) f
            WHERE e.stream_id = %(stream)s AND e.number > %(after)s AND e.number <= %(until)s
              AND e.removed_at IS NULL AND {among.value}
            ORDER BY e.number, f.id
            """,
            stream=stream_id,
            after=after,
            until=after + span,
        )
        after += span
    return found


def names_taken(db: Session, stream_id: int, names: Iterable[str]) -> set[str]:
    named = f"{unindexed('stream_id = %(stream)s')} AND name = asked"
    found = db.column(
        f"""
        SELECT asked FROM json_array_elements_text(%(names)s) asked, LATERAL (
            SELECT FROM files WHERE {named} UNION ALL SELECT FROM reused_files WHERE {named} LIMIT 1) taken
        """,
        stream=stream_id,
        names=as_json(list(names)),
    )
    return set(found)


def under(db: Session, directory: str) -> list[str]:
    """The LFNs in one directory, at any depth. `0` is the character after `/`."""
    return db.column(
        "SELECT lfn FROM files WHERE lfn > %(path)s || '/' AND lfn < %(path)s || '0' ORDER BY lfn",
        path=directory,
    )
