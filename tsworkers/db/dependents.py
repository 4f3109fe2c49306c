"""What one workgraph needs of another's files and rows."""

from collections.abc import Mapping

from tsworkers.db.session import Session, as_json

_LIVE = "w.status NOT IN ('Completed', 'Archiving', 'Archived', 'Cancelling', 'Cancelled')"
# The workgraphs that need the file `f`: through a stream that they read, by name, or in a Directory.
_NEEDING = f"""
    SELECT w.id FROM borrowed_streams b JOIN workgraphs w ON w.key = b.workgraph_key
    WHERE b.stream_id = f.stream_id AND w.key <> own.workgraph_key
      AND ({_LIVE} OR b.delivered AND w.status NOT IN ('Cancelling', 'Cancelled'))
    UNION ALL
    SELECT w.id FROM pins p JOIN workgraphs w ON w.key = p.workgraph_key
    WHERE p.lfn = ANY(asked.names) AND w.key <> own.workgraph_key AND {_LIVE}
    UNION ALL
    SELECT id FROM folders, unnest(asked.names) name
    WHERE folders.key <> own.workgraph_key AND starts_with(name, folders.lfn)"""


def record_reuse(
    db: Session, workgraph_key: int, path: str, stream_id: int, *, delivered: bool
) -> None:
    db.execute(
        """
        INSERT INTO borrowed_streams (workgraph_key, path, stream_id, delivered)
        VALUES (%(key)s, %(path)s, %(stream)s, %(delivered)s) ON CONFLICT DO NOTHING
        """,
        key=workgraph_key,
        path=path,
        stream=stream_id,
        delivered=delivered,
    )


def needed_elsewhere(
    db: Session, transformation_id: int, files: Mapping[str, list[str]]
) -> dict[str, str]:
    """Those of these files that another workgraph needs, each with one such workgraph's id.

    Each comes with all the names by which a workgraph could have it.
    """
    rows = db.rows(
        f"""
        WITH folders AS MATERIALIZED (
            SELECT w.id, w.key, lfn FROM pins JOIN workgraphs w ON w.key = workgraph_key
            WHERE location IS NOT NULL AND {_LIVE})
        SELECT asked.lfn, needing.id::text
        FROM json_to_recordset(%(asked)s) asked (lfn text, names text[] COLLATE "C")
        JOIN transformations own ON own.id = %(transformation)s,
        LATERAL (SELECT stream_id FROM files WHERE lfn = asked.lfn COLLATE "C" LIMIT 1) f,
        LATERAL ({_NEEDING} LIMIT 1) needing
        """,
        transformation=transformation_id,
        asked=as_json([{"lfn": lfn, "names": names} for lfn, names in files.items()]),
    )
    return dict(rows)


def live_successor(db: Session, transformation_id: int) -> str | None:
    """A live workgraph that feeds only what this transformation left, and so reads its input rows."""
    found: str | None = db.value(
        f"""
        SELECT w.id::text FROM workgraphs w JOIN transformations t ON t.workgraph_key = w.key
        WHERE {_LIVE} AND (t.definition ->> 'remainder_of')::int = %(transformation)s LIMIT 1
        """,
        transformation=transformation_id,
    )
    return found
