"""Deleting a finished transformation's bulk rows, a batch at a time."""

from tsworkers.db.planner import NO_TABLE_SCANS
from tsworkers.db.session import Session

_STREAMS = (
    "stream_id = ANY(ARRAY(SELECT id FROM streams WHERE transformation_id = %(transformation)s))"
)
_OWN = "transformation_id = %(transformation)s"
_ROWS = {
    "inputs": _OWN,
    "parcels": _OWN,
    "partners": _OWN,
    "releases": _OWN,
    "shared_inputs": _STREAMS,
    # The workgraph's, which its last transformation takes with it.
    "pins": """workgraph_key = (
        SELECT workgraph_key FROM transformations t WHERE id = %(transformation)s AND NOT EXISTS (
            SELECT FROM transformations WHERE workgraph_key = t.workgraph_key AND id > t.id))""",
}
# A file that still has a replica, as after a forced action, stays on record.
_FILES = f"{_STREAMS} AND NOT EXISTS (SELECT FROM replicas WHERE file_id = files.id)"


def delete_some(db: Session, transformation_id: int, limit: int, *, files_too: bool) -> int:
    """Returns how many rows went: 0 once none is left."""
    for table, mine in (_ROWS | {"files": _FILES} if files_too else _ROWS).items():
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
