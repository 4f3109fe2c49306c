"""Queries that only the dashboard uses."""

from collections.abc import Iterator, Mapping
from typing import Literal

from tsworkers.db import dashboard, log, streams, workgraphs
from tsworkers.db.session import Session
from tsworkers.db.streams import StreamRow
from tsworkers.model import machines
from tsworkers.model.dashboard import (
    Board,
    BoardEntry,
    Deliverable,
    Flow,
    Link,
    MachineReport,
    Picture,
)
from tsworkers.model.definition import shared_stream
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.machines import Status
from tsworkers.model.reports import Cause, LogEntry, Progress
from tsworkers.model.statuses import (
    LIVE_PARCELS,
    InputStatus,
    ParcelStatus,
    TransformationStatus,
    WorkgraphStatus,
)
from tsworkers.operations.legality import possible
from tsworkers.operations.references import find_transformation, find_workgraph
from tsworkers.operations.snapshot import Snapshot
from tsworkers.operations.why import CAUSES_SHOWN

PACE_SAMPLE = 200
FAILURE_SAMPLE = 1000
# Parcels end in batches, so a sample that spans less than this says little about the rate.
STEADY_SECONDS = 10
_MOVING = (InputStatus.UNASSIGNED, InputStatus.ASSIGNED, InputStatus.FAILED)


def board(db: Session, search: str, limit: int) -> Board:
    with db.snapshot():
        keys = dashboard.matching(db, search, limit + 1)
        entries = [_entry(Snapshot.read(db, key)) for key in keys]
    entries.sort(key=lambda entry: not entry.needs_person)
    return Board(entries=entries[:limit], more=len(entries) > limit)


def _entry(snapshot: Snapshot) -> BoardEntry:
    transformations = snapshot.transformations
    totals = {
        status: sum(transformation.inputs.count(status) for transformation in transformations)
        for status in InputStatus
    }
    return BoardEntry.model_validate(
        dict(snapshot.workgraph)
        | {
            "needs_person": snapshot.needs_person,
            "progress": Progress.of(totals),
            "steps": len(transformations),
            "inputs": {status: count for status, count in totals.items() if count},
        }
    )


def picture(db: Session, reference: str) -> Picture:
    key = find_workgraph(db, reference).key
    with db.snapshot():
        transformations, known = workgraphs.transformations(db, key), streams.of_workgraph(db, key)
        flows: dict[int, Flow] = {}
        for transformation in transformations:
            upstream = [flows[id_] for id_ in transformation.producers if id_ in flows]
            flows[transformation.id] = _flow(db, transformation, known, upstream)
    workgraph = transformations[0].workgraph
    return Picture(
        possible=possible(workgraph),
        flows={transformation.name: flows[transformation.id] for transformation in transformations},
        deliverables=[
            Deliverable(
                name=name,
                steps=[source.partition("/")[0] for source in sources],
                files=_count_delivered(db, workgraph, [known[s] for s in sources if s in known]),
            )
            for name, sources in workgraph.definition.outputs.items()
        ],
    )


def _count_delivered(db: Session, workgraph: Workgraph, rows: list[StreamRow]) -> int:
    left_out = workgraph.remaining and streams.count_delivered_before(db, [row.id for row in rows])
    return sum(row.last_number for row in rows) - left_out


def _flow(
    db: Session,
    transformation: Transformation,
    known: Mapping[str, StreamRow],
    upstream: list[Flow],
) -> Flow:
    feeder, definition = transformation.feeder, transformation.definition
    unfed = sum(
        known[source].last_number - feeder.state.get(source, 0)
        for source in (() if definition.evaluates else feeder.args.get("sources", ()))
        if source in known
    )
    left = unfed + transformation.inputs.count(*_MOVING)
    rate = (
        _rate(db, transformation)
        if transformation.runs and transformation.parcels.count(*LIVE_PARCELS)
        else None
    )
    hooks = {"HandleFailedInput": definition.failure_hook, "Active": definition.active_hook}
    return Flow(
        links=list(_links(transformation)),
        evaluates=definition.evaluates,
        unfed=unfed,
        inputs_per_second=rate,
        seconds_left=max([left / rate, *(f.seconds_left or 0 for f in upstream)]) if rate else None,
        hooks={point: hook for point, hook in hooks.items() if hook},
    )


def _links(transformation: Transformation) -> Iterator[Link]:
    definition, args = transformation.definition, transformation.feeder.args
    if definition.evaluates:
        names = [definition.workgraph_input, args["of"] if definition.derived else None]
        yield from (Link(source="input", name=name, kind="files") for name in names if name)
    else:
        yield from (_from_stream(stream, "files") for stream in args.get("sources", ()))
    for partner_streams in definition.partners.values():
        yield from (_from_stream(stream, "partners") for stream in partner_streams)
    yield from (Link(source="step", name=wait.member, kind="after") for wait in definition.after)


def _from_stream(stream: str, kind: Literal["files", "partners"]) -> Link:
    step, _, name = stream.partition("/")
    if name.startswith(shared := shared_stream("")):
        return Link(source="input", name=name.removeprefix(shared), kind=kind)
    return Link(source="step", name=step, kind=kind)


def _rate(db: Session, transformation: Transformation) -> float | None:
    pace = dashboard.pace(db, transformation.id, PACE_SAMPLE)
    if pace is None:
        return None
    if pace.parcels == PACE_SAMPLE and pace.seconds < STEADY_SECONDS:
        return float(transformation.inputs.count(InputStatus.PROCESSED) / max(pace.age, 1))
    return float(pace.inputs / max(pace.seconds, 1))


def failures(db: Session, reference: str, step: str) -> list[Cause]:
    transformation = find_transformation(db, reference, step)
    return dashboard.failures(db, transformation.id, FAILURE_SAMPLE, CAUSES_SHOWN)


def events(db: Session, reference: str, before: int | None, limit: int) -> list[LogEntry]:
    return log.newest(db, find_workgraph(db, reference).key, before, limit)


def state_machines() -> dict[str, MachineReport]:
    return {
        "workgraph": _described(machines.WORKGRAPH, WorkgraphStatus),
        "transformation": _described(machines.TRANSFORMATION, TransformationStatus),
        "input": _described(machines.INPUT, InputStatus),
        "parcel": _described(machines.PARCEL, ParcelStatus),
    }


def _described(machine: machines.Machine[Status], states: type[Status]) -> MachineReport:
    return MachineReport(
        states=list(states),
        initial=[new for new in states if machine.allows(None, new)],
        edges=[(old, new) for old in states for new in states if machine.allows(old, new)],
    )
