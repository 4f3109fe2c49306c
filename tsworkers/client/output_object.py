"""A plain workflow's outputs as CWL values, put together from the entries of their streams."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from tsworkers.client.client import Client
from tsworkers.model.identity import Json
from tsworkers.model.jobs import EMPTY_FORMAT, VALUE_FILE, VALUE_FORMAT
from tsworkers.model.reports import FileReport, WorkgraphReport
from tsworkers.model.values import located_in


class PlainOutput:
    """Its files keep their own names. If two would meet, each element has a folder, numbered from 0."""

    def __init__(self, files: Iterable[FileReport]) -> None:
        by_place: dict[str, list[FileReport]] = defaultdict(list)
        for file in files:
            by_place[file.place].append(file)
        # Each element's primary file, and then its secondary ones.
        self._elements = [
            sorted(family, key=lambda file: (file.secondary, _basename(file)))
            for _, family in sorted(by_place.items())
            if family[0].format != EMPTY_FORMAT
        ]
        names = Counter(map(_basename, self.files))
        apart = len(names) < names.total()
        for position, family in enumerate(self._elements):
            for file in family:
                file.name = f"{position}/" * apart + _basename(file)

    @property
    def files(self) -> list[FileReport]:
        """Those to deliver. A value that has no file in it is only in the output object."""
        return [file for family in self._elements for file in family if not _bare_value(file)]

    def values(self, client: Client, folder: Path) -> list[object]:
        """Its elements, once their files are in `folder`."""
        return [_value(client, folder, *family) for family in self._elements]


def output_object(
    client: Client, report: WorkgraphReport, outputs: dict[str, PlainOutput], folder: Path
) -> Json:
    found: Json = {}
    for name, output in outputs.items():
        values = output.values(client, folder / name)
        found[name] = values if name in (report.array_outputs or ()) else next(iter(values), None)
    return found


def _value(client: Client, folder: Path, primary: FileReport, *secondary: FileReport) -> object:
    if _bare_value(primary):
        return json.loads(b"".join(client.file_content(primary.id, verify=True)))
    if primary.format == VALUE_FORMAT:
        stored = folder / primary.name
        return located_in(json.loads((stored / VALUE_FILE).read_bytes()), stored.as_uri())
    beside = {"secondaryFiles": [_file(folder, file) for file in secondary]} if secondary else {}
    return _file(folder, primary) | beside


def _file(folder: Path, file: FileReport) -> Json:
    return {
        "class": "Directory" if file.lfn.endswith("/") else "File",
        "location": (folder / file.name).as_uri(),
        "basename": _basename(file),
        **({"format": file.format} if file.format else {}),
    }


def _bare_value(file: FileReport) -> bool:
    return file.format == VALUE_FORMAT and not file.lfn.endswith("/")


def _basename(file: FileReport) -> str:
    return PurePosixPath(file.lfn).name
