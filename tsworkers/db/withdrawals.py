"""Files that have been marked as bad, and what descends from them."""

from collections.abc import Collection, Iterable, Sequence

from tsworkers.db import searches
from tsworkers.db.lines import OWNED_STREAMS
from tsworkers.db.planner import PER_ROW, unindexed
from tsworkers.db.session import Session, as_json, id_array
from tsworkers.model.queries import Conditions

# The rows of `files` that are withdrawn, with who did it and why.
FILES = f"""(
    SELECT f.*, x.reason, x.author FROM withdrawals x,
        LATERAL (SELECT * FROM files WHERE id = x.file_id {PER_ROW}) f WHERE withdrawn)"""


def exist(db: Session) -> bool:
    return bool(db.value("SELECT true FROM withdrawals WHERE withdrawn LIMIT 1"))


def among(db: Session, lfns: Iterable[str | None]) -> dict[str | None, str]:
    """Those of these files that are withdrawn, each with who did it and why."""
    if not exist(db):
        return {}
    rows = db.rows(
        f"""
        SELECT asked, concat_ws(': ', 'withdrawn by ' || author, reason)
        FROM json_array_elements_text(%(lfns)s) asked,
            LATERAL (SELECT id FROM files WHERE lfn = asked COLLATE "C" {PER_ROW}) f,
            LATERAL (SELECT * FROM withdrawals WHERE file_id = f.id AND withdrawn {PER_ROW}) x
        """,
        lfns=as_json(list(filter(None, lfns))),
    )
    return dict(rows)


def matching(db: Session, conditions: Conditions) -> list[int]:
    """The ids of the files that have this metadata, or that were fed with it, as from a sheet."""
    matches, values = searches.matching(conditions, outputs_too=False)
    fed = "transformation_id IN (SELECT id FROM transformations WHERE (definition ->> 'evaluates')::bool)"
    return db.column(
        f"""
        SELECT id FROM files f WHERE {matches}
        UNION SELECT f.id FROM (
            SELECT lfn, descriptor::jsonb AS metadata FROM inputs WHERE {fed}
            UNION ALL SELECT lfn, descriptor::jsonb FROM recorded_inputs WHERE {fed}
        ) given, LATERAL (SELECT id FROM files WHERE lfn = given.lfn COLLATE "C" {PER_ROW}) f
        WHERE {matches}
        """,
        **values,
    )


def withdraw(db: Session, file_ids: Collection[int], reason: str | None, author: str) -> int:
    """Returns how many were not withdrawn before."""
    return db.execute(
        """
        INSERT INTO withdrawals AS x (file_id, withdrawn, reason, author)
        SELECT id, true, %(reason)s, %(author)s FROM unnest(%(ids)s::bigint[]) id ORDER BY id
        ON CONFLICT (file_id) DO UPDATE SET (withdrawn, reason, author, at) =
            (true, excluded.reason, excluded.author, excluded.at) WHERE NOT x.withdrawn
        """,
        ids=id_array(file_ids),
        reason=reason,
        author=author,
    ).rowcount


def restore(db: Session, file_ids: Collection[int], reason: str | None, author: str) -> int:
    """Returns how many were withdrawn. Each is new to every query, which passed it over."""
    return db.execute(
        """
        WITH restored AS (
            UPDATE withdrawals SET (withdrawn, reason, author, at) =
                (false, %(reason)s, %(author)s, clock_timestamp())
            WHERE file_id = ANY(%(ids)s) AND withdrawn RETURNING file_id
        ) UPDATE files SET registered_in = pg_current_xact_id() WHERE id = ANY(ARRAY(TABLE restored))
        """,
        ids=id_array(file_ids),
        reason=reason,
        author=author,
    ).rowcount


def since_submission(db: Session, key: int) -> str | None:
    """One file of a workgraph that has been withdrawn or restored since it was submitted, if any."""
    own = f"(SELECT s.id FROM {OWNED_STREAMS} WHERE w.key = %(key)s)"
    found: str | None = db.value(
        f"""
        SELECT f.lfn || CASE WHEN withdrawn THEN ' was withdrawn' ELSE ' was restored' END
        FROM withdrawals x, LATERAL (SELECT * FROM files WHERE id = x.file_id {PER_ROW}) f
        WHERE at > (SELECT created_at FROM workgraphs WHERE key = %(key)s) AND (
            EXISTS (SELECT FROM pins WHERE lfn = f.lfn AND {unindexed("workgraph_key = %(key)s")} {PER_ROW})
            OR withdrawn AND (f.stream_id IN {own} OR EXISTS (
                SELECT FROM reused_files WHERE file_id = f.id AND stream_id IN {own} {PER_ROW})))
        LIMIT 1
        """,
        key=key,
    )
    return found


def tainted(db: Session, delivered: Sequence[int], spoilt: Sequence[int], limit: int) -> list[str]:
    """Files of the `delivered` streams that descend from a withdrawn file or a `spoilt` stream's."""
    return db.column(
        f"""
        WITH RECURSIVE below (id) AS (
            (SELECT file_id FROM withdrawals WHERE withdrawn
             UNION SELECT id FROM files WHERE stream_id = ANY(%(spoilt)s::int[])
             UNION SELECT file_id FROM reused_files WHERE stream_id = ANY(%(spoilt)s::int[]))
            UNION SELECT child.file_id FROM below,
                LATERAL (SELECT file_id FROM ancestry WHERE parent_id = below.id {PER_ROW}) child
        )
        SELECT lfn FROM below, LATERAL (SELECT * FROM files WHERE id = below.id {PER_ROW}) f
        WHERE removed_at IS NULL AND (f.stream_id = ANY(%(delivered)s::int[]) OR EXISTS (
            SELECT FROM reused_files WHERE file_id = f.id AND NOT delivered_before
              AND {unindexed("stream_id = ANY(%(delivered)s::int[])")} {PER_ROW}))
        LIMIT %(limit)s
        """,
        delivered=list(delivered),
        spoilt=list(spoilt),
        limit=limit,
    )
