"""What one workgraph has, or needs, of another's files."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tsworkers.db.lines import OWNED_STREAMS, STANDING, UNFINISHED
from tsworkers.db.planner import PER_ROW
from tsworkers.db.session import Session, as_json, id_array

_OWN = """(SELECT w.* FROM transformations t JOIN workgraphs w ON w.key = t.workgraph_key
    WHERE t.id = %(transformation)s) own"""
# Whether the workgraph `w` is one that the remover, `own`, supersedes.
_SUPERSEDED = """(w.line = own.line AND w.key < own.key AND own.status NOT IN ('Cancelling', 'Cancelled')
    AND own.deletion IS NULL AND (own.revision ->> 'remaining')::bool IS NOT TRUE)"""
_OTHER = f"w.key <> own.key AND NOT {_SUPERSEDED}"

# The workgraphs that need the file `f`: through a stream that they read, by name, or in a Directory.
_NEEDING = f"""
    SELECT w.id FROM borrowed_streams b JOIN workgraphs w ON w.key = b.workgraph_key
    WHERE b.stream_id = ANY(f.streams) AND {_OTHER} AND ({UNFINISHED} OR b.delivered AND {STANDING})
    UNION ALL
    SELECT w.id FROM pins p JOIN workgraphs w ON w.key = p.workgraph_key
    WHERE p.lfn = ANY(asked.names) AND {_OTHER} AND {UNFINISHED}
    UNION ALL
    SELECT id FROM folders w, unnest(asked.names) name WHERE {_OTHER} AND starts_with(name, w.lfn)"""


def record_borrowed(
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
            SELECT w.id, w.key, w.line, lfn FROM pins JOIN workgraphs w ON w.key = workgraph_key
            WHERE location IS NOT NULL AND {UNFINISHED})
        SELECT asked.lfn, needing.id::text
        FROM json_to_recordset(%(asked)s) asked (lfn text, names text[] COLLATE "C"), {_OWN},
        LATERAL (
            SELECT stream_id || ARRAY(SELECT stream_id FROM reused_files WHERE file_id = files.id) AS streams
            FROM files WHERE lfn = asked.lfn COLLATE "C" LIMIT 1) f,
        LATERAL ({_NEEDING} LIMIT 1) needing
        """,
        transformation=transformation_id,
        asked=as_json([{"lfn": lfn, "names": names} for lfn, names in files.items()]),
    )
    return dict(rows)


class Holder(NamedTuple):
    """Another workgraph that has an output file: it made it, took it over, or plans to."""

    file_id: int
    workgraph_id: str
    delivers: bool
    unfinished: bool
    # Whether the workgraph that asks supersedes it.
    superseded: bool

    @property
    def needs_it(self) -> bool:
        return self.unfinished and not self.superseded


def holders(db: Session, transformation_id: int, file_ids: Iterable[int]) -> list[Holder]:
    """An archived workgraph has only what it delivers, and a cancelled or deleted one has nothing."""
    return db.rows_as(
        Holder,
        f"""
        WITH streams_held AS MATERIALIZED (
            SELECT s.id, t.id AS transformation_id, s.name, w.id::text AS workgraph_id,
                {UNFINISHED} AS unfinished, {_SUPERSEDED} AS superseded,
                w.status IN ('Archiving', 'Archived') AS archived,
                jsonb_path_query_array(w.definition::jsonb, '$.outputs.*[*]') ? (t.name || '/' || s.name)
                    AS delivers
            FROM {OWNED_STREAMS}, {_OWN} WHERE w.key <> own.key AND {STANDING}
              AND (w.revision IS NOT NULL OR own.revision IS NOT NULL)
        ), asked AS MATERIALIZED (
            SELECT f.* FROM unnest(%(ids)s::bigint[]) file_id,
                LATERAL (SELECT id, stream_id, parcel_id FROM files WHERE id = file_id {PER_ROW}) f
            WHERE EXISTS (TABLE streams_held)
        ), entries AS (
            SELECT id, stream_id, false AS delivered_before FROM asked
            UNION ALL SELECT id, r.* FROM asked, LATERAL (
                SELECT stream_id, delivered_before FROM reused_files WHERE file_id = asked.id {PER_ROW}) r
            UNION ALL SELECT asked.id, s.id, false FROM asked, LATERAL (
                SELECT transformation_id FROM planned_parcels WHERE reuses_id = asked.parcel_id {PER_ROW}) p
                JOIN streams s USING (transformation_id)
        )
        SELECT e.id, workgraph_id, delivers AND NOT delivered_before, unfinished, superseded
        FROM entries e JOIN streams_held h ON h.id = e.stream_id
        WHERE CASE WHEN delivered_before THEN unfinished ELSE delivers OR NOT archived END
        """,
        transformation=transformation_id,
        ids=id_array(file_ids),
    )


def kept_by(db: Session, file_ids: Iterable[int]) -> dict[int, str]:
    """Those of these files that `--keep` let stand, each with the first workgraph in which it did."""
    rows = db.rows(
        f"""
        SELECT DISTINCT ON (file_id) file_id, w.id::text FROM reused_files r, {OWNED_STREAMS}
        WHERE file_id = ANY(%(ids)s) AND kept AND s.id = r.stream_id ORDER BY file_id, w.key
        """,
        ids=id_array(file_ids),
    )
    return dict(rows)
