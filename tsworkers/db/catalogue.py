"""The built-in catalogue: files by LFN, their replicas and their ancestry."""

from collections.abc import Iterable, Sequence

from tsworkers.db.session import Record, Session, as_json, id_array
from tsworkers.model.identity import Json

_REPLICAS = """(
    SELECT json_agg(json_build_array(storage, coalesce(path, f.lfn)) ORDER BY storage)
    FROM replicas WHERE file_id = f.id AND NOT going)"""
_FILES = (
    f"SELECT f.id, f.lfn, size, checksum, number, stream_id, {_REPLICAS} AS replicas FROM files f"
)


def register_in_place(db: Session, files: Sequence[Json]) -> None:
    """Record existing files (lfn, size, storage, path), in an order that cannot deadlock."""
    db.execute(
        """
        WITH given AS (
            SELECT DISTINCT ON (lfn) * FROM json_to_recordset(%(files)s)
                given (lfn text COLLATE "C", size bigint, storage text, path text) ORDER BY lfn
        ), registered AS (
            INSERT INTO files (lfn, size) SELECT lfn, size FROM given ORDER BY lfn
            ON CONFLICT (lfn) DO UPDATE SET size = excluded.size WHERE files.stream_id IS NULL
            RETURNING id, lfn
        )
        INSERT INTO replicas (file_id, storage, path)
        SELECT id, storage, nullif(path COLLATE "C", lfn) FROM registered JOIN given USING (lfn)
        ON CONFLICT DO NOTHING
        """,
        files=as_json(files),
    )


def register_outputs(db: Session, storage: str | None, files: Sequence[Json]) -> None:
    """Record new files, each with a replica on `storage` unless they are simulated."""
    db.execute(
        """
        WITH registered AS (
            INSERT INTO files (lfn, size, checksum, metadata, parents, stream_id, number, parcel_id)
            SELECT lfn, size, checksum, metadata, parents, stream_id, number, parcel_id
            FROM json_populate_recordset(NULL::files, %(files)s) RETURNING id
        )
        INSERT INTO replicas (file_id, storage)
        SELECT id, %(storage)s FROM registered WHERE %(storage)s::text IS NOT NULL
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
    return {row.lfn: row for row in _named(db, _FILES, lfns)}


def ids_by_lfn(db: Session, lfns: Iterable[str | None]) -> dict[str | None, int]:
    return {row.lfn: row.id for row in _named(db, "SELECT lfn, id FROM files", lfns)}


def by_id(db: Session, file_id: int) -> Record | None:
    return db.row(f"{_FILES} WHERE id = %(id)s", id=file_id)


def of_stream(db: Session, stream_id: int, after: int, limit: int) -> Sequence[Record]:
    """A page, by id, of a stream's files that have not been removed."""
    return db.rows(
        f"""
        {_FILES} WHERE (stream_id, id) > (%(stream)s, %(after)s) AND stream_id <= %(stream)s
          AND removed_at IS NULL
        ORDER BY stream_id, id LIMIT %(limit)s
        """,
        stream=stream_id,
        after=after,
        limit=limit,
    )


def under(db: Session, directory: str) -> list[str]:
    """The LFNs in one directory, at any depth. `0` is the character after `/`."""
    return db.column(
        "SELECT lfn FROM files WHERE lfn > %(path)s || '/' AND lfn < %(path)s || '0' ORDER BY lfn",
        path=directory,
    )


def mark_going(db: Session, file_ids: Iterable[int]) -> Sequence[Record]:
    """Withdraw every replica of these files, and return where their bytes are."""
    return db.rows(
        """
        WITH locked AS (SELECT id, lfn FROM files WHERE id = ANY(%(ids)s) ORDER BY id FOR UPDATE)
        UPDATE replicas SET going = true FROM locked WHERE file_id = locked.id
        RETURNING storage, coalesce(path, lfn) AS path
        """,
        ids=id_array(file_ids),
    )


def record_removed(db: Session, file_ids: Iterable[int]) -> None:
    db.execute(
        """
        DELETE FROM replicas WHERE file_id = ANY(%(ids)s);
        UPDATE files SET removed_at = now() WHERE id = ANY(%(ids)s)
        """,
        ids=id_array(file_ids),
    )


def live_user_of(db: Session, workgraph_key: int, stream_id: int) -> Record | None:
    """Another live workgraph that has one of a stream's files as an input, and that file."""
    return db.row(
        """
        SELECT w.id::text, i.lfn FROM workgraphs w
        JOIN transformations t ON t.workgraph_key = w.key
        JOIN inputs i ON i.transformation_id = t.id
        JOIN files f ON f.lfn = i.lfn COLLATE "C"
        WHERE w.key <> %(key)s AND f.stream_id = %(stream)s
          AND w.status NOT IN ('Completed', 'Archiving', 'Archived', 'Cancelling', 'Cancelled')
        LIMIT 1
        """,
        key=workgraph_key,
        stream=stream_id,
    )


def being_removed(db: Session, file_id: int) -> bool:
    """Whether a file's absence is, or is about to be, on record."""
    return not db.value(
        """
        SELECT true FROM files WHERE id = %(id)s AND removed_at IS NULL
            AND NOT EXISTS (SELECT FROM replicas WHERE file_id = files.id AND going)
        """,
        id=file_id,
    )
