"""Getting past a failed action: forcing it, or running it again."""

from collections.abc import Sequence

from tsworkers.db import actions
from tsworkers.db.session import Record
from tsworkers.engine.transitions import move_transformation, move_workgraph
from tsworkers.engine.work import Batch, Work
from tsworkers.model.access import Caller
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Refused
from tsworkers.model.machines import PHASES
from tsworkers.model.reports import Changed
from tsworkers.model.requests import ActionChoice
from tsworkers.model.statuses import ActionList, ActionResult, Role, WorkgraphStatus
from tsworkers.operations.access import require_control
from tsworkers.operations.legality import require
from tsworkers.operations.references import commanding, find_workgraph, pick_transformation

SIGN_OFF = "ManualApproval"


def blocking(rows: Sequence[Record], transformations: Sequence[Transformation]) -> list[Record]:
    """The failed actions of the list that the workgraph is at; earlier failures are history."""
    status = transformations[0].workgraph.status
    lists = {WorkgraphStatus.APPROVING_BLOCKED: ActionList.APPROVING}
    current = PHASES[status].actions if status in PHASES else lists.get(status)
    return [row for row in rows if row.list == current and row.result == ActionResult.FAILED]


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
        message=f"Signed off. Workgraph {transformations[0].workgraph.short_id} is Approving, and starts in full "
        "once any checks after this one have passed."
    )


def _sign_off(batch: Batch, transformations: list[Transformation], caller: Caller) -> None:
    action = _chosen(batch, transformations, ActionChoice())
    if action.name != SIGN_OFF:
        short_id = transformations[0].workgraph.short_id
        raise Refused(
            f"Workgraph {short_id} is ApprovingBlocked by {action.name}, not by a sign-off: "
            f"{action.message}. Possible now: actions force, actions rerun, extend-scout, cancel."
        )
    _require_signer(caller, transformations, action)
    _unblock(batch, transformations, action, force=True)


def _require_signer(caller: Caller, transformations: list[Transformation], action: Record) -> None:
    if action.name == SIGN_OFF and (role := action.args.get("role")):
        caller.require(role, "This sign-off")
    else:
        require_control(caller, transformations[0].workgraph)


def _chosen(batch: Batch, transformations: list[Transformation], choice: ActionChoice) -> Record:
    failed = blocking(actions.of_workgraph(batch.db, batch.key), transformations)
    transformation = choice.member and pick_transformation(transformations, choice.member).name
    chosen = [
        action
        for action in failed
        if transformation in (None, action.member)
        and choice.action in (None, action.name, str(action.id))
    ]
    if len(chosen) == 1:
        return chosen[0]
    workgraph = transformations[0].workgraph
    names = ", ".join(f"{action.name} of {action.member or 'the workgraph'}" for action in failed)
    raise Refused(
        f"Workgraph {workgraph.short_id} is {workgraph.status}, and only a failed action can be forced "
        f"or rerun. Possible now: {f'naming one of {names}' if failed else 'waiting, as none has failed'}."
    )


def _unblock(
    batch: Batch, transformations: list[Transformation], action: Record, *, force: bool
) -> None:
    if force:
        actions.force(batch.db, action.id, batch.author)
    else:
        actions.reset(batch.db, action.id)
    why = f"{action.name} {'forced to Passed' if force else 'reset to run again'}"
    workgraph = transformations[0].workgraph
    if action.member is None:
        move_workgraph(batch, workgraph, WorkgraphStatus.APPROVING, why)
    else:
        move_transformation(
            batch,
            pick_transformation(transformations, action.member),
            PHASES[workgraph.status].running,
            why,
        )
    batch.wake(Role.STEER, batch.key)
