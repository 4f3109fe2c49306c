"""Which requests are legal in which state, and the refusal that says so."""

from collections.abc import Callable

from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.errors import Refused
from tsworkers.model.machines import PHASES, WORKGRAPH
from tsworkers.model.statuses import RUNNING_STATUSES, SCOUTING_STATUSES, Closing
from tsworkers.model.statuses import TransformationStatus as T
from tsworkers.model.statuses import WorkgraphStatus as W


def _running(workgraph: Workgraph) -> bool:
    return workgraph.status in RUNNING_STATUSES and not workgraph.stopping


def _open(workgraph: Workgraph) -> bool:
    return workgraph.status is W.NEW or _running(workgraph)


_LEGAL: dict[str, Callable[[Workgraph], bool]] = {
    "start": lambda w: w.status is W.NEW,
    "end-scout": lambda w: w.status is W.SCOUTING,
    "extend-scout": lambda w: w.status in SCOUTING_STATUSES,
    "approve": lambda w: w.status is W.APPROVING_BLOCKED,
    "drain": lambda w: w.status is W.ACTIVE and not w.stopping,
    "halt": lambda w: w.status is W.ACTIVE,
    "reopen": lambda w: w.status is W.FINALIZING,
    "archive": lambda w: w.status is W.COMPLETED,
    "cancel": lambda w: WORKGRAPH.allows(w.status, W.CANCELLING),
    "pause": _running,
    "resume": _running,
    "flush": _running,
    "feeder": lambda w: _open(w) and w.closing is not Closing.DRAIN,
    "requirements": _open,
    "inputs": _running,
    "parcels": lambda w: w.status in RUNNING_STATUSES or w.status is W.CANCELLING,
    "actions": lambda w: w.status is W.APPROVING_BLOCKED or w.status in PHASES,
}
_TRANSFORMATION_COMMANDS = {T.ACTIVE: ("pause", "flush"), T.PAUSED: ("resume",)}


def require(workgraph: Workgraph, command: str) -> None:
    if _LEGAL[command](workgraph):
        return
    possible = [name for name, legal in _LEGAL.items() if legal(workgraph)]
    closing = f", after a {workgraph.closing}" if workgraph.closing else ""
    raise Refused(
        f"`{command}` is not possible: workgraph {workgraph.short_id} is {workgraph.status}{closing}. "
        f"Possible now: {', '.join(possible or ['only looking'])}."
    )


def require_of_transformation(transformation: Transformation, command: str) -> None:
    require(transformation.workgraph, command)
    possible = _TRANSFORMATION_COMMANDS[transformation.status]
    if command not in possible:
        raise Refused(
            f"`{command}` is not possible: {transformation.reference} is {transformation.status}. "
            f"Possible now: {', '.join(possible)}."
        )
