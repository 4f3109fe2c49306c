"""Explaining why a workgraph is not progressing, and which commands would unblock it."""

import shlex
from collections.abc import Iterator
from functools import partial

from tsworkers.db import actions, inputs, workers, workgraphs
from tsworkers.db.session import Session
from tsworkers.engine.complete.changed_files import FILE_AT_FAULT, PARTNER_AT_FAULT
from tsworkers.model.definition import Join
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.identity import short_id
from tsworkers.model.machines import PHASES
from tsworkers.model.reports import Hold, Why
from tsworkers.model.statuses import (
    DATA_BACKEND,
    FINISHED_STATUSES,
    JOBS_QUEUE,
    PARCELS_IN_FLIGHT,
    ROLE_QUEUES,
    RUNNING_STATUSES,
    TRANSFERS_QUEUE,
    ActionResult,
    InputStatus,
    ParcelStatus,
    Pauser,
    WorkgraphStatus,
)
from tsworkers.model.wording import plural
from tsworkers.operations.legality import blocking, is_sign_off
from tsworkers.operations.references import find_workgraph
from tsworkers.operations.snapshot import Snapshot
from tsworkers.plugins import registry

CAUSES_SHOWN = 10
_QUEUE_OF = {"workers": JOBS_QUEUE, DATA_BACKEND: TRANSFERS_QUEUE}
_PAUSED = {
    Pauser.APPROVAL: "is held until the workgraph is approved",
    Pauser.DOCUMENT: "starts Paused, as the document asks",
    Pauser.HOOK: "was paused by its hook; the log says why",
    Pauser.OPERATOR: "was paused by an operator",
    Pauser.REVISION: "was paused for a revision that has since been cancelled or deleted",
}


def why(db: Session, reference: str) -> Why:
    key = find_workgraph(db, reference).key
    with db.snapshot():
        snapshot = Snapshot.read(db, key)
        workgraph = snapshot.workgraph
        if workgraph.superseded_by and workgraph.status not in FINISHED_STATUSES:
            return Why(
                id=workgraph.id,
                status=workgraph.status,
                needs_person=False,
                holds=[_superseded(workgraph)],
            )
        holds = [
            *_planning(db, workgraph),
            *_workers(db, snapshot),
            *_workgraph(snapshot),
            *_actions(db, snapshot),
        ]
        for transformation in (None, *snapshot.transformations):
            holds += (
                Hold(
                    kind="error",
                    member=transformation and transformation.name,
                    message=f"{error.role} has failed {error.failures} times: {error.message}",
                )
                for error in snapshot.errors(transformation)
            )
        if workgraph.status in RUNNING_STATUSES or workgraph.stopping:
            holds += (
                hold
                for transformation in snapshot.transformations
                for hold in _transformation(db, snapshot, transformation)
            )
    return Why(
        id=workgraph.id, status=workgraph.status, needs_person=snapshot.needs_person, holds=holds
    )


def _command(*words: str) -> str:
    return shlex.join(["tsworkers", *words])


def _superseded(workgraph: Workgraph) -> Hold:
    revision = short_id(workgraph.superseded_by or "")
    command = ("delete", workgraph.short_id) if workgraph.replaced else ("why", revision)
    return Hold(
        kind="superseded", message=f"it is superseded by {revision}", commands=[_command(*command)]
    )


def _planning(db: Session, workgraph: Workgraph) -> Iterator[Hold]:
    if not (workgraph.planning and workgraph.status in RUNNING_STATUSES) or workgraph.stopping:
        return
    yield Hold(kind="planning", message="it is deciding which earlier jobs to take over")
    for other in workgraphs.in_lines(db, [workgraph.line]):
        transformations = workgraphs.transformations(db, other.key)
        if count := sum(each.parcels.count(*PARCELS_IN_FLIGHT) for each in transformations):
            yield Hold(
                kind="planning",
                message=f"it first lets {plural(count, 'job')} of {other.short_id} end, to take them over",
                commands=[_command("revise", workgraph.short_id, "--now", "--start")],
            )
    for transformation in workgraphs.transformations(db, workgraph.key):
        if transformation.external and transformation.feeder.args.get("sources"):
            followed = short_id(transformation.feeder.args["workgraph"])
            message = f"if {followed}, which it follows, is a revision, that one takes over its jobs first"
            yield Hold(kind="planning", message=message, commands=[_command("why", followed)])


