"""Dividing a plain workflow into parts: one for each step, and one for the outputs that need working out."""

import json
import posixpath
from collections.abc import Hashable
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any

from tsworkers.compiler.bundling import Sources
from tsworkers.compiler.constants import Constants
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Link, Step
from tsworkers.compiler.parsing import Map, Place, placed
from tsworkers.compiler.plain import excerpts
from tsworkers.compiler.plain.excerpts import Excerpt
from tsworkers.compiler.plain.parts import OneJob, Part, Parts, unused
from tsworkers.compiler.plain.scatters import Spread, spread_of
from tsworkers.compiler.processes import Bodies, Body
from tsworkers.cwl.load import LoadedProcess
from tsworkers.model.values import objects_in

OUTPUTS_STEP = "outputs"


class Divider:
    def __init__(
        self, document: Document, whole: LoadedProcess, sources: Sources, constants: Constants
    ) -> None:
        self._document = document
        self._whole = whole
        self._sources = sources
        self._constants = constants
        self._axes: dict[str, Hashable] = {}
        # What is spread less widely than it is scattered, and why.
        self.notes: list[tuple[str, Place]] = []

    def parts(self) -> Parts:
        """Raises OneJob if the steps cannot be run apart."""
        document = self._document
        self._require_separable()
        needs = {
            name: [
                s.partition("/")[0]
                for link in step.inputs.values()
                for s in link.sources
                if "/" in s
            ]
            for name, step in document.steps.items()
        }
        parts = [self._of_step(document.steps[n]) for n in TopologicalSorter(needs).static_order()]
        outputs = {
            name: link.sources[0] for name, link in document.outputs.items() if _direct(link)
        }
        if rest := [name for name in document.outputs if name not in outputs]:
            name = unused(OUTPUTS_STEP, set(document.steps))
            place = document.workflow.places["outputs"]
            excerpt = excerpts.of_outputs(document, rest)
            body = self._body(name, excerpt)
            arrays = [output for output in rest if self._whole.outputs[output].always_array]
            parts.append(Part(name, place, body, excerpt.intakes, arrays))
            outputs |= {output: f"{name}/{output}" for output in rest}
        return Parts(parts, {name: outputs[name] for name in document.outputs})

    def _require_separable(self) -> None:
        document = self._document
        if not document.steps:
            raise OneJob("it has no steps that could be run apart")
        if self._whole.updates_in_place:
            raise OneJob("a step updates files in place, so it could not be tried again by itself")
        links = [
            *document.outputs.values(),
            *(link for step in document.steps.values() for link in step.inputs.values()),
        ]
        made = (f"{step.name}/{name}" for step in document.steps.values() for name in step.outputs)
        if strange := {s for link in links for s in link.sources} - {*document.inputs, *made}:
            raise OneJob(f"the source '{min(strange)}' is not written as `input` or `step/output`")
        for name, input_ in document.inputs.items():
            if any(
                "inputs" in json.dumps(node.get(key))
                for node in objects_in(input_.node)
                for key in ("format", "secondaryFiles")
            ):
                raise OneJob(f"the declaration of '{name}' may depend on other inputs")
        # An excerpt lies beside the document, so what it copies must name files as seen from there.
        copied = (
            [step.node for step in document.steps.values()],
            [i.node for i in document.inputs.values()],
        )
        folder = posixpath.dirname(document.path)
        for node in objects_in([*copied, document.workflow.get("hints")]):
            if isinstance(node, Map) and any(
                posixpath.dirname(p.file) != folder for p in node.places.values()
            ):
                raise OneJob("some of it is imported from another folder")
        if "$base" in document.root:
            raise OneJob("it has a `$base`")

    def _of_step(self, step: Step) -> Part:
        spread = self._spread(step) if excerpts.scattered(step) else Spread()
        excerpt = excerpts.of_step(self._document, step, spread.inputs)
        body = self._body(step.name, excerpt)
        inner = body.loaded.only_step()
        if inner.scatters:
            message = (
                f"the scatters inside step '{step.name}' are not spread: a job runs all of it."
            )
            self.notes.append((message, step.node.places["run"]))
        arrays = [
            n for n in step.outputs if excerpts.scattered(step) or inner.outputs[n].always_array
        ]
        for name in arrays:
            source = f"{step.name}/{name}"
            self._axes[source] = (
                spread.axis if spread.inputs else step.name if excerpts.scattered(step) else source
            )
        names = {intake.source: name for name, intake in excerpt.intakes.items() if intake.spread}
        rows = [{names[source]: value for source, value in row.items()} for row in spread.rows]
        return Part(step.name, step.node.place, body, excerpt.intakes, arrays, rows)

    def _spread(self, step: Step) -> Spread:
        place = step.node.places["scatter"]
        try:
            spread = spread_of(step, self._constants, self._axes)
        except OneJob as why:
            self.notes.append((f"step '{step.name}' runs as one job, as {why}.", place))
            return Spread()
        if spread.inputs != excerpts.scattered(step):
            message = (
                f"step '{step.name}' has a job for each element of '{spread.inputs[0]}', "
                "which runs that row of the cross product."
            )
            self.notes.append((message, place))
        return spread

    def _body(self, name: str, excerpt: Excerpt) -> Body:
        quiet = Diagnostics(submitting=False)
        given = [
            self._constants.value(i.source) for i in excerpt.intakes.values() if not i.from_a_step
        ]
        body = body_of(
            self._document,
            name,
            excerpt.workflow,
            self._sources,
            self._constants.attachments(given),
            quiet,
        )
        if body is None:
            raise OneJob(f"'{name}' cannot be loaded by itself ({quiet.problems[0].message})")
        return body


def body_of(
    document: Document,
    name: str,
    run: Any,
    sources: Sources,
    attachments: set[str],
    diagnostics: Diagnostics,
) -> Body | None:
    """Load a process that inherits nothing, as it has all of the workflow's requirements itself."""
    place = Place(document.path, document.workflow.place.line)
    step = Step(name, placed({"run": run}, place), None, {}, {})
    return Bodies(replace(document, workflow=Map(place)), sources, diagnostics).of(
        step, attachments
    )


def _direct(output: Link) -> bool:
    """Whether an output is a step's, unchanged."""
    merged = len(output.sources) != 1 or output.node.keys() & {"linkMerge", "pickValue"}
    return not merged and "/" in output.sources[0]
