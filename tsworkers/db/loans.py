"""What one workgraph needs of another's files and rows."""

from collections.abc import Sequence

from tsworkers.db.session import Record, Session, as_json
from tsworkers.model.identity import file_key

_LIVE = "w.status NOT IN ('Completed', 'Archiving', 'Archived', 'Cancelling', 'Cancelled')"
# The workgraphs that need the file `f`: as an input, or through a stream that they borrowed.
_NEEDING = f"""
    SELECT w.id FROM borrowed_streams b JOIN workgraphs w ON w.key = b.workgraph_key
    WHERE b.stream_id = f.stream_id AND w.key <> own.workgraph_key
      AND ({_LIVE} OR b.delivered AND w.status NOT IN ('Cancelling', 'Cancelled'))
    UNION ALL
    SELECT w.id FROM inputs i
    JOIN transformations t ON t.id = i.transformation_id JOIN workgraphs w ON w.key = t.workgraph_key
    WHERE i.file_key = asked.key AND i.lfn = asked.lfn AND w.key <> own.workgraph_key AND {_LIVE}"""


def borrow(db: Session, workgraph_key: int, path: str, stream_id: int, *, delivered: bool) -> None:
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


def needed_elsewhere(db: Session, member_id: int, lfns: Sequence[str]) -> dict[str, str]:
    """Those of these files that another workgraph needs, each with one such workgraph's id."""
    rows: Sequence[Record] = db.rows(
        f"""
        SELECT asked.lfn, needing.id::text
        FROM json_to_recordset(%(asked)s) asked (lfn text, key bigint)
        JOIN transformations own ON own.id = %(member)s,
        LATERAL (SELECT stream_id FROM files WHERE lfn = asked.lfn COLLATE "C" LIMIT 1) f,
        LATERAL ({_NEEDING} LIMIT 1) needing
        """,
        member=member_id,
        asked=as_json([{"lfn": lfn, "key": file_key(lfn)} for lfn in lfns]),
    )
    return {row.lfn: row.id for row in rows}


def live_successor(db: Session, member_id: int) -> str | None:
    """A live workgraph that feeds only what this member left, and so reads its input rows."""
    found: str | None = db.value(
        f"""
        SELECT w.id::text FROM workgraphs w JOIN transformations t ON t.workgraph_key = w.key
        WHERE {_LIVE} AND (t.definition ->> 'remainder_of')::int = %(member)s LIMIT 1
        """,
        member=member_id,
    )
    return found
