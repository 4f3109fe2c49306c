"""A job's input object as far as the catalogue tells it: names, sizes and plain values, but no file."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tsworkers.cwl.load import LoadedProcess
from tsworkers.job.binding import Binder
from tsworkers.job.errors import JobFailed
from tsworkers.job.staging import Stager
from tsworkers.model.jobs import VALUE_FILE, VALUE_FORMAT, Job
from tsworkers.model.limits import KIB
from tsworkers.model.values import objects_in
from tsworkers.model.versions import Version
from tsworkers.storage import Storage, versions

# Each plain value is a read from storage, which the dispatcher waits for.
MOST_VALUES, MOST_VALUE_BYTES = 100, 64 * KIB


class _Unstaged(Stager):
    def __init__(self, job: Job, storage: Storage, directory: Path) -> None:
        self.directory = directory
        self.sizes: dict[str, int] = {}
        self._job = job
        self._storage = storage

    def url(self, lfn: str, *, constant: bool) -> str:
        return lfn

    def look_for(self, path: Path) -> None:
        pass

    def stage(self, lfn: str, *, constant: bool, with_secondary: bool = False) -> Path:
        path = self.directory / "unstaged" / lfn.lstrip("/")
        if version := self._job.files.get(lfn):
            self.sizes[path.as_uri()] = version.size
            if version.format == VALUE_FORMAT and not path.exists():
                self._fetch_value(version, path)
        return path

    def _fetch_value(self, version: Version, path: Path) -> None:
        found = versions.find(self._storage, version)
        inside = VALUE_FILE if version.lfn.endswith("/") else ""
        content = b""
        for block in found.element.read(found.location.path + inside):
            if len(content := content + block) > MOST_VALUE_BYTES:
                raise JobFailed("a value is too large to read before its job")
        (path / inside).parent.mkdir(parents=True, exist_ok=True)
        (path / inside).write_bytes(content)


def outline(job: Job, process: LoadedProcess, storage: Storage, directory: Path) -> dict[str, Any]:
    """May write in `directory`. Raises JobFailed if the job's inputs cannot be outlined."""
    if sum(version.format == VALUE_FORMAT for version in job.files.values()) > MOST_VALUES:
        raise JobFailed("there are too many values to read before their job")
    stager = _Unstaged(job, storage, directory)
    # An input that the job is not given is known too: it is null.
    inputs = dict.fromkeys(process.inputs) | Binder(job, process, stager).input_object()
    for file in objects_in(inputs):
        location = str(file.get("location"))
        if file.get("class") != "File":
            continue
        if location in stager.sizes:
            file["size"] = stager.sizes[location]
        elif (bundled := Path(unquote(location.removeprefix("file://")))).is_relative_to(
            directory
        ) and bundled.is_file():
            file["size"] = bundled.stat().st_size
    return inputs
