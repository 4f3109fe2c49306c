"""Paged lists of a workgraph's log, inputs, parcels and actions."""

from collections.abc import Iterator

from tsworkers.db import actions, catalogue, inputs, log, parcels, streams, workgraphs
from tsworkers.db.parcels import ParcelRow
from tsworkers.db.session import Session
from tsworkers.engine.work import Work
from tsworkers.model import limits
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import NotFound, suggest
from tsworkers.model.jobs import SANDBOX, job_directory
from tsworkers.model.reports import ActionReport, InputReport, LogEntry, ParcelDetail, ParcelReport
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import ParcelStatus
from tsworkers.operations import legality
from tsworkers.operations.parcel_commands import find_parcel
from tsworkers.operations.references import find_transformation, find_workgraph, pick_transformation


def log_entries(db: Session, reference: str, after: int, limit: int) -> list[LogEntry]:
    return log.read(db, find_workgraph(db, reference).key, after, limit)


def action_lists(db: Session, reference: str) -> list[ActionReport]:
    workgraph = find_workgraph(db, reference)
    return [
        ActionReport(
            **row._asdict(),
            member=row.transformation,
            commands=legality.possible_for_action(workgraph, row),
            signer=legality.signer(row),
        )
        for row in actions.of_workgraph(db, workgraph.key)
    ]


def selected_inputs(
    db: Session, reference: str, name: str, selection: Selection, after: int, limit: int
) -> list[InputReport]:
    transformation = find_transformation(db, reference, name)
    with db.snapshot():
        rows = inputs.select(db, transformation.id, selection, after, limit)
    return [InputReport.model_validate(row._asdict()) for row in rows]


def parcel_page(
    db: Session,
    reference: str,
    name: str | None,
    status: ParcelStatus | None,
    after: int,
    limit: int,
) -> list[ParcelReport]:
    key = find_workgraph(db, reference).key
    with db.snapshot():
        transformations = workgraphs.transformations(db, key)
        found = [
            (transformation, row)
            for transformation in (
                [pick_transformation(transformations, name)] if name else transformations
            )
            for wanted in filter(transformation.parcels.count, [status] if status else ParcelStatus)
            for row in parcels.in_status(db, transformation.id, wanted, limit, after)
        ]
    found.sort(key=lambda pair: pair[1].id)
    return [_described(transformation, row) for transformation, row in found[:limit]]


def parcel_detail(work: Work, parcel_id: int) -> ParcelDetail:
    transformation, parcel = find_parcel(work.db, parcel_id)
    rows = inputs.by_id(work.db, parcel.input_ids[: limits.PAGE_ROWS])
    ran, directory = _job_of(work.db, transformation, parcel)
    if parcel.reuses_id:
        outputs = streams.reused_by(work.db, transformation.id, parcel.id)
    else:
        done = directory and parcel.status == ParcelStatus.DONE
        outputs = catalogue.under(work.db, directory) if done else []
    stored = directory and not (
        transformation.workgraph.simulated or transformation.definition.transfer
    )
    return ParcelDetail(
        **dict(_described(transformation, parcel)),
        inputs=[
            InputReport.model_validate(rows[id_]._asdict())
            for id_ in parcel.input_ids
            if id_ in rows
        ],
        outputs=outputs,
        kept=[path.removeprefix(f"{SANDBOX}/") for path in ran.kept or ()],
        kept_outputs={f["path"].removeprefix(f"{SANDBOX}/"): f for f in ran.kept_outputs or ()},
        url=work.runtime.storage[ran.storage].url(directory) if stored else None,
    )


def kept_content(work: Work, parcel_id: int, name: str) -> Iterator[bytes]:
    """A parcel's log, or one of its sandbox files."""
    ran, directory = _job_of(work.db, *find_parcel(work.db, parcel_id))
    path = f"{directory}/{SANDBOX}/{name}"
    if (
        f"{SANDBOX}/{name}" not in (ran.kept or ())
        or work.runtime.storage[ran.storage].size(path) is None
    ):
        names = [kept.removeprefix(f"{SANDBOX}/") for kept in ran.kept or ()]
        raise NotFound(f"Parcel {parcel_id} has no file '{name}'. {suggest(name, names)}")
    return work.runtime.storage[ran.storage].read(path)


def _job_of(
    db: Session, transformation: Transformation, parcel: ParcelRow
) -> tuple[ParcelRow, str]:
    """Return the parcel whose job did the work, and that job's directory if it was submitted."""
    # The parcel that was taken over has no row once its workgraph is archived.
    if parcel.reuses_id and parcels.by_id(db, [parcel.reuses_id]):
        transformation, parcel = find_parcel(db, parcel.reuses_id)
    ran = find_parcel(db, parcel.recovers_id)[1] if parcel.recovers_id else parcel
    return ran, job_directory(transformation.directory, ran.id, ran.token) if ran.token else ""


def _described(transformation: Transformation, row: ParcelRow) -> ParcelReport:
    return ParcelReport.model_validate(
        row._asdict()
        | {
            "member": transformation.name,
            "input_count": len(row.input_ids),
            "commands": legality.possible_for_parcel(transformation.workgraph, row.status),
        }
    )
