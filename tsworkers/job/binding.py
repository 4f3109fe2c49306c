"""Turning a parcel into a CWL input object."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, urljoin

from tsworkers.cwl.load import LoadedProcess, Parameter, misfit
from tsworkers.job.errors import JobFailed
from tsworkers.job.staging import Stager
from tsworkers.model.cells import number_in, value_of
from tsworkers.model.definition import PlainValues, parameter_of
from tsworkers.model.identity import Json, seed_of
from tsworkers.model.jobs import ELEMENT_KEY, VALUE_FILE, VALUE_FORMAT, WHOLE_FORMAT, Job, JobInput
from tsworkers.model.values import joined, located_in
from tsworkers.storage.versions import stored_constant

_NUMERIC = frozenset({"int", "long", "float", "double"})
_DESCRIPTOR = "descriptor."


class Binder:
    def __init__(self, job: Job, process: LoadedProcess, stager: Stager) -> None:
        self._job = job
        self._process = process
        self._stager = stager

    def input_object(self) -> dict[str, Any]:
        job, values = self._job, dict[str, Any]()
        if job.plain:
            return self._plain_object(job.plain)
        # By parameter: the names of its sources, in the document's order.
        sources: dict[str, list[str]] = defaultdict(list)
        fed = job.partners | ({job.driving_input: job.inputs} if job.driving_input else {})
        for name in sorted(fed, key=lambda name: int(name.partition("#")[2] or 0)):
            sources[parameter_of(name)].append(name)
        for name, parameter in self._process.inputs.items():
            if name in sources:
                merged = [
                    [
                        self._value(parameter, input_, shared=source in job.shared)
                        for input_ in fed[source]
                    ]
                    for source in sources[name]
                ]
                values[name] = _as_asked(parameter, merged, flattened=name in job.flattened)
            elif parameter.parcel_value:
                values[name] = self._parcel_value(parameter, parameter.parcel_value)
            elif name in job.constants:
                values[name] = self._constant(job.constants[name])
        return values

    def _plain_object(self, plain: PlainValues) -> dict[str, Any]:
        """In a plain workflow each value arrives as it was made, whatever the process asks for."""
        job = self._job
        given, fed = dict(job.constants), dict(job.partners)
        if job.driving_input in self._process.inputs:
            fed[job.driving_input] = job.inputs
        elif job.driving_input:
            given |= json.loads(job.inputs[0].descriptor[ELEMENT_KEY])
        values = {name: self._constant(value) for name, value in given.items()}
        # Its other fed inputs only bring the files that its element names.
        for name in fed.keys() & self._process.inputs.keys():
            entries = [
                (
                    self._as_made(lfn, shared=name in job.shared),
                    job.files[lfn].format == WHOLE_FORMAT,
                )
                for lfn in filter(None, (input_.lfn for input_ in fed[name]))
            ]
            if not entries:
                raise JobFailed(f"no job has made '{name}'")
            values[name] = joined(entries) if name in plain.array_inputs else entries[0][0]
        return values

    def _as_made(self, lfn: str, *, shared: bool) -> object:
        version = self._job.files[lfn]
        path = self._stager.stage(lfn, constant=shared, with_secondary=bool(version.secondary))
        if version.format in (VALUE_FORMAT, WHOLE_FORMAT):
            return _read_value(path)
        file: Json = _named(lfn) | {"location": path.as_uri()}
        if version.format:
            file["format"] = version.format
        for name in sorted(version.secondary):
            self._stager.look_for(beside := path.with_name(name))
            file.setdefault("secondaryFiles", []).append(
                _named(name) | {"location": beside.as_uri()}
            )
        return file

    def _value(self, parameter: Parameter, input_: JobInput, *, shared: bool) -> object:
        if input_.lfn is None:
            return _seed(parameter, input_.descriptor)
        format_ = self._job.files[input_.lfn].format if input_.lfn in self._job.files else None
        if format_ == VALUE_FORMAT:
            return _read_value(self._stager.stage(input_.lfn, constant=shared))
        if parameter.types == {"string"}:
            return self._stager.url(input_.lfn, constant=shared)
        file = _named(input_.lfn) | {"location": self._staged(input_.lfn, constant=shared)}
        if file["class"] == "File" and (format_ := self._format(parameter, format_)):
            file["format"] = format_
        return file

    def _format(self, parameter: Parameter, real: str | None) -> str | None:
        """A file keeps its format. One that has none is given the first that is asked for."""
        declared = parameter.declaration.get("format") or []
        asked: list[str] = declared if isinstance(declared, list) else [declared]
        if real and asked and real not in asked:
            self._process.trust_format(real, asked[0])
        return real or next(iter(asked), None)

    def _constant(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._constant, value))
        if not isinstance(value, dict):
            return value
        if value.get("class") not in ("File", "Directory", "URL"):
            return {key: self._constant(item) for key, item in value.items()}
        rest = {
            k: self._constant(v)
            for k, v in value.items()
            if k not in ("replicas", "bundled", "lfn")
        }
        if "bundled" in value:
            return rest | {
                "location": urljoin(self._process.tool.tool["id"], quote(value["bundled"]))
            }
        if (stored := stored_constant(value)) is None:
            return rest
        if value["class"] == "URL":
            return self._stager.url(stored.lfn, constant=True)
        return rest | {"location": self._staged(stored.lfn, constant=True)}

    def _staged(self, lfn: str, *, constant: bool) -> str:
        with_secondary = self._process.takes_secondary_files and not lfn.endswith("/")
        return self._stager.stage(lfn, constant=constant, with_secondary=with_secondary).as_uri()

    def _parcel_value(self, parameter: Parameter, marker: str) -> object:
        job = self._job
        if marker == "parcel_id":
            return str(job.parcel_id)
        if marker == "output_prefix":
            return f"{job.transformation_id:08d}_{job.parcel_id:08d}"
        if marker == "inputs":
            file = self._stager.directory / "inputs.json"
            file.write_text(json.dumps([input_.model_dump() for input_ in job.inputs]))
            return {"class": "File", "location": file.as_uri()}
        return _shared_value(parameter, marker, [input_.descriptor for input_ in job.inputs])


def _as_asked(parameter: Parameter, sources: list[list[object]], *, flattened: bool) -> object:
    """Merge an input's sources as `linkMerge` does, into the shape that the process takes."""
    if parameter.nested and not flattened:
        return sources
    values = [value for source in sources for value in source]
    if parameter.array or (len(sources) > 1 and "Any" in parameter.types):
        return values
    if len(values) > 1:
        raise JobFailed(
            f"input '{parameter.name}' takes one value, but the parcel has several for it. "
            "Make it an array, or use the PerInput packer"
        )
    return values[0] if values else None


