"""Steering a workgraph, its members and their feeders."""

from collections.abc import Callable
from functools import partial

from pydantic import ValidationError

from tsworkers.db import workgraphs
from tsworkers.engine import feeder_control, lifecycle
from tsworkers.engine.catalogue import CatalogueView
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Member
from tsworkers.model.errors import BadRequest, Refused, explain, suggest
from tsworkers.model.hints import Requirements
from tsworkers.model.identity import Json
from tsworkers.model.reports import Changed
from tsworkers.model.requests import FeederChange
from tsworkers.model.requests import WorkgraphCommand as Command
from tsworkers.model.statuses import (
    DATA_BACKEND,
    SIMULATED_BACKEND,
    Pauser,
    Role,
    Stopper,
    WorkgraphStatus,
)
from tsworkers.operations.legality import require, require_of_member
from tsworkers.operations.references import commanding, find_workgraph, pick_feeder, pick_member

_DESTRUCTIVE = (Command.HALT, Command.CANCEL, Command.ARCHIVE)
_COMMANDS: dict[Command, Callable[[Batch, list[Member]], None]] = {
    Command.START: lifecycle.start,
    Command.DRAIN: lifecycle.drain,
    Command.HALT: lifecycle.halt,
    Command.CANCEL: lifecycle.cancel,
    Command.REOPEN: lifecycle.reopen,
    Command.END_SCOUT: partial(lifecycle.accept_scout, why="the scout was ended"),
    Command.ARCHIVE: partial(
        lifecycle.enter_phase, status=WorkgraphStatus.ARCHIVING, why="archived"
    ),
}


def steer(work: Work, reference: str, command: Command) -> Changed:
    key = find_workgraph(work.db, reference, destructive=command in _DESTRUCTIVE).key
    with commanding(work, key) as (batch, members):
        require(members[0].workgraph, command)
        _COMMANDS[command](batch, members)
        now = workgraphs.load(batch.db, key)
    closing = f", {now.closing}ing" if now.closing and now.status is WorkgraphStatus.ACTIVE else ""
    return Changed(message=f"Workgraph {now.short_id} is {now.status}{closing}.")


def extend_scout(work: Work, reference: str, sample: float | None) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, members):
        require(members[0].workgraph, "extend-scout")
        samples = [found[1] for found in map(feeder_control.sample_of, members) if found]
        if not samples:
            raise Refused("No feeder of this workgraph has a `scouting_` argument to raise.")
        current = max(filter(None, samples), default=None)
        if (sample := sample or (current and 2 * current)) is None:
            raise BadRequest("Give the size of the larger sample, in the feeder's own unit.")
        if current and sample <= current:
            raise BadRequest(f"The sample is already {current}. Give a larger one.")
        lifecycle.extend_scout(batch, members, sample)
    return Changed(message=f"The scout goes on to a sample of {sample}.")


def pause(work: Work, reference: str, step: str) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, members):
        require_of_member(member := pick_member(members, step), "pause")
        lifecycle.pause(batch, member, Pauser.OPERATOR, "paused")
    return Changed(message=f"{member.reference} is Paused. Parcels already in flight will finish.")


def resume(work: Work, reference: str, step: str) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, members):
        require_of_member(member := pick_member(members, step), "resume")
        lifecycle.resume(batch, member, "resumed")
    return Changed(message=f"{member.reference} is Active.")


def flush(work: Work, reference: str, step: str, where: Json) -> Changed:
    with work.batch(find_workgraph(work.db, reference).key) as batch:
        require_of_member(member := pick_member(batch.members(), step), "flush")
        batch.log(f"flush requested where {where}" if where else "flush requested", member.id)
        # So that a `wait` straight afterwards sees work under way.
        batch.wake(Role.PACK, member.id, urgent=False)
    work.runtime.waker.flush(member.id, where)
    return Changed(message=f"{member.reference} is being flushed.")


def change_feeder(
    work: Work, reference: str, workgraph_input: str, request: FeederChange
) -> Changed:
    key = find_workgraph(work.db, reference).key
    if request.change == "set":
        _check_change(work, pick_feeder(workgraphs.members(work.db, key), workgraph_input), request)
    with commanding(work, key) as (batch, members):
        member = pick_feeder(members, workgraph_input)
        # A drain that waits for a file that never settles can be ended so.
        waits = member.workgraph.closing and member.feeder.enabled
        require(member.workgraph, "drain" if waits and request.change == "disable" else "feeder")
        match request.change:
            case "set":
                feeder_control.set_args(batch, member, request.args, request.remove)
            case "enable":
                feeder_control.enable(batch, member)
            case "disable":
                feeder_control.disable(batch, member, Stopper.OPERATOR)
            case "rewind" if member.definition.counts:
                raise Refused(
                    f"{member.feeder.name} makes its inputs up, so it has missed none. "
                    "To get more, raise its target with `feeder set`."
                )
            case "rewind":
                feeder_control.rewind(batch, member)
        feeder = batch.member(member.id).feeder
    state = "on" if feeder.enabled else "off (`feeder enable` turns it on)"
    return Changed(message=f"The feeder of '{workgraph_input}' is {state}, with {feeder.args}.")


def _check_change(work: Work, member: Member, request: FeederChange) -> None:
    """Outside the gate, since the feeder may search the whole catalogue."""
    require(member.workgraph, "feeder")
    changed = feeder_control.changed_args(member, request.args, request.remove)
    if check := getattr(changed, "check_change", None):
        check(feeder_control.changed_args(member, {}), CatalogueView(work.db))


def set_requirements(work: Work, reference: str, step: str, changes: Json) -> Changed:
    for name in changes.keys() - Requirements.model_fields.keys():
        raise BadRequest(
            f"There is no requirement '{name}'. {suggest(name, Requirements.model_fields)}"
        )
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, members):
        require(members[0].workgraph, "requirements")
        member = pick_member(members, step)
        try:
            merged = Requirements.model_validate(member.requirements.model_dump() | changes)
        except ValidationError as error:
            raise BadRequest(f"These requirements are not valid: {explain(error)}") from None
        if "output_storage" in changes and merged.output_storage not in work.settings.storage:
            hint = suggest(merged.output_storage, work.settings.storage)
            raise BadRequest(f"No storage element is named '{merged.output_storage}'. {hint}")
        backends = member.backends
        if "backend" in changes and not (member.workgraph.simulated or member.definition.transfer):
            check_backend(work, merged.backend)
            backends = list(dict.fromkeys([merged.backend or member.workgraph.backend, *backends]))
        workgraphs.update_member(batch.db, member.id, requirements=merged, backends=backends)
        batch.log(f"requirements set: {changes}", member.id)
        batch.wake(Role.DISPATCH, member.id)
    return Changed(
        message=f"Future parcels of {member.reference} ask for {merged.model_dump(exclude_none=True)}."
    )


def check_backend(work: Work, name: str | None) -> None:
    """One step of a real workgraph can run neither as a transfer nor in simulation."""
    known = work.runtime.backends.keys() - {DATA_BACKEND, SIMULATED_BACKEND}
    if name is not None and name not in known:
        raise BadRequest(f"A step cannot have the backend '{name}'. {suggest(name, known)}")
