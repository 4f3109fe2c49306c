"""Turning a parcel into a CWL input object."""

import json
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, urljoin

from tsworkers.cwl.load import LoadedProcess, Parameter
from tsworkers.job.errors import JobFailed
from tsworkers.job.staging import Stager
from tsworkers.model.identity import seed_of
from tsworkers.model.jobs import Job, JobInput
from tsworkers.storage import Storage


class Binder:
    def __init__(
        self,
        job: Job,
        process: LoadedProcess,
        storage: Storage,
        directory: Path,
        cache: Path | None = None,
    ) -> None:
        self._job = job
        self._process = process
        self._directory = directory
        self._stager = Stager(storage, directory, cache or directory / "constants")

    def input_object(self) -> dict[str, Any]:
        job, values = self._job, dict[str, Any]()
        fed = job.partners | {job.driving_input: job.inputs}
        for name, parameter in self._process.inputs.items():
            if name in fed:
                values[name] = self._fed(parameter, fed[name])
            elif parameter.parcel_value:
                values[name] = self._parcel_value(parameter.parcel_value)
            elif name in job.constants:
                values[name] = self._constant(parameter, job.constants[name])
        return values

    def _fed(self, parameter: Parameter, inputs: list[JobInput]) -> object:
        if len(inputs) > 1 and not parameter.array:
            raise JobFailed(
                f"input '{parameter.name}' takes one value, but the packer made a parcel of "
                "several. Make it an array, or use the PerInput packer"
            )
        values = [self._value(parameter, input_) for input_ in inputs]
        return values if parameter.array else values[0]

    def _value(self, parameter: Parameter, input_: JobInput) -> object:
        if input_.lfn is None:
            return _seed(parameter, input_)
        if parameter.types == {"string"}:
            return self._stager.url(input_.replicas, input_.lfn)
        staged = self._stager.file(
            input_.replicas, input_.lfn, checksum=input_.checksum, beside=_patterns(parameter)
        )
        file = {
            "class": "File",
            "location": staged.as_uri(),
            "basename": PurePosixPath(input_.lfn).name,
        }
        # The catalogue records no formats, so a file is taken to have the one asked for.
        if formats := parameter.declaration.get("format"):
            file["format"] = formats[0] if isinstance(formats, list) else formats
        return file

    def _constant(self, parameter: Parameter, value: Any) -> Any:
        if isinstance(value, list):
            return [self._constant(parameter, item) for item in value]
        if not isinstance(value, dict):
            return value
        rest = {
            k: self._constant(parameter, v)
            for k, v in value.items()
            if k not in ("replicas", "bundled", "lfn")
        }
        if value.get("class") not in ("File", "Directory", "URL"):
            return {key: self._constant(parameter, item) for key, item in value.items()}
        if "bundled" in value:
            return rest | {
                "location": urljoin(self._process.tool.tool["id"], quote(value["bundled"]))
            }
        if "replicas" not in value:
            return rest
        replicas, name = value["replicas"], value.get("lfn", "")
        if value["class"] == "URL":
            return self._stager.url(replicas, name)
        if value["class"] == "Directory":
            return rest | {"location": self._stager.folder(replicas).as_uri()}
        staged = self._stager.file(replicas, name, beside=_patterns(parameter), constant=True)
        return rest | {"location": staged.as_uri()}

    def _parcel_value(self, marker: str) -> object:
        job = self._job
        if marker == "parcel_id":
            return str(job.parcel_id)
        if marker == "output_prefix":
            return f"{job.transformation_id:08d}_{job.parcel_id:08d}"
        if marker == "inputs":
            file = self._directory / "inputs.json"
            file.write_text(
                json.dumps([i.model_dump(exclude={"replicas", "checksum"}) for i in job.inputs])
            )
            return {"class": "File", "location": file.as_uri()}
        key = marker.removeprefix("descriptor.")
        values = [input_.descriptor.get(key) for input_ in job.inputs]
        if any(value != values[0] for value in values):
            raise JobFailed(
                f"the parcel's inputs differ in '{key}'. Use a packer that groups by it"
            )
        return values[0]


def _seed(parameter: Parameter, input_: JobInput) -> object:
    seed = seed_of(input_.descriptor)
    if seed is None:
        raise JobFailed("an input has neither an LFN nor a `Seed` in its descriptor")
    return seed if parameter.types & {"int", "long", "Any"} else str(seed)


def _patterns(parameter: Parameter) -> list[str]:
    declared = parameter.declaration.get("secondaryFiles") or []
    return [entry["pattern"] for entry in (declared if isinstance(declared, list) else [declared])]