def _named(lfn: str) -> dict[str, str]:
    return {
        "class": "Directory" if lfn.endswith("/") else "File",
        "basename": PurePosixPath(lfn).name,
    }


def _read_value(stored: Path) -> object:
    try:
        text = (stored / VALUE_FILE if stored.is_dir() else stored).read_bytes()
    except FileNotFoundError:  # as in an outline, for which nothing is staged
        raise JobFailed("a value that another job made cannot be read") from None
    return located_in(json.loads(text), stored.as_uri())


def unusable(process: LoadedProcess, driving: str, lfn: str | None, descriptor: Json) -> str | None:
    """Why no job of a process could take such an input, if none could."""
    fed = process.inputs[driving]
    if lfn is not None and not fed.types & {"File", "Directory", "string", "Any"}:
        return f"'{driving}' takes seeds, not files"
    if lfn is None and not fed.types & {"int", "long", "string", "Any"}:
        return f"'{driving}' takes files, so it needs an LFN"
    if lfn is None and seed_of(descriptor) is None:
        return "an input with no LFN needs a `Seed` in its descriptor"
    values = {} if lfn else {driving: _seed(fed, descriptor)}
    for name, parameter in process.inputs.items():
        if (marker := parameter.parcel_value or "").startswith(_DESCRIPTOR):
            values[name] = _shared_value(parameter, marker, [descriptor])
            if values[name] is None and parameter.required:
                return f"its descriptor lacks '{marker.removeprefix(_DESCRIPTOR)}'"
    for name, value in values.items():
        if value is not None and misfit(
            process, name, [value] if name == driving and fed.array else value
        ):
            return f"{value!r} does not fit the type of '{name}'"
    return None


def _shared_value(parameter: Parameter, marker: str, descriptors: Sequence[Json]) -> object:
    key = marker.removeprefix(_DESCRIPTOR)
    first, *others = (_as_typed(parameter, value_of(descriptor, key)) for descriptor in descriptors)
    if any(value != first for value in others):
        raise JobFailed(f"the parcel's inputs differ in '{key}'. Use a packer that groups by it")
    return first


def _seed(parameter: Parameter, descriptor: Json) -> object:
    if (seed := seed_of(descriptor)) is None:
        raise JobFailed("an input has neither an LFN nor a `Seed` in its descriptor")
    return str(seed) if parameter.types == {"string"} else _as_typed(parameter, seed)


def _as_typed(parameter: Parameter, value: object) -> object:
    """A `string` gets a table's cell as it was typed, and a numeric input the number in it."""
    if "Any" in parameter.types or (number := number_in(value)) is None:
        return value
    if not parameter.types & _NUMERIC:
        return str(value)
    return value if isinstance(value, str) and "string" in parameter.types else number
