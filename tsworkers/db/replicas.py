"""Changing where a file's bytes are. An unavailable replica is one that is coming or going."""

from collections.abc import Iterable
from typing import NamedTuple

from tsworkers.db.catalogue import FileRow
from tsworkers.db.planner import PER_ROW
from tsworkers.db.session import Session, columns_of, id_array
from tsworkers.model.jobs import SANDBOX, WORKGRAPHS_DIRECTORY
from tsworkers.model.versions import Location

_CHOSEN = "(%(storages)s::text[] IS NULL OR storage = ANY(%(storages)s))"
_COUNT = """
    INSERT INTO transfer_counters AS c (transformation_id, storage, files, bytes)
    SELECT %(transformation)s, storage, count(*), sum(size) FROM changed JOIN files f ON f.id = file_id
    WHERE %(transformation)s::int IS NOT NULL GROUP BY storage ORDER BY storage
    ON CONFLICT (transformation_id, storage)
    DO UPDATE SET files = c.files + excluded.files, bytes = c.bytes + excluded.bytes"""


def expect(db: Session, file_id: int, storage: str, path: str) -> None:
    db.execute(
        """
        INSERT INTO replicas (file_id, storage, path, available, copied)
        VALUES (%(id)s, %(storage)s, %(path)s, false, true)
        ON CONFLICT (file_id, storage) DO UPDATE SET path = excluded.path, available = false, copied = true
        """,
        id=file_id,
        storage=storage,
        path=path,
    )


def record_arrived(
    db: Session,
    transformation_id: int,
    file: FileRow,
    copy: Location,
    checksum: str,
    *,
    executable: bool,
) -> bool:
    """False if another version of the file has been registered since `file` was read."""
    arrived = db.execute(
        f"""
        WITH same AS (
            UPDATE files SET checksum = %(checksum)s, executable = coalesce(executable, %(executable)s)
            WHERE id = %(id)s AND registered_in::text = %(registered_in)s RETURNING id
        ), changed AS (
            UPDATE replicas SET available = true, stamp = %(stamp)s
            WHERE file_id IN (TABLE same) AND storage = %(storage)s RETURNING file_id, storage
        ) {_COUNT}
        """,
        transformation=transformation_id,
        id=file.id,
        registered_in=file.registered_in,
        storage=copy.storage,
        stamp=copy.stamp,
        checksum=checksum,
        executable=executable,
    )
    return arrived.rowcount == 1


def on_record(db: Session, file_id: int) -> list[Location]:
    """All its replicas, also those that are coming, going or outdated."""
    return db.rows_as(
        Location,
        """
        SELECT storage, coalesce(path, lfn), r.stamp, copied
        FROM replicas r JOIN files f ON f.id = file_id WHERE file_id = %(id)s ORDER BY storage
        """,
        id=file_id,
    )


def mark_going(
    db: Session, file_ids: Iterable[int], storages: list[str] | None = None
) -> list[Location]:
    """Mark these files' replicas, or those on some storages, unavailable. Return where the bytes are."""
    return db.rows_as(
        Location,
        f"""
        WITH locked AS (SELECT id, lfn FROM files WHERE id = ANY(%(ids)s) ORDER BY id FOR UPDATE)
        UPDATE replicas SET available = false FROM locked WHERE file_id = locked.id AND {_CHOSEN}
        RETURNING storage, coalesce(path, lfn) AS path
        """,
        ids=id_array(file_ids),
        storages=storages,
    )


def record_removed(
    db: Session,
    file_ids: Iterable[int],
    storages: list[str] | None = None,
    *,
    counted_for: int | None = None,
) -> None:
    db.execute(
        f"""
        WITH changed AS (
            DELETE FROM replicas WHERE file_id = ANY(%(ids)s) AND {_CHOSEN} RETURNING file_id, storage
        ) {_COUNT};
        UPDATE files SET removed_at = now() WHERE id = ANY(%(ids)s) AND removed_at IS NULL
            AND NOT EXISTS (SELECT FROM replicas WHERE file_id = files.id {PER_ROW})
        """,
        ids=id_array(file_ids),
        storages=storages,
        transformation=counted_for,
    )


def gone_on_record(db: Session, lfn: str, storage: str | None) -> bool:
    """Whether the absence of one replica, or with None of them all, is on record."""
    on_record = db.value(
        """
        SELECT CASE WHEN %(storage)s::text IS NULL THEN removed_at IS NOT NULL OR count(file_id) > 0
               ELSE count(*) FILTER (WHERE storage = %(storage)s AND available) = 0 END
        FROM files f LEFT JOIN replicas ON file_id = f.id WHERE f.lfn = %(lfn)s GROUP BY f.id
        """,
        lfn=lfn,
        storage=storage,
    )
    # An output has no row once its workgraph is cleaned. Nor has a sandbox file, ever.
    cleaned = lfn.startswith(WORKGRAPHS_DIRECTORY) and f"/{SANDBOX}/" not in lfn
    return cleaned if on_record is None else bool(on_record)


class Transferred(NamedTuple):
    transformation_id: int
    storage: str
    files: int
    bytes: int


def transfer_counts(db: Session, transformation_ids: Iterable[int]) -> list[Transferred]:
    return db.rows_as(
        Transferred,
        f"""
        SELECT {columns_of(Transferred)} FROM transfer_counters
        WHERE transformation_id = ANY(%(ids)s) ORDER BY storage
        """,
        ids=id_array(transformation_ids),
    )
