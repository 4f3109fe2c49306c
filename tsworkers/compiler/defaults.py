"""Resolving hints: built-in defaults, then the installation's, the type's and the document's."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from tsworkers.model.hints import ActionHint, HookHint, Plugin, TransformationHint, WorkgraphHint
from tsworkers.model.statuses import ActionList
from tsworkers.plugins import SignOff, registry

Hint = TypeVar("Hint", WorkgraphHint, TransformationHint)

EDGE_FEEDER = "Edge"
GATHERING_PACKER = "All"
INDEX_PACKER = Plugin(name="FixedSize", args={"group_size": 1000})
PACKER = Plugin(name="PerInput")
FAILURE_HOOK = HookHint(hook="RetryUntilMaxErrors")
SCOUTING_HOOK = HookHint(hook="AcceptWhenSettled")
TARGET_HOOK = HookHint(hook="ReachTarget")
# A step with no fed input runs once.
ONCE = Plugin(name="IntegerFeeder", args={"max_count": 1})

# What stands before and after the listed actions. Theirs may need the files and the rows.
_AROUND: dict[ActionList, tuple[list[str], list[str]]] = {
    ActionList.FINALIZING: (
        ["ReconcileFeederInputs", "NoInputProcessedTwice", "CheckOutputFiles"],
        [],
    ),
    ActionList.ARCHIVING: (
        [],
        ["RemoveIntermediateFiles", "CleanIntermediates", "CleanDatabaseEntries"],
    ),
    ActionList.CLEANING: (
        ["CancelInFlightParcels"],
        [
            "RemoveOutputFiles",
            "RemoveIntermediateFiles",
            "CleanIntermediates",
            "CleanDatabaseEntries",
        ],
    ),
}


def layered(*layers: Hint) -> Hint:
    merged: dict[str, Any] = {}
    for layer in layers:
        merged = _merge(merged, layer)
    return type(layers[0]).model_validate(merged)


def _merge(below: dict[str, Any], above: BaseModel) -> dict[str, Any]:
    merged = dict(below)
    for name in above.model_fields_set:
        value = getattr(above, name)
        if name in ("hooks", "actions", "requirements_template"):
            merged[name] = _merge(below.get(name, {}), value)
        elif name == "approving" or name in ActionList.__members__.values():
            # A document can retune a configured check, but cannot take away a sign-off.
            replaced = {a.name for a in value if not registry.declares("action", a.name, SignOff)}
            kept = [a for a in below.get(name, []) if a.name not in replaced and a not in value]
            merged[name] = [*kept, *value]
        elif name == "output_sandbox":
            merged[name] = [*below.get(name, []), *value]
        else:
            merged[name] = value
    return merged


def action_list(list_: ActionList, listed: Sequence[ActionHint]) -> list[ActionHint]:
    before, after = _AROUND[list_]
    own = [action for action in listed if action.name not in (*before, *after) or action.args]
    return [*(ActionHint(action=n) for n in before), *own, *(ActionHint(action=n) for n in after)]
