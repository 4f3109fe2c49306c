"""A transformation's feeder: its bookmark, its switch, and the epoch that fences both."""

from collections.abc import Iterable

from tsworkers.db.session import Session, as_json, id_array
from tsworkers.model.identity import Json
from tsworkers.model.statuses import Stopper


def advance_if_epoch(db: Session, transformation_id: int, epoch: int, state: Json) -> bool:
    """Write the bookmark, unless the feeder was changed from outside since `epoch` was read."""
    advanced = db.execute(
        """
        UPDATE transformations SET feeder_state = %(state)s
        WHERE id = %(id)s AND feeder_epoch = %(epoch)s
        """,
        id=transformation_id,
        epoch=epoch,
        state=as_json(state),
    )
    return advanced.rowcount == 1


def switch(db: Session, transformation_id: int, stopped_by: Stopper | None) -> None:
    db.execute(
        """
        UPDATE transformations SET feeder_stopped_by = %(by)s, feeder_epoch = feeder_epoch + 1
        WHERE id = %(id)s
        """,
        id=transformation_id,
        by=stopped_by,
    )


def revive(
    db: Session, transformation_ids: Iterable[int], stoppers: Iterable[Stopper]
) -> list[int]:
    """Fence these feeders, turn on those that one of `stoppers` turned off, and return those."""
    rows = db.rows(
        """
        WITH locked AS (
            SELECT id, (feeder_stopped_by = ANY(%(stoppers)s::stopper[])) IS TRUE AS revived
            FROM transformations WHERE id = ANY(%(ids)s) ORDER BY id FOR NO KEY UPDATE
        )
        UPDATE transformations t SET
            feeder_epoch = feeder_epoch + 1,
            feeder_stopped_by = CASE WHEN NOT revived THEN feeder_stopped_by END
        FROM locked WHERE t.id = locked.id RETURNING t.id, revived
        """,
        ids=id_array(transformation_ids),
        stoppers=[stopper.value for stopper in stoppers],
    )
    return [id_ for id_, revived in rows if revived]