def _workers(db: Session, snapshot: Snapshot) -> Iterator[Hold]:
    workgraph = snapshot.workgraph
    if workgraph.status not in RUNNING_STATUSES and workgraph.status not in PHASES:
        return
    staffed = workers.slots_by_queue(db)
    used = {
        backend
        for transformation in snapshot.transformations
        for backend in transformation.backends
    }
    needed = [*ROLE_QUEUES, *(queue for backend, queue in _QUEUE_OF.items() if backend in used)]
    if missing := [queue for queue in needed if queue not in staffed]:
        yield Hold(
            kind="no-worker",
            message=f"no worker serves these queues: {', '.join(missing)}",
            commands=[
                _command("worker", "--queues", ",".join(missing)) if staffed else _command("up")
            ],
        )


def _workgraph(snapshot: Snapshot) -> Iterator[Hold]:
    workgraph = snapshot.workgraph
    if workgraph.status is WorkgraphStatus.NEW:
        yield Hold(
            kind="not-started",
            message="it has not been started",
            commands=[_command("start", workgraph.short_id)],
        )
    elif workgraph.status is WorkgraphStatus.SCOUTING:
        message = f"it is scouting until {workgraph.definition.scouting_hook.name} accepts"
        yield Hold(
            kind="scouting", message=message, commands=[_command("end-scout", workgraph.short_id)]
        )
    elif workgraph.status is WorkgraphStatus.ACTIVE and workgraph.guard_suspended:
        message = "it was reopened, and stays Active until it gets new work or is drained"
        yield Hold(
            kind="reopened", message=message, commands=[_command("drain", workgraph.short_id)]
        )


def _actions(db: Session, snapshot: Snapshot) -> Iterator[Hold]:
    workgraph = snapshot.workgraph
    rows = actions.of_workgraph(db, workgraph.key)
    for action in blocking(rows, workgraph):
        owner = "/".join(filter(None, (workgraph.short_id, action.transformation)))
        if is_sign_off(action):
            yield Hold(
                kind="sign-off", message=action.message, commands=[_command("approve", owner)]
            )
        else:
            yield Hold(
                kind="blocked",
                member=action.transformation,
                message=f"{action.name} failed: {action.message}",
                commands=[
                    _command("actions", verb, owner, action.name) for verb in ("rerun", "force")
                ],
            )
    running = PHASES[workgraph.status].actions if workgraph.status in PHASES else workgraph.status
    for action in rows:
        if action.result == ActionResult.PENDING and action.list == running:
            yield Hold(
                kind="pending",
                member=action.transformation,
                message=f"{action.name}: {action.message}",
            )


