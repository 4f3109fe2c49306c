"""Status: counts by state, read from the counters."""

from collections.abc import Sequence

from tsworkers.db import log, replicas, workgraphs
from tsworkers.db.session import Record, Session
from tsworkers.model.entities import Member, Overview
from tsworkers.model.reports import (
    FeederReport,
    TransformationReport,
    WorkgraphReport,
    WorkgraphSummary,
)
from tsworkers.model.statuses import InputStatus, ParcelStatus
from tsworkers.operations.references import find_workgraph
from tsworkers.operations.situation import Situation


def overview(db: Session, before: str | None, limit: int) -> list[WorkgraphSummary]:
    """Newest first."""
    return [WorkgraphSummary.model_validate(dict(w)) for w in workgraphs.newest(db, before, limit)]


def status(db: Session, reference: str, *, destructive: bool = False) -> WorkgraphReport:
    key = find_workgraph(db, reference, destructive=destructive).key
    with db.snapshot():
        situation = Situation.read(db, key)
        history = log.statuses_reached(db, key)
        movers = [member.id for member in situation.members if member.definition.transfer]
        moved = replicas.transfer_counts(db, movers) if movers else []
    return WorkgraphReport.model_validate(
        dict(situation.workgraph)
        | {
            "needs_person": situation.needs_person,
            "history": history,
            "outputs": list(situation.workgraph.definition.outputs),
            "errors": situation.errors(None),
            "transformations": [_member(situation, member, moved) for member in situation.members],
        }
    )


def _member(situation: Situation, member: Member, moved: Sequence[Record]) -> TransformationReport:
    feeder, definition = member.feeder, member.definition
    return TransformationReport.model_validate(
        dict(member)
        | {
            "inputs": _counts(member.inputs, InputStatus),
            "parcels": _counts(member.parcels, ParcelStatus),
            "held": member.held,
            "kind": "data" if definition.transfer else "compute",
            "operation": definition.transfer and definition.transfer.operation,
            "storages": {
                row.storage: row._asdict() for row in moved if row.transformation_id == member.id
            },
            "backend": member.backends[0],
            "delayed": sum(situation.delays(member)),
            "producers": [m.name for m in situation.members if m.id in member.producers],
            "feeder": FeederReport(
                input=definition.workgraph_input,
                enabled=feeder.enabled,
                **feeder.model_dump(exclude={"epoch"}),
            ),
            "packer": definition.packer,
            "errors": situation.errors(member),
        }
    )


def _counts(overview: Overview, statuses: type[InputStatus | ParcelStatus]) -> dict[str, int]:
    return {status: count for status in statuses if (count := overview.count(status))}
