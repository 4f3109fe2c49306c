"""Expanding a document's shorthands into the steps that they stand for."""

from typing import cast

from tsworkers.compiler import defaults
from tsworkers.compiler.document import Document, Hint, Link, Step
from tsworkers.compiler.parsing import Map, Place, placed
from tsworkers.plugins import RunsProcess, registry


def expand_run_process(document: Document) -> None:
    """Turn each `RunsProcess` action's tool into a step that gathers the output and runs as a job."""
    for step in list(document.steps.values()):
        for action in _finalizing_actions(step):
            if not registry.declares("action", plugin := str(action.get("action")), RunsProcess):
                continue
            try:
                args = cast(
                    RunsProcess, registry.load("action", plugin).parse(action.get("args") or {})
                )
            except ValueError:
                continue  # reported when the action is bound
            place, name = action.place, args.step_name(step.name)
            step.outputs.setdefault(args.output, place)
            document.steps[name] = Step(
                name=name,
                node=_map(place, run=args.run),
                hint=Hint(_map(place, packer={"name": defaults.GATHERING_PACKER}), place),
                inputs={args.input: Link(_map(place), [f"{step.name}/{args.output}"])},
                outputs={args.result: place},
            )
            document.outputs[name] = Link(_map(place), [f"{name}/{args.result}"])


def _finalizing_actions(step: Step) -> list[Map]:
    node = step.hint.value if step.hint else None
    for key in ("actions", "Finalizing"):
        node = node.get(key) if isinstance(node, Map) else None
    return [action for action in node if isinstance(action, Map)] if isinstance(node, list) else []


def _map(place: Place, **fields: object) -> Map:
    return cast(Map, placed(fields, place))
