"""Rewriting a plain workflow as a workgraph.

cwltool first loads the whole of it, and so decides whether it is valid. `dividing.py` then makes a part of
each step, whose process is an excerpt of the workflow. If it cannot, the one part is the workflow itself.
Each part becomes a step with a `dirac:Transformation`, and the elements that it scatters over become fed
inputs. `fitting.py` gives the rest of the compiler their wiring and their processes.
"""

import json
from collections import Counter
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from tsworkers.compiler import defaults
from tsworkers.compiler.bundling import Sources
from tsworkers.compiler.constants import Constants
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Hint, Step, WorkgraphInput, usable_name
from tsworkers.compiler.parsing import Map, placed
from tsworkers.compiler.plain.dividing import Divider, body_of
from tsworkers.compiler.plain.parts import Intake, OneJob, Part, Parts
from tsworkers.compiler.processes import Body, digest
from tsworkers.cwl.load import LoadedProcess, misfit
from tsworkers.model.definition import JOB_STEP
from tsworkers.model.identity import Json
from tsworkers.model.jobs import ELEMENT_KEY
from tsworkers.model.values import files_in
from tsworkers.settings import Settings
from tsworkers.storage import Storage

ELEMENTS_FEEDER = "Elements"


@dataclass
class Rewritten:
    # Its steps have only their hints and outputs.
    document: Document
    constants: Constants
    parts: Parts
    # For each part that has rows, the fed inputs that bring them, the first with the values.
    columns: dict[str, list[str]]

    @property
    def array_outputs(self) -> list[str]:
        return [name for name, source in self.parts.outputs.items() if source in self.parts.arrays]

    @property
    def elements(self) -> dict[str, Any]:
        return {part.name: part.rows for part in self.parts.parts}


def rewrite(
    document: Document, sources: Sources, settings: Settings, diagnostics: Diagnostics
) -> Rewritten | None:
    whole = body_of(document, JOB_STEP, document.reference, sources, set(), diagnostics)
    if whole is None:
        return None
    if not document.steps:
        # cwltool has read the inputs, and will fill in their defaults.
        nodes = {name: Map(document.workflow.place) for name in whole.loaded.inputs}
        document = replace(
            document, inputs={n: WorkgraphInput(n, v, None) for n, v in nodes.items()}
        )
    constants = Constants(document, sources, Storage(settings), diagnostics)
    _check_interface(document, whole.loaded, constants, diagnostics)
    if diagnostics.failed:
        return None
    divider = Divider(document, whole.loaded, sources, constants)
    try:
        parts = divider.parts()
        for note, place in divider.notes:
            diagnostics.warning("one-job", note, place)
    except OneJob as why:
        if document.workflow["class"] == "Workflow":
            diagnostics.warning(
                "one-job", f"the workflow runs as one job, as {why}.", document.workflow.place
            )
        attachments = constants.attachments([constants.value(name) for name in document.inputs])
        if attachments:
            whole = (
                body_of(document, JOB_STEP, document.reference, sources, attachments, diagnostics)
                or whole
            )
        parts = _undivided(document, whole)
    return _as_workgraph(document, parts, constants)


def _check_interface(
    document: Document, whole: LoadedProcess, constants: Constants, diagnostics: Diagnostics
) -> None:
    for name, input_ in document.inputs.items():
        if (value := constants.value(name)) is None:
            if whole.inputs[name].required:
                message = (
                    f"'{name}' has no value. Give it in an inputs file, or give it a `default`."
                )
                diagnostics.error_on_submission("missing-input", message, input_.node.place)
        elif fault := misfit(whole, name, value, strict=False):
            message = f"the value of '{name}' does not fit the process: {fault[:300]}."
            diagnostics.error("type-mismatch", message, input_.node.place)
    for name in whole.outputs:
        if not usable_name(name):
            message = f"the output '{name}' cannot be the name of a folder. Rename it."
            diagnostics.error("unsupported", message, document.workflow.place)


def _undivided(document: Document, whole: Body) -> Parts:
    outputs = whole.loaded.outputs
    intakes = {name: Intake(name) for name in document.inputs}
    arrays = [name for name, output in outputs.items() if output.always_array]
    part = Part(JOB_STEP, document.workflow.place, whole, intakes, arrays, whole=True)
    return Parts([part], {name: f"{JOB_STEP}/{name}" for name in outputs})


def _as_workgraph(document: Document, parts: Parts, constants: Constants) -> Rewritten:
    used = {*parts.outputs.values(), *(i.source for p in parts.parts for i in p.intakes.values())}
    inputs, steps, columns = {}, {}, dict[str, list[str]]()
    for part in parts.parts:
        place, intakes = part.place, part.intakes.values()
        gathers = not any(i.spread for i in intakes) and any(
            i.source in parts.arrays for i in intakes
        )
        packer = defaults.GATHERING_PACKER if gathers else defaults.PACKER.name
        outputs = {
            name: place for name in part.body.loaded.outputs if f"{part.name}/{name}" in used
        }
        hint = Hint(placed({"packer": {"name": packer}}, place), place)
        steps[part.name] = Step(part.name, Map(place), hint, {}, outputs)
        for position, elements in enumerate(_columns(part, constants), 1):
            name = f"{part.name}.element" + (f".{position}" if position > 1 else "")
            feeder = placed({"name": ELEMENTS_FEEDER, "args": {"elements": elements}}, place)
            inputs[name] = WorkgraphInput(name, Map(place), Hint(feeder, place))
            columns.setdefault(part.name, []).append(name)
    return Rewritten(
        replace(document, inputs=inputs, steps=steps, outputs={}), constants, parts, columns
    )


def _columns(part: Part, constants: Constants) -> list[list[Json]]:
    """The inputs for a part's rows. An input has one file, so a row's other files come as its partners.

    An input is known by its row's values and not by their position, so that a revision finds its job.
    """
    rows = [constants.stored(row, part.body.entry) for row in part.rows]
    files = [
        list(dict.fromkeys(file["lfn"] for file in files_in(row) if "lfn" in file)) for row in rows
    ]
    columns: list[list[Json]] = [[] for _ in range(max([1, *map(len, files)]) if rows else 0)]
    seen = Counter[str]()
    for row, lfns in zip(rows, files, strict=True):
        seen[text := json.dumps(row, sort_keys=True)] += 1
        descriptor: Json = {ELEMENT_KEY: text} | ({"repeat": seen[text]} if seen[text] > 1 else {})
        for column, lfn in zip_longest(columns, lfns):
            element = {
                "descriptor": descriptor if column is columns[0] else {"of": digest(descriptor)}
            }
            column.append(
                element | ({"lfn": lfn, "on_host": lfn in constants.files} if lfn else {})
            )
    return columns
