"""Changing where a file's bytes are. An unavailable replica is one that is coming or going."""

from collections.abc import Iterable, Sequence

from tsworkers.db.session import Record, Session, id_array

_CHOSEN = "(%(storages)s::text[] IS NULL OR storage = ANY(%(storages)s))"
_COUNT = """
    INSERT INTO transfer_counters AS c (transformation_id, storage, files, bytes)
    SELECT %(member)s, storage, count(*), sum(size) FROM changed JOIN files f ON f.id = file_id
    WHERE %(member)s::int IS NOT NULL GROUP BY storage ORDER BY storage
    ON CONFLICT (transformation_id, storage)
    DO UPDATE SET files = c.files + excluded.files, bytes = c.bytes + excluded.bytes"""


def expect(db: Session, file_id: int, storage: str, path: str) -> None:
    db.execute(
        """
        INSERT INTO replicas (file_id, storage, path, available)
        VALUES (%(id)s, %(storage)s, %(path)s, false)
        ON CONFLICT (file_id, storage) DO UPDATE SET path = excluded.path, available = false
        """,
        id=file_id,
        storage=storage,
        path=path,
    )


def record_arrived(db: Session, member_id: int, file_id: int, storage: str, checksum: str) -> None:
    db.execute(
        f"""
        UPDATE files SET checksum = %(checksum)s WHERE id = %(id)s AND checksum IS NULL;
        WITH changed AS (
            UPDATE replicas SET available = true
            WHERE file_id = %(id)s AND storage = %(storage)s RETURNING file_id, storage
        ) {_COUNT}
        """,
        member=member_id,
        id=file_id,
        storage=storage,
        checksum=checksum,
    )


def mark_going(
    db: Session, file_ids: Iterable[int], storages: list[str] | None = None
) -> Sequence[Record]:
    """Withdraw these files' replicas, or those on some storages, and return where the bytes are."""
    return db.rows(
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
            AND NOT EXISTS (SELECT FROM replicas WHERE file_id = files.id OFFSET 0)
        """,
        ids=id_array(file_ids),
        storages=storages,
        member=counted_for,
    )


def withdrawn(db: Session, file_id: int, storage: str | None) -> bool:
    """Whether the absence of one replica, or with None of them all, is on record."""
    on_record = db.value(
        """
        SELECT CASE WHEN %(storage)s::text IS NULL THEN removed_at IS NOT NULL OR count(file_id) > 0
               ELSE count(*) FILTER (WHERE storage = %(storage)s AND available) = 0 END
        FROM files f LEFT JOIN replicas ON file_id = f.id WHERE f.id = %(id)s GROUP BY f.id
        """,
        id=file_id,
        storage=storage,
    )
    # None if the file's own row has been cleaned away.
    return on_record is not False


def transfer_counts(db: Session, member_ids: Iterable[int]) -> Sequence[Record]:
    return db.rows(
        "SELECT * FROM transfer_counters WHERE transformation_id = ANY(%(ids)s) ORDER BY storage",
        ids=id_array(member_ids),
    )
