"""Planning a step that reduces. Its records show each finished tree as one job over a whole group."""

from tsworkers.db import withdrawals
from tsworkers.db.planner import PER_ROW
from tsworkers.db.planning.tables import Step
from tsworkers.db.session import Session
from tsworkers.model.definition import PARTIALS
from tsworkers.model.revisions import Reason


def ban_withdrawn(db: Session) -> None:
    """A tree is stale if one of its partial results is withdrawn."""
    partial = f"stream_id IN (SELECT id FROM streams WHERE name = '{PARTIALS}')"
    db.execute(
        f"""
        WITH RECURSIVE above AS (
            SELECT id, stream_id, parcel_id FROM {withdrawals.FILES} files WHERE {partial}
            UNION SELECT made.* FROM (SELECT id FROM above WHERE {partial}) read,
                LATERAL (SELECT file_id FROM ancestry WHERE parent_id = read.id {PER_ROW}) child,
                LATERAL (SELECT id, stream_id, parcel_id FROM files WHERE id = file_id {PER_ROW}) made
        )
        INSERT INTO plan_bans SELECT DISTINCT parcel_id, {Reason.WITHDRAWN:d} FROM above
        ON CONFLICT DO NOTHING
        """
    )


def refuse_growing(db: Session) -> None:
    """Make the trees that are being judged stale. No one parcel would show that it ended the same."""
    db.execute(
        f"UPDATE plan_judged SET reason = {Reason.GROWING:d} WHERE reason IS NULL AND NOT spent"
    )


def group_sizes(db: Session, step: Step) -> list[int]:
    """How many inputs each of its trees that must run has."""
    return db.column(f"SELECT count(*) FROM {step.table('pool')} GROUP BY grp")
