"""Running an action list: in order, each result recorded, resumable at any point."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pydantic import ValidationError

from tsworkers.db import actions, workgraphs
from tsworkers.db.actions import ActionRow
from tsworkers.engine.plugins.call import BadProposal, Call, stored_state
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.errors import PluginError, explain
from tsworkers.model.hints import Plugin, Requirements
from tsworkers.model.identity import storable
from tsworkers.model.proposals import Verdict
from tsworkers.model.statuses import ActionList, ActionResult


@dataclass(frozen=True)
class ListRun:
    """An action list to run, with callbacks that block or advance its workgraph or transformation."""

    owner: Transformation | Workgraph
    list: ActionList
    services: Mapping[type, object]
    # Each is called under the exclusive gate.
    still_running: Callable[[Batch], bool]
    block: Callable[[Batch, str], None]
    finish: Callable[[Batch], None]


def run_list(work: Work, run: ListRun) -> Again:
    owner = run.owner
    key, transformation_id = (
        (owner.workgraph.key, owner.id) if isinstance(owner, Transformation) else (owner.key, None)
    )
    action = actions.next_in(work.db, key, transformation_id, run.list)
    while True:
        verdict = _perform(work, run, action) if action else None
        with work.batch(key, exclusive=True) as batch:
            if not run.still_running(batch):
                return None
            if action and verdict:
                if not actions.record_if_epoch(batch.db, action.id, action.epoch, verdict):
                    return AT_ONCE
                _merge_requirements(batch, verdict)
                if verdict.result is ActionResult.PENDING:
                    return AT_ONCE if verdict.state != action.state else work.settings.poll_seconds
                work.tally["ran {} actions"] += 1
                if verdict.result is ActionResult.FAILED:
                    run.block(batch, f"{action.name} failed: {verdict.message}")
                    return None
            if (action := actions.next_in(batch.db, key, transformation_id, run.list)) is None:
                run.finish(batch)
                return None
        if work.out_of_time:
            return AT_ONCE


def _perform(work: Work, run: ListRun, action: ActionRow) -> Verdict:
    """Run one action, and return its verdict.

    An error in the action is a failure, which blocks the list. An outage is raised, to be retried.
    """
    try:
        call = Call(
            work, run.owner, "action", Plugin(name=action.name, args=action.args), run.services
        )
        with call.guarded():
            match list(call.proposals(action_state=stored_state(action.state))):
                case [Verdict() as verdict]:
                    return _checked(verdict)
                case other:
                    raise BadProposal(f"returned {other!r:.80}, not a Verdict")
    except PluginError as error:
        return Verdict(ActionResult.FAILED, storable(str(error)))


def _checked(verdict: Verdict) -> Verdict:
    try:
        for changes in verdict.requirements.values():
            Requirements.model_validate(changes)
    except ValidationError as error:
        raise BadProposal(f"proposed requirements that are not valid: {explain(error)}") from None
    result, message = ActionResult(verdict.result), storable(verdict.message)
    return replace(verdict, result=result, message=message, state=stored_state(verdict.state))


def _merge_requirements(batch: Batch, verdict: Verdict) -> None:
    for transformation in batch.transformations() if verdict.requirements else ():
        if changes := verdict.requirements.get(transformation.name):
            merged = Requirements.model_validate(transformation.requirements.model_dump() | changes)
            workgraphs.update_transformation(batch.db, transformation.id, requirements=merged)
            batch.log(f"requirements set: {changes}", transformation.id)
