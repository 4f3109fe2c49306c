"""Which commands are possible now. Refusals, the command line and the dashboard all use this."""

from collections.abc import Callable, Sequence

from tsworkers.db.actions import ActionRow
from tsworkers.model.commands import WorkgraphCommand
from tsworkers.model.entities import Transformation, Transformations, Workgraph
from tsworkers.model.errors import Refused
from tsworkers.model.hints import Plugin
from tsworkers.model.identity import short_id
from tsworkers.model.machines import PHASES
from tsworkers.model.reports import Offer
from tsworkers.model.statuses import (
    CANCELLED_STATUSES,
    COMPLETED_STATUSES,
    LIVE_INPUTS,
    LIVE_PARCELS,
    RUNNING_STATUSES,
    SCOUTING_STATUSES,
    ActionList,
    ActionResult,
    Closing,
    ParcelStatus,
)
from tsworkers.model.statuses import TransformationStatus as T
from tsworkers.model.statuses import WorkgraphStatus as W
from tsworkers.model.wording import plural
from tsworkers.plugins import SignOff, registry


def _running(workgraph: Workgraph) -> bool:
    return workgraph.status in RUNNING_STATUSES and not (
        workgraph.stopping or workgraph.superseded_by
    )


def _deletable(workgraph: Workgraph) -> bool:
    if workgraph.deletion or workgraph.status in CANCELLED_STATUSES:
        return True
    return workgraph.replaced if workgraph.superseded_by else workgraph.status in COMPLETED_STATUSES


def _open(workgraph: Workgraph) -> bool:
    return workgraph.status is W.NEW or _running(workgraph)


_LEGAL: dict[str, Callable[[Workgraph], bool]] = {
    **{command.value: command.legal for command in WorkgraphCommand},
    "extend-scout": lambda w: w.status in SCOUTING_STATUSES,
    "pause": _running,
    "resume": _running,
    "flush": _running,
    "feeder": lambda w: _open(w) and w.closing is not Closing.DRAIN,
    "requirements": _open,
    "inputs": _running,
    "parcels": lambda w: w.status in RUNNING_STATUSES or w.status is W.CANCELLING,
    "actions": lambda w: w.status is W.APPROVING_BLOCKED or w.status in PHASES,
    "delete": _deletable,
}
# The status that each of these also needs of the transformation.
_OF_TRANSFORMATION = {"pause": T.ACTIVE, "flush": T.ACTIVE, "resume": T.PAUSED}


def possible(workgraph: Workgraph) -> list[str]:
    return [name for name, legal in _LEGAL.items() if legal(workgraph)]


def offers(transformations: Transformations) -> list[Offer]:
    """The `WorkgraphCommand`s that are possible, each with what it would destroy."""

    def parcels(*statuses: ParcelStatus) -> int:
        return sum(each.parcels.count(*statuses) for each in transformations)

    counts = {
        "inputs": plural(sum(each.inputs.count(*LIVE_INPUTS) for each in transformations), "input"),
        "parcels": plural(parcels(*LIVE_PARCELS), "parcel"),
        "done": plural(parcels(ParcelStatus.DONE), "finished parcel"),
    }
    return [
        Offer(name=command, warning=command.warning.format_map(counts))
        for command in WorkgraphCommand
        if command.legal(transformations[0].workgraph)
    ]


def possible_for(transformation: Transformation) -> list[str]:
    """List the commands on a transformation that its status and its workgraph's status allow."""
    own = [name for name, status in _OF_TRANSFORMATION.items() if status is transformation.status]
    feeder = ["feeder"] if transformation.definition.evaluates else []
    names = (*own, *feeder, "requirements", "inputs")
    return [name for name in names if _LEGAL[name](transformation.workgraph)]


def possible_for_parcel(workgraph: Workgraph, status: ParcelStatus) -> list[str]:
    if status not in LIVE_PARCELS or not _LEGAL["parcels"](workgraph):
        return []
    return ["fail" if status is ParcelStatus.COMPLETING else "cancel"]


def blocking(actions: Sequence[ActionRow], workgraph: Workgraph) -> list[ActionRow]:
    """Return the failed actions of the workgraph's current action list, ignoring earlier lists."""
    status, lists = workgraph.status, {W.APPROVING_BLOCKED: ActionList.APPROVING}
    current = PHASES[status].actions if status in PHASES else lists.get(status)
    return [row for row in actions if row.list is current and row.result is ActionResult.FAILED]


def is_sign_off(action: ActionRow) -> bool:
    return registry.declares("action", action.name, SignOff)


def signer(action: ActionRow) -> str | None:
    """Return the role that a sign-off needs, or None if an operator or the owner may sign."""
    plugin = Plugin(name=action.name, args=action.args)
    return registry.attribute("action", plugin, "role") if is_sign_off(action) else None


def possible_for_action(workgraph: Workgraph, action: ActionRow) -> list[str]:
    if not blocking([action], workgraph):
        return []
    return ["approve"] if is_sign_off(action) else ["rerun", "force"]


def require(workgraph: Workgraph, command: str) -> None:
    if not _LEGAL[command](workgraph):
        closing = f", after a {workgraph.closing}" if workgraph.closing else ""
        state = f"workgraph {workgraph.short_id} is {workgraph.status}{closing}"
        if workgraph.superseded_by:
            waits = ", which is not Completed yet" if workgraph.awaits_revision else ""
            state += f", and is superseded by {short_id(workgraph.superseded_by)}{waits}"
        raise _refusal(command, state, possible(workgraph))


def require_of_transformation(transformation: Transformation, command: str) -> None:
    require(transformation.workgraph, command)
    if command not in (now := possible_for(transformation)):
        state = f"{transformation.reference} is {transformation.status}"
        raise _refusal(command, state, [name for name in now if name in _OF_TRANSFORMATION])


def require_of_parcel(
    workgraph: Workgraph, parcel_id: int, status: ParcelStatus, command: str
) -> None:
    require(workgraph, "parcels")
    if command not in (now := possible_for_parcel(workgraph, status)):
        state = f"parcel {parcel_id} is {status}"
        raise _refusal(f"parcels {command}", state, [f"parcels {name}" for name in now])


def _refusal(command: str, state: str, others: list[str]) -> Refused:
    instead = ", ".join(others or ["only read-only commands"])
    return Refused(f"`{command}` is not possible: {state}. Possible now: {instead}.")
