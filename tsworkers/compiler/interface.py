"""Checking that a step's `in` and `out` fit the process that it runs."""

import json
import re
from typing import Any

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Step
from tsworkers.cwl.load import LoadedProcess, Parameter, misfit
from tsworkers.model.errors import suggest
from tsworkers.model.naming import is_template

_DRIVING_TYPES = {"File", "string", "int", "long", "Any"}
# Types that can stand for each other along an edge. Whether a value really fits is for its job to find.
_KINDS = {kind: kind for kind in ("File", "Directory", "Any", "boolean")} | dict.fromkeys(
    ("int", "long", "float", "double"), "number"
)
_PARCEL_VALUE = re.compile(r"inputs|parcel_id|output_prefix|descriptor\..+")


class Interface:
    def __init__(self, step: Step, process: LoadedProcess, diagnostics: Diagnostics) -> None:
        self._step = step
        self._process = process
        self._diagnostics = diagnostics
        self._run = step.node.places["run"]

    def check_fed_input(self, name: str, sources: list[str], max_inputs: int | None) -> None:
        if (parameter := self._declared(name, needed=True)) is None:
            return
        place = self._step.inputs[name].node.place
        from_a_step = "/" in sources[0]
        if not (from_a_step or parameter.types & _DRIVING_TYPES):
            message = f"'{name}' is fed, so the process must take it as files, URLs or seeds."
            self._diagnostics.error("type-mismatch", message, place)
        elif (
            not (
                parameter.array
                or ("Any" in parameter.types and len(self._step.inputs[name].sources) > 1)
            )
            and (max_inputs or 1) > 1
        ):
            message = (
                f"a parcel has several values for it, but the process takes one '{name}'. "
                "Make it an array, such as File[]."
            )
            self._diagnostics.error("type-mismatch", message, place)

    def check_edges(self, name: str, sources: dict[str, frozenset[str]]) -> None:
        """Check that an input can take what these outputs make."""
        if (parameter := self._process.inputs.get(name)) is None:
            return
        for source, types in sources.items():
            if not takes(parameter, types):
                message = (
                    f"'{source}' makes {' or '.join(sorted(types))}, "
                    f"but '{name}' takes {' or '.join(sorted(parameter.types))}."
                )
                self._diagnostics.error(
                    "type-mismatch", message, self._step.inputs[name].node.place
                )

    def constants(self, values: dict[str, object], unsupplied: set[str]) -> dict[str, Any]:
        """Return the values of the step's inputs that are not fed, checked against the process."""
        constants = {}
        for name, link in self._step.inputs.items():
            if "valueFrom" in link.node:
                message = (
                    "`valueFrom` works only inside a `run` body. Use `default`, or move it there."
                )
                self._diagnostics.error("unsupported", message, link.node.places["valueFrom"])
            parameter = self._declared(name, needed=False) if name in values else None
            if parameter is None or parameter.parcel_value:
                continue
            if (value := values[name]) is not None:
                constants[name] = value
                if fault := misfit(self._process, name, value):
                    message = f"the value of '{name}' does not fit the process: {fault[:300]}."
                    self._diagnostics.error("type-mismatch", message, link.node.place)
            elif parameter.required or unsupplied.intersection(link.sources):
                self._diagnostics.error_on_submission(
                    "missing-input",
                    f"'{', '.join(link.sources) or name}' has no value. "
                    "Give it in an inputs file, or give it a `default`.",
                    link.node.place,
                )
        for name, parameter in self._process.inputs.items():
            if parameter.parcel_value:
                self._check_parcel_value(parameter)
            elif parameter.required and name not in self._step.inputs:
                message = f"the process of '{self._step.name}' requires '{name}'. Add it to `in`."
                self._diagnostics.error("missing-input", message, self._step.node.place)
        return constants

    def outputs(self, *, files_only: bool) -> list[str]:
        """List the step's outputs that are registered in the catalogue."""
        registered = []
        for name, place in self._step.outputs.items():
            parameter = self._process.outputs.get(name)
            if parameter is None:
                message = (
                    f"the process has no output '{name}'. {suggest(name, self._process.outputs)}"
                )
                self._diagnostics.error("unknown-source", message, place)
            elif _kept_aside(parameter) or (files_only and parameter.types != {"File"}):
                continue
            registered.append(name)
        return registered

    def markers(self, outputs: list[str], marker: str, kind: type) -> dict[str, Any]:
        declared = self._process.outputs
        found = {
            name: value
            for name in outputs
            if name in declared and (value := declared[name].marker(marker))
        }
        for name, value in list(found.items()):
            if not isinstance(value, kind) or (isinstance(value, str) and not is_template(value)):
                example = "'{sample}/{basename}'" if kind is str else "{file_type: DST}"
                message = f"dirac:{marker} of '{name}' must be like {example}."
                self._diagnostics.error("bad-value", message, self._run)
                del found[name]
        return dict(json.loads(json.dumps(found)))

    def _declared(self, name: str, *, needed: bool) -> Parameter | None:
        if name not in self._process.inputs:
            report = self._diagnostics.error if needed else self._diagnostics.warning
            message = f"the process has no input '{name}'. {suggest(name, self._process.inputs)}"
            report("unknown-input", message, self._step.inputs[name].node.place)
        return self._process.inputs.get(name)

    def _check_parcel_value(self, parameter: Parameter) -> None:
        value = parameter.parcel_value or ""
        if not _PARCEL_VALUE.fullmatch(value):
            known = ["inputs", "parcel_id", "output_prefix", "descriptor.KEY"]
            message = (
                f"'{parameter.name}' has no dirac:ParcelValue '{value}'. {suggest(value, known)}"
            )
            self._diagnostics.error("bad-value", message, self._run)
        elif (
            "." not in value
            and (needed := "File" if value == "inputs" else "string") not in parameter.types
        ):
            message = f"'{parameter.name}' receives the parcel's {value}, so it must be a {needed}."
            self._diagnostics.error("type-mismatch", message, self._run)


def takes(parameter: Parameter, types: frozenset[str]) -> bool:
    """Whether an input can take an output of these types. A `string` takes a file as its URL."""
    taken = {_KINDS.get(kind, "other") for kind in parameter.types}
    taken |= {"File", "Directory"} if parameter.types == {"string"} else set()
    made = {_KINDS.get(kind, "other") for kind in types}
    return not made or "Any" in made | taken or bool(made & taken)


def _kept_aside(output: Parameter) -> bool:
    return bool(output.marker("Sandbox") or output.marker("StatusReport"))
