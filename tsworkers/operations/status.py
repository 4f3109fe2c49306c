"""Status: counts by state, read from the counters."""

from collections.abc import Sequence

from tsworkers.db import log, replicas, workgraphs
from tsworkers.db.replicas import Transferred
from tsworkers.db.session import Session
from tsworkers.model.entities import Overview, Transformation
from tsworkers.model.reports import (
    FeederReport,
    Progress,
    TransformationReport,
    WorkgraphReport,
    WorkgraphSummary,
)
from tsworkers.model.statuses import InputStatus, ParcelStatus
from tsworkers.operations import legality, withdrawing
from tsworkers.operations.references import find_workgraph
from tsworkers.operations.snapshot import Snapshot


def overview(db: Session, before: str | None, limit: int) -> list[WorkgraphSummary]:
    """List a page of workgraph summaries, newest first."""
    return [WorkgraphSummary.model_validate(dict(w)) for w in workgraphs.newest(db, before, limit)]


def status(db: Session, reference: str, *, destructive: bool = False) -> WorkgraphReport:
    key = find_workgraph(db, reference, destructive=destructive).key
    with db.snapshot():
        snapshot = Snapshot.read(db, key)
        tainted = withdrawing.tainted(db, snapshot.transformations)
        history = log.statuses_reached(db, key)
        movers = [
            transformation.id
            for transformation in snapshot.transformations
            if transformation.definition.transfer
        ]
        moved = replicas.transfer_counts(db, movers) if movers else []
    return WorkgraphReport.model_validate(
        dict(snapshot.workgraph)
        | {
            "needs_person": snapshot.needs_person,
            "commands": legality.offers(snapshot.transformations),
            "history": history,
            "tainted": tainted,
            "outputs": list(snapshot.workgraph.definition.outputs),
            "array_outputs": snapshot.workgraph.definition.array_outputs,
            "errors": snapshot.errors(None),
            "transformations": [
                _transformation(snapshot, transformation, moved)
                for transformation in snapshot.transformations
                if transformation.name not in snapshot.hidden
            ],
        }
    )


def _transformation(
    snapshot: Snapshot, transformation: Transformation, moved: Sequence[Transferred]
) -> TransformationReport:
    feeder, definition = transformation.feeder, transformation.definition
    return TransformationReport.model_validate(
        dict(transformation)
        | {
            "inputs": _counts(transformation.inputs, InputStatus),
            "parcels": _counts(transformation.parcels, ParcelStatus),
            "held": transformation.held,
            "needs_person": snapshot.waits_for_person(transformation),
            "commands": legality.possible_for(transformation),
            "progress": Progress.of({s: transformation.inputs.count(s) for s in InputStatus}),
            "kind": "data" if definition.transfer else "compute",
            "operation": definition.transfer and definition.transfer.operation,
            "storages": {
                row.storage: row._asdict()
                for row in moved
                if row.transformation_id == transformation.id
            },
            "backend": transformation.backends[0],
            "delayed": sum(snapshot.delays(transformation)),
            "producers": [
                other.name
                for other in snapshot.transformations
                if other.id in transformation.producers and other.name not in snapshot.hidden
            ],
            "feeder": FeederReport(
                input=definition.workgraph_input,
                enabled=feeder.enabled,
                **feeder.model_dump(exclude={"epoch"}),
            ),
            "packer": definition.packer,
            "errors": snapshot.errors(transformation),
        }
    )


def _counts(overview: Overview, statuses: type[InputStatus | ParcelStatus]) -> dict[str, int]:
    return {status: count for status in statuses if (count := overview.count(status))}
