"""Consulting Active and ScoutingToApproving hooks, and applying the operations that they propose."""

import copy
from collections.abc import Sequence

from tsworkers.db import workgraphs
from tsworkers.engine.activity import SCOUTING_HOOK
from tsworkers.engine.changes import feeder_control, lifecycle
from tsworkers.engine.plugins.call import BadProposal, Call, stored_state
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.errors import BadRequest, PluginError
from tsworkers.model.hints import Plugin
from tsworkers.model.proposals import (
    AcceptScout,
    DisableFeeder,
    EnableFeeder,
    ExtendScout,
    Flush,
    Pause,
    SetFeederArgs,
    SetHookState,
    TransformationOperation,
)
from tsworkers.model.statuses import Pauser, Role, Stopper, WorkgraphStatus

Operation = TransformationOperation | ExtendScout | AcceptScout


def consult(
    work: Work,
    transformations: Sequence[Transformation],
    owner: Transformation | Workgraph,
    point: str,
    plugin: Plugin,
) -> None:
    """Run one hook and apply its operations. `point` is where it is bound, and the key of its state."""
    workgraph = transformations[0].workgraph
    hook = Call(work, owner, "hook", plugin)
    state = owner.hook_state.get(point, {})
    operations: list[tuple[Operation, int]] = []
    with hook.guarded():
        sample = _sample(transformations) if point == SCOUTING_HOOK else None
        for operation in hook.proposals(hook_state=copy.deepcopy(state), sample=sample):
            if isinstance(operation, SetHookState):
                state = stored_state(operation.state)
            else:
                operations.append((operation, _target(operation, transformations, owner, point)))

    flushes = [
        transformations[at].id for operation, at in operations if isinstance(operation, Flush)
    ]
    changes = any(_changes(operation, transformations[at]) for operation, at in operations)
    if changes or owner.hook_state.get(point) != state:
        with work.batch(workgraph.key, exclusive=True, author=str(hook.plugin)) as batch:
            current = batch.transformations()
            if current[0].workgraph.epoch != workgraph.epoch:
                batch.wake(Role.STEER, batch.key)
                return
            _store_state(batch, current, owner, point, state)
            try:
                for operation, at in operations:
                    _apply(batch, operation, at)
            except BadRequest as error:
                raise PluginError(f"{hook.plugin} proposed what cannot be done: {error}") from None
    for transformation_id in flushes:
        work.runtime.waker.flush(transformation_id)


def _sample(transformations: Sequence[Transformation]) -> float | None:
    return next(
        (found[1] for found in map(feeder_control.sample_of, transformations) if found), None
    )


def _target(
    operation: object,
    transformations: Sequence[Transformation],
    owner: Transformation | Workgraph,
    point: str,
) -> int:
    """The position of the transformation that an operation is for."""
    if isinstance(operation, ExtendScout | AcceptScout) and point == SCOUTING_HOOK:
        return 0
    if not isinstance(operation, TransformationOperation):
        raise BadProposal(f"proposed {operation!r:.80}, which is not one of this hook's operations")
    allowed = (
        [owner.name]
        if isinstance(owner, Transformation)
        else [transformation.name for transformation in transformations]
    )
    name = operation.member or (owner.name if isinstance(owner, Transformation) else None)
    if name not in allowed:
        raise BadProposal(f"proposed {operation!r:.80}, but `member` must be one of {allowed}")
    position = [transformation.name for transformation in transformations].index(name)
    if not (isinstance(operation, Flush | Pause) or transformations[position].external):
        raise BadProposal(f"proposed {operation!r:.80}, but only an external feeder can be changed")
    return position


def _changes(operation: Operation, transformation: Transformation) -> bool:
    """Whether an operation would change anything. Hooks often propose what is already the case."""
    feeder = transformation.feeder
    match operation:
        case Pause():
            return transformation.runs
        case DisableFeeder():
            return feeder.stopped_by in (None, Stopper.EXHAUSTION)
        case EnableFeeder():
            return feeder.stopped_by is Stopper.HOOK and not transformation.workgraph.closing
        case SetFeederArgs():
            return feeder.args | operation.args != feeder.args
        case ExtendScout() | AcceptScout():
            return transformation.workgraph.status is WorkgraphStatus.SCOUTING
    return False


def _store_state(
    batch: Batch,
    transformations: Sequence[Transformation],
    owner: Transformation | Workgraph,
    point: str,
    state: object,
) -> None:
    if isinstance(owner, Transformation):
        workgraphs.update_transformation(
            batch.db, owner.id, hook_state=owner.hook_state | {point: state}
        )
        return
    states = transformations[0].workgraph.hook_state
    workgraphs.update(batch.db, owner.key, hook_state=states | {point: state})
    if point == SCOUTING_HOOK and point not in states:
        batch.wake(Role.FEED, *(transformation.id for transformation in transformations))


def _apply(batch: Batch, operation: Operation, position: int) -> None:
    transformations = batch.transformations()
    transformation = transformations[position]
    if not _changes(operation, transformation):
        return
    match operation:
        case Pause():
            lifecycle.pause(batch, transformation, Pauser.HOOK, operation.reason)
        case DisableFeeder():
            feeder_control.disable(batch, transformation, Stopper.HOOK)
        case EnableFeeder():
            feeder_control.enable(batch, transformation)
        case SetFeederArgs():
            feeder_control.set_args(batch, transformation, operation.args)
        case ExtendScout():
            lifecycle.extend_scout(batch, transformations, operation.sample)
        case AcceptScout():
            lifecycle.accept_scout(batch, transformations, "the scout has settled")
