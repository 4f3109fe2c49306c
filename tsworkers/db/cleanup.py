"""Deleting a finished transformation's bulk rows, a batch at a time."""

from enum import Enum, auto

from tsworkers.db.planner import NO_TABLE_SCANS, PER_ROW
from tsworkers.db.session import Session

_STREAMS = (
    "stream_id = ANY(ARRAY(SELECT id FROM streams WHERE transformation_id = %(transformation)s))"
)
_OWN = "transformation_id = %(transformation)s"


class Rows(Enum):
    """The kinds of rows that a transformation leaves."""

    # What it needed while it ran.
    WORKING = auto()
    # What a revision needs in order to take over its jobs.
    RECORDS = auto()
    # The catalogue's entries for its outputs.
    FILES = auto()


_TABLES = {
    Rows.WORKING: {
        "inputs": _OWN,
        "parcels": _OWN,
        "partners": _OWN,
        "releases": _OWN,
        "carried_inputs": _OWN,
        "shared_inputs": _STREAMS,
    },
    Rows.RECORDS: {
        "recorded_inputs": _OWN,
        "recorded_parcels": _OWN,
        # The workgraph's, which its last transformation takes with it.
        "pins": """workgraph_key = (
            SELECT workgraph_key FROM transformations t WHERE id = %(transformation)s AND NOT EXISTS (
                SELECT FROM transformations WHERE workgraph_key = t.workgraph_key AND id > t.id))""",
    },
    Rows.FILES: {
        "reused_files": _STREAMS,
        # A file stays on record if it still has a replica, as after a forced action, or if it is shared.
        "files": f"""{_STREAMS} AND NOT EXISTS (SELECT FROM replicas WHERE file_id = files.id)
            AND NOT EXISTS (SELECT FROM reused_files WHERE file_id = files.id {PER_ROW})
            AND NOT EXISTS (SELECT FROM planned_parcels WHERE reuses_id = files.parcel_id {PER_ROW})""",
    },
}


def delete_some(db: Session, transformation_id: int, limit: int, *kinds: Rows) -> int:
    """Returns how many rows went: 0 once none is left."""
    for table, mine in (pair for kind in kinds for pair in _TABLES[kind].items()):
        # A sequential scan would pass over every row deleted so far, and other transformations' too.
        some = f"SELECT ctid FROM {table} WHERE {mine} LIMIT %(limit)s"
        delete = f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({some}))"
        if table == "files":
            delete = f"""
                WITH gone AS ({delete} RETURNING id),
                     unlinked AS (DELETE FROM ancestry WHERE file_id = ANY(ARRAY(SELECT id FROM gone)))
                SELECT FROM gone"""
        deleted = db.execute(
            f"{NO_TABLE_SCANS} {delete}",
            transformation=transformation_id,
            limit=limit,
        )
        if deleted.rowcount:
            return deleted.rowcount
    return 0
