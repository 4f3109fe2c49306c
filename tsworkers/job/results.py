"""Collecting what a job made, and storing it in the job's own directory."""

import itertools
import json
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from pydantic import ValidationError

from tsworkers import walking
from tsworkers.checksums import blocks_of, checksum_of
from tsworkers.cwl.load import LoadedProcess
from tsworkers.job.errors import JobFailed
from tsworkers.job.logs import shortened
from tsworkers.model import limits
from tsworkers.model.errors import explain
from tsworkers.model.identity import storable
from tsworkers.model.jobs import (
    LOG_PATH,
    SANDBOX,
    VALUE_FILE,
    VALUE_FORMAT,
    WHOLE_FORMAT,
    Job,
    OutputFile,
    StatusReport,
    StoredFile,
)
from tsworkers.storage.element import Element

CwlFile = Mapping[str, Any]


class Results:
    def __init__(self, job: Job, element: Element, directory: Path) -> None:
        self._job = job
        self._element = element
        self._directory = directory

    def store_outputs(self, outputs: Mapping[str, Any]) -> list[OutputFile]:
        stored = []
        for name in self._job.outputs:
            taken: set[str] = set()
            for position, file in enumerate(self._entries(name, outputs.get(name))):
                family = [file, *_items(file.get("secondaryFiles"))]
                basenames = {part["basename"] for part in family}
                folder = f"{name}.{position}" if taken & basenames else name
                taken |= basenames
                primary, *secondary = (
                    self._store(self._source(part), f"{folder}/{part['basename']}")
                    for part in family
                )
                stored.append(
                    OutputFile(
                        output=name, format=file.get("format"), secondary=secondary, **dict(primary)
                    )
                )
        return stored

    def _entries(self, name: str, value: Any) -> Sequence[CwlFile]:
        """Each File, Directory or other value is one entry. Only a plain workflow's keep their nesting."""
        if (plain := self._job.plain) is None:
            return [item if _is_file(item) else self._as_file(item) for item in _items(value)]
        items = value if name in plain.array_outputs else [value]
        if not (isinstance(items, list) and items):
            return [{**self._as_file(value), "format": WHOLE_FORMAT}]
        return [item if _fits_an_entry(item) else self._as_file(item) for item in items]

    def _as_file(self, value: Any) -> CwlFile:
        """Write a plain value as JSON. If it has Files in it, they go into one folder with that."""
        folder, numbers = Path(tempfile.mkdtemp(dir=self._directory)), itertools.count(1)

        def moved(node: Any, beside: Path | None = None) -> Any:
            if isinstance(node, list):
                return [moved(item, beside) for item in node]
            if not _is_file(node):
                return {k: moved(v) for k, v in node.items()} if isinstance(node, Mapping) else node
            beside = beside or folder / str(next(numbers))
            beside.mkdir(exist_ok=True)
            (beside / node["basename"]).symlink_to(self._source(node))
            kept = {
                key: node[key] for key in ("class", "basename", "format", "contents") if key in node
            }
            if "secondaryFiles" in node:
                kept["secondaryFiles"] = moved(node["secondaryFiles"], beside)
            return kept | {"location": f"{beside.name}/{quote(node['basename'])}"}

        (folder / VALUE_FILE).write_text(json.dumps(moved(value)) + "\n")
        alone = len(list(folder.iterdir())) == 1
        path, name = (folder / VALUE_FILE, VALUE_FILE) if alone else (folder, "value")
        return {"location": path.as_uri(), "basename": name, "format": VALUE_FORMAT}

    def keep(
        self, process: LoadedProcess, outputs: Mapping[str, Any], directories: list[Path], log: Path
    ) -> tuple[list[str], list[StoredFile]]:
        """Store the log and the sandbox. Returns their paths, and which are a user job's outputs."""
        sandbox = [
            self._source(file)
            for name, parameter in process.outputs.items()
            if parameter.marker("Sandbox")
            for file in filter(_is_file, _items(outputs.get(name)))
        ]
        others = self._other_outputs(outputs) if self._job.keep_all else []
        sandbox += others
        for directory in directories:
            sandbox += [path for pattern in self._job.sandbox for path in directory.glob(pattern)]
        kept = {LOG_PATH: shortened(log)} if log.exists() and log.stat().st_size else {}
        of_outputs = set()
        for root in dict.fromkeys(sandbox):
            for name, file in _contents(root):
                taken = f"{SANDBOX}/{name}" in (*kept, LOG_PATH)
                path = f"{SANDBOX}/{len(kept)}.{name}" if taken else f"{SANDBOX}/{name}"
                kept[path] = file
                of_outputs |= {path} if root in others else set()
        files = {path: file for path, file in kept.items() if not path.endswith("/")}
        for path in files.keys() - of_outputs:
            self._put(files[path], path)
        return list(kept), [self._stored(files[path], path) for path in files if path in of_outputs]

    def _other_outputs(self, outputs: Mapping[str, Any]) -> list[Path]:
        """A user job's Directories, and its plain values as `outputs.json`."""
        others = {name: value for name, value in outputs.items() if name not in self._job.outputs}
        found: list[Path] = []

        def named(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(named, value))
            if isinstance(value, Mapping) and value.get("class") in ("File", "Directory"):
                found.append(self._source(value))
                return value["basename"]
            return {k: named(v) for k, v in value.items()} if isinstance(value, Mapping) else value

        values = self._directory / "outputs.json"
        values.write_text(json.dumps(named(others)))
        return [*found, values] if others else []

    def status_report(
        self, process: LoadedProcess, outputs: Mapping[str, Any]
    ) -> StatusReport | None:
        declared = [
            name for name, output in process.outputs.items() if output.marker("StatusReport")
        ]
        if not declared:
            return None
        if not (files := list(filter(_is_file, _items(outputs.get(declared[0]))))):
            raise JobFailed("the job wrote no status report")
        file = self._source(files[0])
        if file.stat().st_size > limits.STATUS_REPORT_BYTES:
            raise JobFailed(f"the status report is larger than {limits.STATUS_REPORT_BYTES} bytes")
        try:
            return StatusReport.model_validate_json(
                file.read_bytes().decode("utf-8-sig", "replace")
            )
        except ValidationError as error:
            raise JobFailed("the status report is malformed", explain(error)) from None

    def _source(self, file: CwlFile) -> Path:
        location: str = file["location"]
        if location.startswith("_:"):
            literal = self._directory / f"literal-{location[2:]}"
            if file.get("class") == "Directory":
                literal.mkdir(exist_ok=True)
                for part in file.get("listing", ()):
                    (literal / part["basename"]).unlink(missing_ok=True)
                    (literal / part["basename"]).symlink_to(self._source(part))
            else:
                literal.write_text(file.get("contents", ""))
            return literal
        return Path(unquote(location.removeprefix("file://"), errors="surrogateescape"))

    def _store(self, source: Path, path: str) -> StoredFile:
        lfn = f"{self._job.directory}/{path}"
        if storable(lfn, limits.LFN_BYTES) != lfn or path.count("/") != 1:
            raise JobFailed("an output's name is not a plain UTF-8 file name", ascii(path))
        return (
            self._stored_folder(source, f"{path}/")
            if source.is_dir()
            else self._stored(source, path)
        )

    def _stored_folder(self, source: Path, path: str) -> StoredFile:
        element, stored = self._element, f"{self._job.directory}/{path}"
        element.make_folder(stored)
        for name, _ in sorted(walking.everything(source)):
            if storable(name, len(name)) != name:
                raise JobFailed("a name in an output Directory is not UTF-8", ascii(name))
            if name.endswith("/"):
                element.make_folder(stored + name)
            else:
                self._put(source / name, path + name)
        if (entry := element.examine(stored)) is None:
            raise JobFailed(
                f"an output Directory has no file, and '{element.name}' cannot hold an empty one"
            )
        return StoredFile(
            path=path, size=entry.size, checksum=element.checksum(stored), stamp=entry.stamp
        )

    def _stored(self, source: Path, path: str) -> StoredFile:
        found, digest = source.stat(), checksum_of(blocks_of(source))
        return StoredFile(
            path=path,
            size=found.st_size,
            checksum=digest,
            stamp=self._put(source, path),
            executable=bool(found.st_mode & stat.S_IXUSR),
        )

    def _put(self, source: Path, path: str) -> str:
        source = source.resolve()
        # A link to a file that is not the job's alone would tie the output to somebody's original.
        own = source.is_relative_to(self._directory) and source.stat().st_nlink == 1
        return self._element.put(source, f"{self._job.directory}/{path}", may_link=own)


def _contents(root: Path) -> Iterator[tuple[str, Path]]:
    """A file, or a folder's files and empty folders, named from `root` down."""
    names = ["", *sorted(name for name, _ in walking.everything(root))] if root.is_dir() else [None]
    for name in names:
        path = root / (name or "")
        if path.is_file() or (path.is_dir() and not any(path.iterdir())):
            yield storable(root.name if name is None else f"{root.name}/{name}"), path


def _items(value: object) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _items(item)
    elif value is not None:
        yield value


def _fits_an_entry(value: Any) -> bool:
    """Whether it is a File or a Directory that the catalogue can give back just as it is.

    That keeps a file's format and the names of its secondary files, but no more, and not their order.
    """
    if not _is_file(value) or "contents" in value:
        return False
    secondary = value.get("secondaryFiles")
    if not secondary:
        return secondary is None
    names = [part["basename"] for part in secondary]
    return names == sorted(names) and all(
        part["class"] == "File" and not part.keys() & {"format", "contents", "secondaryFiles"}
        for part in secondary
    )


def _is_file(value: object) -> bool:
    return isinstance(value, Mapping) and value.get("class") in ("File", "Directory")
