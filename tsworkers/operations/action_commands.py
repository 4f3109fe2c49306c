"""Getting past a failed action: forcing it, or running it again."""

from tsworkers.db import actions
from tsworkers.db.actions import ActionRow
from tsworkers.engine.transitions import move_transformation, move_workgraph
from tsworkers.engine.work import Batch, Work
from tsworkers.model.access import Caller
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Refused
from tsworkers.model.machines import PHASES
from tsworkers.model.reports import Changed
from tsworkers.model.requests import ActionChoice
from tsworkers.model.statuses import Role, WorkgraphStatus
from tsworkers.operations.access import require_control
from tsworkers.operations.legality import blocking, is_sign_off, require, signer
from tsworkers.operations.references import commanding, find_workgraph, pick_transformation


def mend_action(
    work: Work, caller: Caller, reference: str, choice: ActionChoice, *, force: bool
) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require(transformations[0].workgraph, "actions")
        action = _chosen(batch, transformations, choice)
        if force:
            _require_signer(caller, transformations, action)
        _unblock(batch, transformations, action, force=force)
    return Changed(message=f"{action.name} {'is forced to Passed' if force else 'will run again'}.")


def approve(work: Work, caller: Caller, reference: str) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require(transformations[0].workgraph, "approve")
        _sign_off(batch, transformations, caller)
    return Changed(
        message=f"Signed off. Workgraph {transformations[0].workgraph.short_id} is Approving, and "
        "starts in full once any checks after this one have passed."
    )


def _sign_off(batch: Batch, transformations: list[Transformation], caller: Caller) -> None:
    action = _chosen(batch, transformations, ActionChoice())
    if not is_sign_off(action):
        short_id = transformations[0].workgraph.short_id
        raise Refused(
            f"Workgraph {short_id} is ApprovingBlocked by {action.name}, not by a sign-off: "
            f"{action.message}. Possible now: actions force, actions rerun, extend-scout, cancel."
        )
    _require_signer(caller, transformations, action)
    _unblock(batch, transformations, action, force=True)


def _require_signer(
    caller: Caller, transformations: list[Transformation], action: ActionRow
) -> None:
    if role := signer(action):
        caller.require(role, "This sign-off")
    else:
        require_control(caller, transformations[0].workgraph)


def _chosen(batch: Batch, transformations: list[Transformation], choice: ActionChoice) -> ActionRow:
    failed = blocking(actions.of_workgraph(batch.db, batch.key), transformations[0].workgraph)
    transformation = choice.member and pick_transformation(transformations, choice.member).name
    chosen = [
        action
        for action in failed
        if transformation in (None, action.transformation)
        and choice.action in (None, action.name, str(action.id))
    ]
    if len(chosen) == 1:
        return chosen[0]
    workgraph = transformations[0].workgraph
    names = ", ".join(
        f"{action.name} of {action.transformation or 'the workgraph'}" for action in failed
    )
    raise Refused(
        f"Workgraph {workgraph.short_id} is {workgraph.status}, and only a failed action can be forced "
        f"or rerun. Possible now: {f'naming one of {names}' if failed else 'waiting, as none has failed'}."
    )


def _unblock(
    batch: Batch, transformations: list[Transformation], action: ActionRow, *, force: bool
) -> None:
    if force:
        actions.force(batch.db, action.id, batch.author)
    else:
        actions.reset(batch.db, action.id)
    why = f"{action.name} {'forced to Passed' if force else 'reset to run again'}"
    workgraph = transformations[0].workgraph
    if action.transformation is None:
        move_workgraph(batch, workgraph, WorkgraphStatus.APPROVING, why)
    else:
        move_transformation(
            batch,
            pick_transformation(transformations, action.transformation),
            PHASES[workgraph.status].running,
            why,
        )
    batch.wake(Role.STEER, batch.key)
