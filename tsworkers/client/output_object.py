"""A plain workflow's outputs as CWL values, put together from the entries of their streams."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from tsworkers.client.client import Client
from tsworkers.model.identity import Json
from tsworkers.model.jobs import VALUE_FILE, VALUE_FORMAT, WHOLE_FORMAT
from tsworkers.model.reports import FileReport
from tsworkers.model.values import joined, located_in

_VALUES = (VALUE_FORMAT, WHOLE_FORMAT)


class PlainOutput:
    """Its files keep their own names. If two would meet, each element has a folder, numbered from 0."""

    def __init__(self, files: Iterable[FileReport]) -> None:
        by_place: dict[tuple[str, PurePosixPath], list[FileReport]] = defaultdict(list)
        for file in files:
            by_place[file.place, PurePosixPath(file.lfn).parent].append(file)
        # Each element's primary file, and then its secondary ones.
        self._elements = [
            sorted(family, key=lambda file: (file.secondary, _basename(file)))
            for _, family in sorted(by_place.items())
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

    def value(self, client: Client, folder: Path, *, array: bool) -> object:
        """Call this once its files are in `folder`."""
        entries = [
            (_value(client, folder, *family), family[0].format == WHOLE_FORMAT)
            for family in self._elements
        ]
        return joined(entries) if array else next((value for value, _ in entries), None)


def _value(client: Client, folder: Path, primary: FileReport, *secondary: FileReport) -> object:
    if _bare_value(primary):
        return json.loads(b"".join(client.file_content(primary.id, verify=True)))
    if primary.format in _VALUES:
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
    return file.format in _VALUES and not file.lfn.endswith("/")


def _basename(file: FileReport) -> str:
    return PurePosixPath(file.lfn).name
