"""Cancelling a parcel, or forcing one that is stuck to Failed."""

from collections.abc import Iterator
from contextlib import contextmanager

from tsworkers.db import parcels, workgraphs
from tsworkers.db.parcels import ParcelRow
from tsworkers.db.session import Session
from tsworkers.engine.changes import endings
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import NotFound
from tsworkers.model.reports import Changed
from tsworkers.model.statuses import Failure, ParcelStatus
from tsworkers.operations.legality import require_of_parcel
from tsworkers.operations.references import commanding


def find_parcel(db: Session, parcel_id: int) -> tuple[Transformation, ParcelRow]:
    if (parcel := parcels.by_id(db, [parcel_id]).get(parcel_id)) is None:
        raise NotFound(f"There is no parcel {parcel_id}. `tsworkers parcels list W` lists them.")
    return workgraphs.transformation(db, parcel.transformation_id), parcel


def cancel(work: Work, parcel_id: int) -> Changed:
    with _parcel_command(work, parcel_id, "cancel") as (batch, transformation, parcel):
        endings.request_cancellation(batch, transformation, [parcel])
    return Changed(message=f"Parcel {parcel_id} is being cancelled.")


def fail(work: Work, parcel_id: int) -> Changed:
    with _parcel_command(work, parcel_id, "fail") as (batch, _, parcel):
        failed = endings.Failed(parcel, Failure.JOB, "an operator forced its parcel to Failed")
        endings.fail(batch, ParcelStatus.COMPLETING, [failed])
    return Changed(message=f"Parcel {parcel_id} is Failed; the failure hook decides on its inputs.")


@contextmanager
def _parcel_command(
    work: Work, parcel_id: int, command: str
) -> Iterator[tuple[Batch, Transformation, ParcelRow]]:
    key = find_parcel(work.db, parcel_id)[0].workgraph.key
    with commanding(work, key) as (batch, _):
        transformation, parcel = find_parcel(batch.db, parcel_id)
        require_of_parcel(transformation.workgraph, parcel_id, parcel.status, command)
        yield batch, transformation, parcel
        batch.log(f"parcels {command} {parcel_id}", transformation.id)
        batch.wake_transformation(transformation)
