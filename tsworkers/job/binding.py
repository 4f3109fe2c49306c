"""Turning a parcel into a CWL input object."""

import json
import os
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

from tsworkers.cwl.load import LoadedProcess, Parameter
from tsworkers.job.errors import JobFailed
from tsworkers.model.jobs import Job, JobInput
from tsworkers.model.limits import MIB
from tsworkers.storage import Storage

# Up to this size a copy costs no more than starting the job, and shields the original outright.
COPY_BELOW_BYTES = MIB


class Binder:
    def __init__(self, job: Job, process: LoadedProcess, storage: Storage, directory: Path) -> None:
        self._job = job
        self._process = process
        self._storage = storage
        self._directory = directory
        self._linked: dict[Path, tuple[int, int]] = {}

    def input_object(self) -> dict[str, Any]:
        job = self._job
        values = dict(job.constants)
        for parameter in self._process.inputs.values():
            if parameter.name == job.driving_input:
                values[parameter.name] = self._driving_value(parameter)
            elif parameter.parcel_value:
                values[parameter.name] = self._parcel_value(parameter.parcel_value)
        return values

    def check_untouched(self) -> None:
        if any(_version(path) != version for path, version in self._linked.items()):
            raise JobFailed(
                "an input file changed while the job ran. A tool that writes to an input "
                "must stage it with InitialWorkDirRequirement and `writable: true`"
            )

    def _driving_value(self, parameter: Parameter) -> object:
        values = [self._value(parameter, input_) for input_ in self._job.inputs]
        if parameter.array:
            return values
        if len(values) > 1:
            raise JobFailed(
                f"input '{parameter.name}' takes one value, but the packer made a parcel of "
                "several. Make it an array, or use the PerInput packer"
            )
        return values[0]

    def _value(self, parameter: Parameter, input_: JobInput) -> object:
        if input_.lfn is None:
            return _seed(parameter, input_)
        if parameter.types == {"string"}:
            return self._locate(input_).as_uri()
        file = {
            "class": "File",
            "location": self._stage(parameter, input_).as_uri(),
            "basename": PurePosixPath(input_.lfn).name,
        }
        # The catalogue records no formats, so a file is taken to have the one asked for.
        formats = parameter.declaration.get("format")
        return file | (
            {"format": formats[0] if isinstance(formats, list) else formats} if formats else {}
        )

    def _locate(self, input_: JobInput) -> Path:
        for name, path in input_.replicas:
            if self._storage[name].size(path) is not None:
                return self._storage[name].local_path(path)
        where = (
            "is missing from its storage" if input_.replicas else "has no replica in the catalogue"
        )
        raise JobFailed(f"an input file {where}", input_.lfn)

    def _stage(self, parameter: Parameter, input_: JobInput) -> Path:
        original = self._locate(input_)
        size, _ = version = _version(original)
        # cwltool looks for secondary files beside the primary, so that must stay in place.
        if size >= COPY_BELOW_BYTES or "secondaryFiles" in parameter.declaration:
            self._linked[original] = version
            return original
        return Path(shutil.copy(original, self._directory / f"input-{input_.id}"))

    def _parcel_value(self, marker: str) -> object:
        job = self._job
        if marker == "parcel_id":
            return str(job.parcel_id)
        if marker == "output_prefix":
            return f"{job.transformation_id:08d}_{job.parcel_id:08d}"
        if marker == "inputs":
            file = self._directory / "inputs.json"
            file.write_text(json.dumps([i.model_dump(exclude={"replicas"}) for i in job.inputs]))
            return {"class": "File", "location": file.as_uri()}
        key = marker.removeprefix("descriptor.")
        values = [input_.descriptor.get(key) for input_ in job.inputs]
        if any(value != values[0] for value in values):
            raise JobFailed(
                f"the parcel's inputs differ in '{key}'. Use a packer that groups by it"
            )
        return values[0]


def _seed(parameter: Parameter, input_: JobInput) -> object:
    seed = input_.descriptor.get("Seed", input_.descriptor.get("seed"))
    if seed is None:
        raise JobFailed("an input has neither an LFN nor a `Seed` in its descriptor")
    return seed if parameter.types & {"int", "long", "Any"} else str(seed)


def _version(path: Path) -> tuple[int, int]:
    found = os.stat(path)  # noqa: PTH116
    return found.st_size, found.st_mtime_ns
