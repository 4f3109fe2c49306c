"""Consulting Active and ScoutingToApproving hooks, and applying the operations that they propose."""

import copy
from collections.abc import Sequence

from tsworkers.db import workgraphs
from tsworkers.engine import feeder_control, lifecycle
from tsworkers.engine.activity import SCOUTING_HOOK
from tsworkers.engine.plugins import Call, Nonsense, stored_state
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Member, Workgraph
from tsworkers.model.errors import BadRequest, PluginError
from tsworkers.model.hints import Plugin
from tsworkers.model.proposals import (
    AcceptScout,
    DisableFeeder,
    EnableFeeder,
    ExtendScout,
    Flush,
    MemberOperation,
    Pause,
    SetFeederArgs,
    SetHookState,
)
from tsworkers.model.statuses import Pauser, Role, Stopper, WorkgraphStatus

Operation = MemberOperation | ExtendScout | AcceptScout


def consult(
    work: Work, members: Sequence[Member], owner: Member | Workgraph, point: str, plugin: Plugin
) -> None:
    """Run one hook. `point` names where it is bound, and keys its state."""
    workgraph = members[0].workgraph
    hook = Call(work, owner, "hook", plugin)
    state = owner.hook_state.get(point, {})
    operations: list[tuple[Operation, int]] = []
    with hook.guarded():
        sample = _sample(members) if point == SCOUTING_HOOK else None
        for operation in hook.proposals(hook_state=copy.deepcopy(state), sample=sample):
            if isinstance(operation, SetHookState):
                state = stored_state(operation.state)
            else:
                operations.append((operation, _target(operation, members, owner, point)))

    flushes = [members[at].id for operation, at in operations if isinstance(operation, Flush)]
    changes = any(_changes(operation, members[at]) for operation, at in operations)
    if changes or owner.hook_state.get(point) != state:
        with work.batch(workgraph.key, exclusive=True, author=str(hook.plugin)) as batch:
            current = batch.members()
            if current[0].workgraph.epoch != workgraph.epoch:
                batch.wake(Role.STEER, batch.key)
                return
            _store_state(batch, current, owner, point, state)
            try:
                for operation, at in operations:
                    _apply(batch, operation, at)
            except BadRequest as error:
                raise PluginError(f"{hook.plugin} proposed what cannot be done: {error}") from None
    for member_id in flushes:
        work.runtime.waker.flush(member_id)


def _sample(members: Sequence[Member]) -> float | None:
    return next((found[1] for found in map(feeder_control.sample_of, members) if found), None)


def _target(
    operation: object, members: Sequence[Member], owner: Member | Workgraph, point: str
) -> int:
    """The position of the member that an operation is for."""
    if isinstance(operation, ExtendScout | AcceptScout) and point == SCOUTING_HOOK:
        return 0
    if not isinstance(operation, MemberOperation):
        raise Nonsense(f"proposed {operation!r:.80}, which is not one of this hook's operations")
    allowed = [owner.name] if isinstance(owner, Member) else [member.name for member in members]
    name = operation.member or (owner.name if isinstance(owner, Member) else None)
    if name not in allowed:
        raise Nonsense(f"proposed {operation!r:.80}, but `member` must be one of {allowed}")
    position = [member.name for member in members].index(name)
    if not (isinstance(operation, Flush | Pause) or members[position].external):
        raise Nonsense(f"proposed {operation!r:.80}, but only an external feeder can be changed")
    return position


def _changes(operation: Operation, member: Member) -> bool:
    """Hooks repeat themselves, and most of what they propose is already so."""
    feeder = member.feeder
    match operation:
        case Pause():
            return member.runs
        case DisableFeeder():
            return feeder.stopped_by in (None, Stopper.EXHAUSTION)
        case EnableFeeder():
            return feeder.stopped_by is Stopper.HOOK and not member.workgraph.closing
        case SetFeederArgs():
            return feeder.args | operation.args != feeder.args
        case ExtendScout() | AcceptScout():
            return member.workgraph.status is WorkgraphStatus.SCOUTING
    return False


def _store_state(
    batch: Batch, members: Sequence[Member], owner: Member | Workgraph, point: str, state: object
) -> None:
    if isinstance(owner, Member):
        workgraphs.update_member(batch.db, owner.id, hook_state=owner.hook_state | {point: state})
        return
    states = members[0].workgraph.hook_state
    workgraphs.update(batch.db, owner.key, hook_state=states | {point: state})
    if point == SCOUTING_HOOK and point not in states:
        batch.wake(Role.FEED, *(member.id for member in members))


def _apply(batch: Batch, operation: Operation, position: int) -> None:
    members = batch.members()
    member = members[position]
    if not _changes(operation, member):
        return
    match operation:
        case Pause():
            lifecycle.pause(batch, member, Pauser.HOOK, operation.reason)
        case DisableFeeder():
            feeder_control.disable(batch, member, Stopper.HOOK)
        case EnableFeeder():
            feeder_control.enable(batch, member)
        case SetFeederArgs():
            feeder_control.set_args(batch, member, operation.args)
        case ExtendScout():
            lifecycle.extend_scout(batch, members, operation.sample)
        case AcceptScout():
            lifecycle.accept_scout(batch, members, "the scout has settled")
