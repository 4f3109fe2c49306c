"""Writing one step of a workflow, or some of its outputs, as a workflow of its own.

The step is copied as it is, with its `scatter`, `when`, `valueFrom` and `pickValue`, and only its sources
are renamed. So cwltool gives all of these their meaning, and a job that is handed an array of one
element does what the whole workflow would do for that element.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from tsworkers.compiler.document import Document, Link, Step
from tsworkers.compiler.plain.parts import Intake, unused

_ANYTHING = ["null", "Any"]


@dataclass
class Excerpt:
    workflow: dict[str, Any] = field(default_factory=dict)
    intakes: dict[str, Intake] = field(default_factory=dict)


def of_step(document: Document, step: Step, spread: Collection[str]) -> Excerpt:
    """`spread` names the step's inputs that are divided among its jobs."""
    writer = _Writer(document, step.outputs)
    name = unused(step.name, writer.taken)
    copy = _without(step.node, "id") | {
        "in": {
            key: writer.relinked(link, "source", spread=key in spread)
            for key, link in step.inputs.items()
        },
        "out": list(step.outputs),
    }
    if "scatter" in copy:
        copy["scatter"] = scattered(step)
    if isinstance(run := copy.get("run"), str) and run.startswith("#"):
        copy["run"] = document.reference.partition("#")[0] + run
    outputs = {key: {"type": _ANYTHING, "outputSource": f"{name}/{key}"} for key in step.outputs}
    return writer.excerpt({name: copy}, outputs)


def of_outputs(document: Document, names: list[str]) -> Excerpt:
    writer = _Writer(document, names)
    outputs = {name: writer.relinked(document.outputs[name], "outputSource") for name in names}
    return writer.excerpt({}, outputs)


def scattered(step: Step) -> list[str]:
    written = step.node.get("scatter") or []
    return [name.rpartition("/")[2].lstrip("#") for name in _listed(written)]


class _Writer:
    def __init__(self, document: Document, outputs: Iterable[str]) -> None:
        self._document = document
        # A workflow's inputs, steps and outputs share their names.
        self.taken = set(outputs)
        self._names: dict[Intake, str] = {}

    def relinked(self, link: Link, key: str, *, spread: bool = False) -> dict[str, Any]:
        copy = _without(link.node, "id", key)
        if names := [self._name(Intake(source, spread)) for source in link.sources]:
            copy[key] = names if isinstance(link.node[key], list) else names[0]
        return copy

    def excerpt(self, steps: dict[str, Any], outputs: dict[str, Any]) -> Excerpt:
        original = self._document.workflow
        workflow = {key: original[key] for key in ("requirements", "hints") if key in original} | {
            "class": "Workflow",
            "inputs": {name: self._declaration(intake) for intake, name in self._names.items()},
            "steps": steps,
            "outputs": outputs,
        }
        return Excerpt(workflow, {name: intake for intake, name in self._names.items()})

    def _name(self, intake: Intake) -> str:
        if intake not in self._names:
            self._names[intake] = unused(intake.source.replace("/", "."), self.taken)
        return self._names[intake]

    def _declaration(self, intake: Intake) -> dict[str, Any]:
        """The whole workflow has been checked, so an edge needs no type. An input keeps its own."""
        if intake.from_a_step:
            return {"type": _ANYTHING}
        return _without(self._document.inputs[intake.source].node, "id", "default")


def _without(node: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in node.items() if key not in keys}


def _listed(written: Any) -> list[str]:
    return written if isinstance(written, list) else [written]
