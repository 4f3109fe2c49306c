"""The extension points: what each one passes to a plugin, by name and by annotation."""

from dataclasses import dataclass

from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.statuses import ActionList
from tsworkers.plugins.registry import Kind, LoadedPlugin
from tsworkers.ports import Catalogue, Housekeeping, Inspection, Partners, WorkgraphView
from tsworkers.settings import Settings
from tsworkers.storage import Storage

_ANYWHERE = (Settings, Storage, Catalogue, WorkgraphView, Workgraph)
_TRANSFORMATIONS = (*_ANYWHERE, Transformation)


@dataclass(frozen=True)
class Point:
    name: str
    kind: Kind
    keywords: tuple[str, ...]
    injected: tuple[type, ...]
    # The keyword without which a plugin cannot have been meant for this point.
    essential: str | None = None

    def misfit(self, plugin: LoadedPlugin) -> str | None:
        """Return why a plugin cannot be bound to this extension point, or None if it can."""
        if self.essential and self.essential not in plugin.parameters:
            return f"{plugin} cannot be used as {self.name}: it does not take `{self.essential}`."
        for name, annotation in plugin.parameters.items():
            if name not in (*self.keywords, *plugin.optional) and annotation not in self.injected:
                return f"{plugin} cannot be used as {self.name}, which has no `{name}` to pass it."
        return None


FEEDER = Point(
    "a feeder",
    "feeder",
    ("feeder_state", "scouting", "input_overview", "replay_to", "draining"),
    _TRANSFORMATIONS,
)
PACKER = Point(
    "a packer",
    "packer",
    ("inputs", "flush", "feeder_active", "input_overview"),
    (*_TRANSFORMATIONS, Partners),
    "inputs",
)
FAILURE_HOOK = Point(
    "HandleFailedInput", "hook", ("failed_inputs",), _TRANSFORMATIONS, "failed_inputs"
)
TRANSFORMATION_HOOK = Point(
    "a transformation's Active hook", "hook", ("hook_state",), _TRANSFORMATIONS
)
WORKGRAPH_HOOK = Point("a workgraph's Active hook", "hook", ("hook_state",), _ANYWHERE)
SCOUTING_HOOK = Point("ScoutingToApproving", "hook", ("hook_state", "sample"), _ANYWHERE)

_STATE = ("action_state",)
ACTIONS = {
    ActionList.APPROVING: Point("an approving action", "action", _STATE, _ANYWHERE),
    ActionList.FINALIZING: Point(
        "a Finalizing action", "action", _STATE, (*_TRANSFORMATIONS, Inspection)
    ),
    ActionList.ARCHIVING: Point(
        "an Archiving action", "action", _STATE, (*_TRANSFORMATIONS, Housekeeping)
    ),
    ActionList.CLEANING: Point(
        "a Cleaning action", "action", _STATE, (*_TRANSFORMATIONS, Housekeeping)
    ),
}
