"""Binding plugins: each exists, suits its extension point, and accepts its arguments."""

from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.parsing import Map, Place, Seq, locate
from tsworkers.model.errors import NotFound, PluginError, suggest
from tsworkers.model.hints import ActionHint, HookHint, Plugin
from tsworkers.plugins import registry
from tsworkers.plugins.points import Point


@dataclass(frozen=True)
class Bound:
    plugin: Plugin
    # Both None if the binding has a problem.
    loaded: registry.LoadedPlugin | None = None
    args: BaseModel | None = None


class Binder:
    """Binds the plugins of one hint, and remembers their versions."""

    def __init__(
        self, diagnostics: Diagnostics, directory: str, node: object, place: Place
    ) -> None:
        self._diagnostics = diagnostics
        self._directory = directory
        self._node = node
        self._place = place
        self.versions: dict[str, str] = {}

    def bind(self, point: Point, hint: Plugin | HookHint | ActionHint) -> Bound:
        failed = Bound(Plugin(name=hint.name, args=hint.args))
        node = _written(self._node, hint)
        place = node.place if node else self._place
        try:
            loaded = registry.load(point.kind, hint.name)
        except (NotFound, PluginError) as error:
            self._diagnostics.error("unknown-plugin", str(error), place)
            return failed
        if misfit := point.misfit(loaded):
            self._diagnostics.error("misplaced-plugin", misfit, place)
            return failed
        args = self._parse(loaded, hint.args, node and node.get("args"), place)
        if args is None:
            return failed
        self.versions[str(loaded)] = loaded.version
        stored = args.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return Bound(Plugin(name=hint.name, args=stored), loaded, args)

    def _parse(
        self, loaded: registry.LoadedPlugin, args: dict[str, object], node: object, place: Place
    ) -> BaseModel | None:
        for name in (unknown := loaded.unknown_arguments(args)):
            message = f"{loaded} has no argument '{name}'. {suggest(name, loaded.arguments)}"
            self._diagnostics.error("unknown-argument", message, locate(node, [name], place))
        try:
            parsed = loaded.parse(
                {k: v for k, v in args.items() if k not in unknown}, self._directory
            )
        except ValidationError as error:
            rules = ("unknown-argument", "bad-argument")
            self._diagnostics.report(error, loaded.args_model, node, place, str(loaded), rules)
            return None
        return None if unknown else parsed


def _written(node: object, hint: Plugin | HookHint | ActionHint) -> Map | None:
    """Find a binding's node in the document, or return None if it comes from a default."""
    if isinstance(node, Map):
        names = (node.get(key) for key in ("name", "hook", "action"))
        if hint.name in names and (node.get("args") or {}) == hint.args:
            return node
    children = node.values() if isinstance(node, Map) else node if isinstance(node, Seq) else ()
    return next(filter(None, (_written(child, hint) for child in children)), None)
