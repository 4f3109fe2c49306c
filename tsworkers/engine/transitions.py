"""The one module that changes a status.

Every change is checked against its machine, guarded by the expected old status, and journalled or
logged in the same transaction.
"""

from collections.abc import Iterable, Sequence

from tsworkers.db import actions, moves
from tsworkers.db.moves import Values
from tsworkers.engine.work import Batch
from tsworkers.model import machines
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.identity import key_of
from tsworkers.model.statuses import (
    ActionList,
    InputStatus,
    ParcelStatus,
    Pauser,
    TransformationStatus,
    WorkgraphStatus,
)


def by_id(ids: Iterable[int], **values: object) -> list[Values]:
    """Build the rows for a move that sets the same values on every id."""
    return [{"id": id_, **values} for id_ in ids]


def add_inputs(
    batch: Batch, transformation: Transformation, new: InputStatus, rows: Sequence[Values]
) -> set[str]:
    """Insert inputs, and return the hashes of those that the transformation did not already have."""
    if not rows:
        return set()
    machines.INPUT.check(None, new)
    # Waiting transformations look inputs up by file.
    if transformation.waiters:
        rows = [{**row, "file_key": key_of(row["lfn"], row["descriptor"])} for row in rows]
    return set(moves.insert_rows(batch.db, "inputs", transformation.id, new, rows))


def add_parcels(
    batch: Batch, transformation: Transformation, new: ParcelStatus, rows: Sequence[Values]
) -> None:
    if rows:
        machines.PARCEL.check(None, new)
        moves.insert_rows(batch.db, "parcels", transformation.id, new, rows)


def move_inputs_if(
    batch: Batch, old: InputStatus, new: InputStatus, rows: Sequence[Values]
) -> set[int]:
    """Move the inputs that are still `old` to `new`, and return their ids."""
    if not rows:
        return set()
    machines.INPUT.check(old, new)
    return set(moves.move_rows_if(batch.db, "inputs", old, new, rows))


def settle_at_once(batch: Batch, new: InputStatus, rows: Sequence[Values]) -> set[int]:
    """Take the inputs that are still Unassigned through Assigned to `new`, as one write."""
    if not rows:
        return set()
    machines.INPUT.check(InputStatus.UNASSIGNED, InputStatus.ASSIGNED)
    machines.INPUT.check(InputStatus.ASSIGNED, new)
    return set(moves.move_rows_if(batch.db, "inputs", InputStatus.UNASSIGNED, new, rows))


def move_parcels_if(
    batch: Batch, old: ParcelStatus, new: ParcelStatus, rows: Sequence[Values]
) -> set[int]:
    """Move the parcels that are still `old` to `new`, and return their ids."""
    if not rows:
        return set()
    machines.PARCEL.check(old, new)
    return set(moves.move_rows_if(batch.db, "parcels", old, new, rows))


def log_creation(batch: Batch, transformation_ids: Iterable[int]) -> None:
    machines.WORKGRAPH.check(None, WorkgraphStatus.NEW)
    machines.TRANSFORMATION.check(None, TransformationStatus.NEW)
    for transformation_id in (None, *transformation_ids):
        batch.log("submitted", transformation_id, new_status=WorkgraphStatus.NEW)


def move_workgraph(batch: Batch, workgraph: Workgraph, new: WorkgraphStatus, why: str) -> None:
    """Change a workgraph's status. It must have been read under this batch's exclusive gate."""
    old = workgraph.status
    machines.WORKGRAPH.check(old, new)
    if not moves.move_workgraph_if(batch.db, workgraph.key, old, new):
        raise machines.IllegalTransition(f"workgraph {workgraph.id} is no longer {old}")
    # Coming back from the blocked state resumes the list: a forced result must stand.
    if (old, new) == (WorkgraphStatus.SCOUTING, WorkgraphStatus.APPROVING):
        actions.reset_list(batch.db, workgraph.key, None, ActionList.APPROVING)
    batch.log(why, old_status=old, new_status=new)


def move_transformation(
    batch: Batch,
    transformation: Transformation,
    new: TransformationStatus,
    why: str,
    paused_by: Pauser | None = None,
) -> None:
    """Change a transformation's status. It must have been read under this batch's exclusive gate."""
    old = transformation.status
    machines.TRANSFORMATION.check(old, new)
    if not moves.move_transformation_if(batch.db, transformation.id, old, new, paused_by):
        raise machines.IllegalTransition(
            f"transformation {transformation.reference} is no longer {old}"
        )
    for phase in machines.PHASES.values():
        if new is phase.running and old is not phase.blocked:
            actions.reset_list(batch.db, batch.key, transformation.id, phase.actions)
    batch.log(why, transformation.id, old_status=old, new_status=new)
