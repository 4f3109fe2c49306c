"""A job's input object as far as the catalogue tells it: names and sizes, with nothing staged."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tsworkers.cwl.load import LoadedProcess
from tsworkers.job.binding import Binder
from tsworkers.job.staging import Stager
from tsworkers.model.jobs import Job
from tsworkers.model.values import objects_in


class _Unstaged(Stager):
    def __init__(self, job: Job, directory: Path) -> None:
        self.directory = directory
        self.sizes: dict[str, int] = {}
        self._job = job

    def url(self, lfn: str, *, constant: bool) -> str:
        return lfn

    def look_for(self, path: Path) -> None:
        pass

    def stage(self, lfn: str, *, constant: bool, with_secondary: bool = False) -> Path:
        path = self.directory / "unstaged" / lfn.lstrip("/")
        if version := self._job.files.get(lfn):
            self.sizes[path.as_uri()] = version.size
        return path


def outline(job: Job, process: LoadedProcess, directory: Path) -> dict[str, Any]:
    """May write in `directory`. Raises JobFailed if the job's inputs do not fit its process."""
    stager = _Unstaged(job, directory)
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
