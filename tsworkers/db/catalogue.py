"""The built-in catalogue: files by LFN, with their metadata and where they are."""

from collections.abc import Iterable, Sequence

from tsworkers.db.session import Record, Session, as_json, id_array
from tsworkers.model.identity import Json

REPLICAS = """(
    SELECT json_agg(json_build_array(storage, coalesce(path, f.lfn)) ORDER BY storage)
    FROM replicas WHERE file_id = f.id AND available)"""
FILES = f"""SELECT f.id, f.lfn, size, checksum, metadata, number, stream_id, name, parcel_id,
    removed_at, {REPLICAS} AS replicas FROM files f"""


def register_in_place(db: Session, files: Sequence[Json]) -> None:
    """Record existing files, in an order that cannot deadlock.

    One that has changed on disk loses its checksum, and its copies elsewhere are withdrawn.
    """
    db.execute(
        """
        CREATE TEMPORARY TABLE IF NOT EXISTS given (
            lfn text COLLATE "C", size bigint, modified_ns bigint, storage text, path text COLLATE "C"
        ) ON COMMIT DELETE ROWS;
        INSERT INTO given SELECT DISTINCT ON (lfn) * FROM json_populate_recordset(NULL::given, %(files)s);
        INSERT INTO files (lfn, size, modified_ns) SELECT lfn, size, modified_ns FROM given ORDER BY lfn
        ON CONFLICT (lfn) DO NOTHING;
        WITH found AS MATERIALIZED (
            SELECT f.id, f.differs, given.* FROM given, LATERAL (
                SELECT id, removed_at IS NOT NULL
                    OR (size, modified_ns) IS DISTINCT FROM (given.size, given.modified_ns) AS differs
                FROM files WHERE lfn = given.lfn AND stream_id IS NULL LIMIT 1) f
            ORDER BY lfn
        ), changed AS (
            UPDATE files f SET size = found.size, modified_ns = found.modified_ns,
                checksum = NULL, removed_at = NULL
            FROM found WHERE f.id = found.id AND differs
        ), outdated AS (
            UPDATE replicas r SET available = false
            FROM found WHERE r.file_id = found.id AND differs AND r.storage <> found.storage
        )
        INSERT INTO replicas (file_id, storage, path) SELECT id, storage, nullif(path, lfn) FROM found
        ON CONFLICT DO NOTHING
        """,
        files=as_json(files),
    )


def describe(db: Session, files: Sequence[Json]) -> None:
    """Give files their checksum, metadata and parents. One that gains metadata is new to every query."""
    db.execute(
        """
        UPDATE files f SET checksum = coalesce(given.checksum, f.checksum), metadata = given.metadata,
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
    columns = "lfn, size, checksum, metadata, descriptor, name, stream_id, number, parcel_id"
    db.execute(
        f"""
        WITH given AS MATERIALIZED (
            SELECT nextval('files_id_seq') AS id, * FROM json_to_recordset(%(files)s) given (
                lfn text, size bigint, checksum text, metadata jsonb, descriptor json, name text,
                stream_id int, number bigint, parcel_id bigint, parents bigint[])
        ), registered AS (
            INSERT INTO files (id, {columns}) SELECT id, {columns} FROM given
        ), descended AS (
            INSERT INTO ancestry (file_id, parent_id) SELECT id, unnest(parents) FROM given
        )
        INSERT INTO replicas (file_id, storage)
        SELECT id, %(storage)s FROM given WHERE %(storage)s::text IS NOT NULL
        """,
        storage=storage,
        files=as_json(files),
    )


def _named(db: Session, select: str, lfns: Iterable[str | None]) -> Sequence[Record]:
    if not (asked := [lfn for lfn in set(lfns) if lfn is not None]):
        return []
    return db.rows(
        f"{select} WHERE lfn = ANY(ARRAY(SELECT json_array_elements_text(%(lfns)s)))",
        lfns=as_json(asked),
    )


def by_lfn(db: Session, lfns: Iterable[str | None]) -> dict[str, Record]:
    return {row.lfn: row for row in _named(db, FILES, lfns)}


def ids_by_lfn(db: Session, lfns: Iterable[str | None]) -> dict[str | None, int]:
    return {row.lfn: row.id for row in _named(db, "SELECT lfn, id FROM files", lfns)}


def locations(db: Session, lfns: Iterable[str | None]) -> dict[str | None, Record]:
    """Only what a job needs of each file."""
    return {
        row.lfn: row
        for row in _named(db, f"SELECT lfn, checksum, {REPLICAS} AS replicas FROM files f", lfns)
    }


def by_ids(db: Session, file_ids: Iterable[int]) -> dict[int, Record]:
    return {
        row.id: row for row in db.rows(f"{FILES} WHERE id = ANY(%(ids)s)", ids=id_array(file_ids))
    }


def by_id(db: Session, file_id: int) -> Record:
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


def of_stream(db: Session, stream_id: int, after: int, limit: int) -> Sequence[Record]:
    """The files, not removed, of the next `limit` entries of a stream that have any."""
    page = "stream_id = %(stream)s AND number > %(after)s AND removed_at IS NULL"
    return db.rows(
        f"""
        {FILES} WHERE {page} AND number <= (
            SELECT max(number) FROM (SELECT number FROM files WHERE {page} ORDER BY number LIMIT %(limit)s) p)
        ORDER BY number, id
        """,
        stream=stream_id,
        after=after,
        limit=limit,
    )


def names_taken(db: Session, stream_id: int, names: Iterable[str]) -> set[str]:
    found = db.column(
        """
        SELECT asked FROM json_array_elements_text(%(names)s) asked,
        LATERAL (SELECT FROM files WHERE stream_id + 0 = %(stream)s AND name = asked LIMIT 1) taken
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
