"""Lines: a workgraph and its revisions. Which supersedes which is worked out at each read."""

from tsworkers.db.session import Session

UNFINISHED = "w.status NOT IN ('Completed', 'Archiving', 'Archived', 'Cancelling', 'Cancelled')"
# Whether the workgraph `w` still has files and records.
STANDING = "w.status NOT IN ('Cancelling', 'Cancelled') AND w.deletion IS NULL"

_SUPERSEDING = """
    FROM workgraphs later WHERE later.line = w.line AND later.key > w.key
      AND later.status NOT IN ('Cancelling', 'Cancelled') AND later.deletion IS NULL
      AND (later.revision ->> 'remaining')::bool IS NOT TRUE"""
SUPERSEDED_BY = f"(SELECT later.id {_SUPERSEDING} ORDER BY later.key DESC LIMIT 1)"
REPLACED = (
    f"EXISTS (SELECT {_SUPERSEDING} AND later.status IN ('Completed', 'Archiving', 'Archived'))"
)
WORKGRAPHS = (
    f"(SELECT w.*, {SUPERSEDED_BY} AS superseded_by, {REPLACED} AS replaced FROM workgraphs w)"
)

# Each stream, with its transformation `t` and its workgraph `w`.
OWNED_STREAMS = """streams s JOIN transformations t ON t.id = s.transformation_id
    JOIN workgraphs w ON w.key = t.workgraph_key"""
_PAST_STREAMS = f"(SELECT s.id FROM {OWNED_STREAMS} WHERE {REPLACED} OR NOT ({STANDING}))"


def superseded(file: str) -> str:
    """SQL for whether a row of `files` is an output that only replaced or deleted workgraphs have."""
    return f"""({file}.stream_id IN {_PAST_STREAMS} AND NOT EXISTS (
        SELECT FROM reused_files r WHERE r.file_id = {file}.id AND NOT r.delivered_before
          AND r.stream_id NOT IN {_PAST_STREAMS} OFFSET 0)) IS TRUE"""


def superseded_among(db: Session, file_ids: list[int]) -> set[int]:
    sql = f"SELECT id FROM files f WHERE id = ANY(%(ids)s::bigint[]) AND {superseded('f')}"
    return set(db.column(sql, ids=file_ids))


def followers(db: Session, line: int) -> list[tuple[int, str | None]]:
    """The keys of the unfinished workgraphs that follow one of a line's by an `Edge`.

    Each comes with the id of a superseded workgraph that it follows, of any line, if there is one.
    """
    followed = (
        f"FROM borrowed_streams b, {OWNED_STREAMS} WHERE s.id = b.stream_id AND b.path LIKE '%%:%%'"
    )
    return db.rows(
        f"""
        SELECT b.workgraph_key, min(w.id::text) FILTER (WHERE {SUPERSEDED_BY} IS NOT NULL) {followed}
          AND b.workgraph_key IN (SELECT key FROM workgraphs w WHERE {UNFINISHED})
        GROUP BY 1 HAVING bool_or(w.line = %(line)s)
        """,
        line=line,
    )


def with_superseded_files(db: Session, line: int) -> list[tuple[int, str]]:
    """The keys of the unfinished workgraphs of other lines that took a superseded file of this one.

    Each comes with the LFN of one such file.
    """
    return db.rows(
        f"""
        WITH others AS MATERIALIZED (SELECT key FROM workgraphs w WHERE {UNFINISHED} AND line <> %(line)s)
        SELECT p.workgraph_key, min(f.lfn) FROM (
            SELECT f.* FROM {OWNED_STREAMS}, LATERAL (SELECT * FROM files WHERE stream_id = s.id OFFSET 0) f
            WHERE w.line = %(line)s AND {REPLACED} AND EXISTS (TABLE others)
        ) f, LATERAL (SELECT workgraph_key FROM pins WHERE lfn = f.lfn OFFSET 0) p
        WHERE p.workgraph_key IN (TABLE others) AND {superseded("f")} GROUP BY 1
        """,
        line=line,
    )
