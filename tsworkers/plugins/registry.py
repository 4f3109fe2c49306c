"""Finding plugins by entry point, and reading from a signature what each one takes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ValidationError

from tsworkers.model.errors import NotFound, PluginError, suggest
from tsworkers.model.hints import Plugin, Strict

Kind = Literal["feeder", "packer", "hook", "action"]
KINDS: tuple[Kind, ...] = ("feeder", "packer", "hook", "action")


class NoArgs(Strict):
    pass


@dataclass(frozen=True)
class LoadedPlugin:
    kind: Kind
    name: str
    version: str
    function: Callable[..., Any]
    # Each parameter's annotation, apart from `<kind>_args`.
    parameters: Mapping[str, object]
    optional: frozenset[str]
    args_model: type[BaseModel]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def sample_argument(self, args: Mapping[str, Any]) -> str | None:
        """Name the argument that sizes a feeder's scout: the first numeric `scouting_*`, else the first."""
        names = [name for name in self.arguments if name.startswith("scouting_")]
        return next(
            (n for n in names if isinstance(args.get(n), int | float)), names[0] if names else None
        )

    @property
    def arguments(self) -> list[str]:
        return [field.alias or name for name, field in self.args_model.model_fields.items()]

    def unknown_arguments(self, args: Mapping[str, Any]) -> list[str]:
        """List the arguments that the plugin does not take. pydantic would ignore a misspelt one."""
        open_ended = self.args_model.model_config.get("extra") == "allow"
        return [] if open_ended else [name for name in args if name not in self.arguments]

    def parse(self, args: Mapping[str, Any], directory: str | None = None) -> BaseModel:
        """Validate a plugin's arguments. Relative paths are resolved against the document's `directory`."""
        return self.args_model.model_validate(args, context={"directory": directory})


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"tsworkers.{kind}s")}


@cache
def load(kind: Kind, name: str) -> LoadedPlugin:
    entry = installed(kind).get(name)
    if entry is None:
        raise NotFound(
            f"no {kind} named '{name}' is installed. {suggest(name, installed(kind))} "
            "An extension's plugins must be installed beside tsworkers."
        )
    try:
        function = entry.load()
        hints = get_type_hints(function)
        signature = inspect.signature(function).parameters
    except Exception as error:
        raise PluginError(f"{kind} {name} ({entry.value}) cannot be loaded: {error!r}") from error
    args_model = hints.get(f"{kind}_args", NoArgs)
    untyped = f"{kind}_args" in signature and args_model is NoArgs
    if untyped or not (isinstance(args_model, type) and issubclass(args_model, BaseModel)):
        raise PluginError(f"{kind} {name} must annotate {kind}_args with a pydantic model.")
    named = {
        key: parameter
        for key, parameter in signature.items()
        if key != f"{kind}_args" and parameter.kind is not parameter.VAR_KEYWORD
    }
    return LoadedPlugin(
        kind=kind,
        name=name,
        version=f"{entry.dist.name} {entry.dist.version}" if entry.dist else "unknown",
        function=function,
        parameters={key: hints.get(key) for key in named},
        optional=frozenset(key for key, p in named.items() if p.default is not p.empty),
        args_model=args_model,
    )


def load_built_ins() -> None:
    """Load the built-in plugins now.

    Extensions are loaded only when needed: one may not survive a fork, or may not load at all.
    """
    for kind in KINDS:
        for name, entry in installed(kind).items():
            if entry.module.startswith("tsworkers."):
                load(kind, name)


def declares(kind: Kind, name: str, base: type[BaseModel]) -> bool:
    """Whether a plugin's arguments derive from `base`. False if the plugin is not installed."""
    try:
        return issubclass(load(kind, name).args_model, base)
    except (NotFound, PluginError):
        return False


def attribute(kind: Kind, plugin: Plugin, name: str) -> Any:
    """Return an attribute of a plugin's parsed arguments, or None if they do not have it."""
    try:
        return getattr(load(kind, plugin.name).parse(plugin.args), name, None)
    except (NotFound, PluginError, ValidationError):
        return None