def _transformation(
    db: Session, snapshot: Snapshot, transformation: Transformation
) -> Iterator[Hold]:
    hold, reference = partial(Hold, member=transformation.name), transformation.reference
    if transformation.paused_by and not transformation.drained:
        # Resuming is possible, but is not the way on: it could remove files before the sign-off.
        commands = (
            [] if transformation.paused_by is Pauser.APPROVAL else [_command("resume", reference)]
        )
        yield hold(kind="paused", message=_PAUSED[transformation.paused_by], commands=commands)
    if transformation.held:
        yield hold(kind="held", message=f"is held: {transformation.held}")
    if count := transformation.inputs.count(InputStatus.PROBLEMATIC):
        yield _quarantine(db, transformation, count)
    if count := transformation.parcels.count(*PARCELS_IN_FLIGHT):
        waiting = transformation.parcels.count(ParcelStatus.UNASSIGNED)
        message = f"{plural(count, 'parcel')} in flight, and {waiting:,} waiting for a slot"
        yield hold(kind="running", message=message)
    if not transformation.runs:
        return
    delays = snapshot.delays(transformation)
    if delays.timed:
        yield hold(
            kind="delayed", message=f"{plural(delays.timed, 'input')} delayed, as before a retry"
        )
    if delays.waiting:
        reason = inputs.a_reason_to_wait(db, transformation.id)
        yield hold(kind="waiting", message=f"{plural(delays.waiting, 'input')} {reason}")
    if count := transformation.inputs.count(InputStatus.UNASSIGNED) - sum(delays):
        yield _gathering(snapshot, transformation, count) or _packer(transformation, count)
    if (
        transformation.external
        and transformation.feeder.enabled
        and not transformation.workgraph.scouting
    ):
        yield _feeder(transformation)


def _quarantine(db: Session, transformation: Transformation, count: int) -> Hold:
    causes = inputs.causes(db, transformation.id, CAUSES_SHOWN)
    commands = [_command("inputs", v, transformation.reference) for v in ("reset", "write-off")]
    if any(cause.reason.startswith((FILE_AT_FAULT, PARTNER_AT_FAULT)) for cause in causes):
        commands.append(_command("revise", transformation.workgraph.short_id, "--start"))
    return Hold(
        kind="quarantine",
        member=transformation.name,
        message=plural(count, "quarantined input"),
        causes=causes,
        commands=commands,
    )


def _feeder(transformation: Transformation) -> Hold:
    state, command = (
        "may yet bring more inputs",
        _command("drain", transformation.workgraph.short_id),
    )
    if transformation.workgraph.closing:
        state = "waits for the files that were still settling when it was drained"
        command = _command("feeder", "disable", transformation.reference)
    message = f"its feeder, {transformation.feeder.name}, {state}"
    return Hold(kind="feeder", member=transformation.name, message=message, commands=[command])


def _gathering(snapshot: Snapshot, transformation: Transformation, count: int) -> Hold | None:
    definition = transformation.definition
    gathered = (definition.partners[name] for name in definition.joined(Join.KEYED, Join.SHARED))
    makers = {source.partition("/")[0] for sources in gathered for source in sources}
    for other in snapshot.transformations:
        if other.name in makers and not other.drained:
            message = f"{plural(count, 'input')} waiting for all that {other.name} makes"
            return Hold(kind="waiting", member=transformation.name, message=message)
    return None


def _packer(transformation: Transformation, count: int) -> Hold:
    packer, held = transformation.definition.packer, plural(count, "input")
    if (full := registry.attribute("packer", packer, "full_size")) and count < full:
        held = f"{count} of {full} inputs"
    message = f"{packer.name} is holding {held}"
    if not transformation.definition.divisible:
        # While upstream is open, such a packer ignores a flush.
        if transformation.feeder.enabled or transformation.workgraph.scouting:
            return Hold(
                kind="waiting",
                member=transformation.name,
                message=f"{message} until the rest have come. A flush can help only once upstream has ended",
            )
        if transformation.definition.reduces and (
            awaited := _before_next_round(transformation, count)
        ):
            return Hold(
                kind="waiting", member=transformation.name, message=f"{message} until {awaited}"
            )
        message += ", since some that belong with them never came. A flush goes on without those"
    commands = [_command("flush", transformation.reference)]
    return Hold(kind="packer", member=transformation.name, message=message, commands=commands)


def _before_next_round(transformation: Transformation, pooled: int) -> str | None:
    """What a tree waits for, that no flush can stand in for."""
    counts = transformation.inputs
    if counts.count(InputStatus.UNASSIGNED, InputStatus.ASSIGNED, InputStatus.FAILED) > pooled:
        return "the jobs of this round have ended"
    if counts.count(InputStatus.PROBLEMATIC):
        return "its quarantined inputs are reset or written off"
    return None
