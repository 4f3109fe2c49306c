"""The values of the inputs that no feeder supplies."""

import posixpath
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tsworkers.compiler.bundling import Sources, resolve
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Link
from tsworkers.compiler.parsing import Map, Place, Seq, Unreadable
from tsworkers.model.errors import suggest
from tsworkers.model.values import objects_in
from tsworkers.model.versions import Existing
from tsworkers.settings import HOST
from tsworkers.storage import Storage

LFN = "lfn:"


class Constants:
    def __init__(
        self, document: Document, sources: Sources, storage: Storage, diagnostics: Diagnostics
    ) -> None:
        self._sources = sources
        self._storage = storage
        self._diagnostics = diagnostics
        # This machine's files that values name, to be registered in place.
        self.files: dict[str, Existing] = {}
        # The catalogue's files that values name, and where each was written.
        self.lfns: dict[str, Place] = {}
        self._versions: dict[str, list[tuple[str, int, int]]] = {}
        self._bundled: dict[str, str] = {}
        self.unsupplied: set[str] = set()
        self._values: dict[str, Any] = {}
        self._namespaces = _namespaces(document.root)
        supplied = self._supplied(document)
        for name, input_ in document.inputs.items():
            value = supplied.get(name)
            # A user job's defaults are its process's own business.
            default = None if document.user_job else input_.node.get("default")
            self._values[name] = self._located(
                default if value is None else value, input_.node.place
            )
            optional = input_.feeder or document.user_job or _optional(input_.node.get("type"))
            if self._values[name] is None and not optional:
                self.unsupplied.add(name)

    def of(self, link: Link) -> object:
        """What a step's input receives, as a CWL value."""
        values = [self._values.get(source) for source in link.sources]
        if link.node.get("linkMerge") == "merge_flattened":
            return [
                item for value in values for item in (value if isinstance(value, list) else [value])
            ]
        if len(values) > 1 or "linkMerge" in link.node:
            return values
        supplied = values[0] if values else None
        return (
            self._located(link.node.get("default"), link.node.place)
            if supplied is None
            else supplied
        )

    def value(self, name: str) -> Any:
        return self._values[name]

    def attachments(self, value: object) -> set[str]:
        """The bundled files that a value names, which travel with the process."""
        paths = [
            self._bundled[location] for location in _locations(value) if location in self._bundled
        ]
        return {file for path in paths for file in self._sources.under(path) or [path]}

    def versions(self, value: object) -> list[object]:
        """List the size and modification time of each local file that a value names."""
        return [self._versions.get(location) for location in _locations(value)]

    def stored(self, value: Any, entry: str) -> Any:
        """Convert a value to the form that a job gets. `entry` is the path of the process's own file."""
        if isinstance(value, list):
            return [self.stored(item, entry) for item in value]
        if isinstance(value, str) and value.startswith(LFN):
            return {"class": "URL", "lfn": value.removeprefix(LFN)}
        if not isinstance(value, dict):
            return value
        if not (location := _location(value)):
            return {key: self.stored(item, entry) for key, item in value.items()}
        rest = {key: self.stored(item, entry) for key, item in value.items() if key != "location"}
        if location in self._bundled:
            return rest | {
                "bundled": posixpath.relpath(self._bundled[location], posixpath.dirname(entry))
            }
        path = (
            location.removeprefix(LFN)
            if location.startswith(LFN)
            else unquote(location.removeprefix("file://"))
        )
        if value["class"] == "File":
            return {"basename": posixpath.basename(path)} | rest | {"lfn": path}
        _, storage, inside = (
            f"{path}/".split("/", 2) if location.startswith(LFN) else ("", HOST, path[1:])
        )
        return rest | {"replicas": [(storage, f"/{inside}")]}

    def _supplied(self, document: Document) -> dict[str, Any]:
        if (path := self._sources.bundle.inputs) is None:
            return {}
        try:
            supplied = self._sources.parse(path) or Map(Place(path))
        except Unreadable as error:
            self._diagnostics.error(error.rule, str(error), error.place)
            return {}
        if not isinstance(supplied, Map):
            self._diagnostics.error(
                "bad-value", "the inputs must be a map of ids to values.", Place(path)
            )
            return {}
        self._namespaces |= _namespaces(supplied)
        if document.plain:
            return self._as_cwltool_reads(document, supplied)
        for name, place in supplied.places.items():
            if name not in document.inputs and name not in ("$namespaces", "$schemas"):
                message = f"the document has no input '{name}'. {suggest(name, document.inputs)}"
                self._diagnostics.error("unknown-input", message, place)
            elif name in document.inputs and document.inputs[name].feeder:
                message = f"'{name}' comes from its feeder. Change the feeder's `args` instead."
                self._diagnostics.error("bad-value", message, place)
        return supplied

    def _as_cwltool_reads(self, document: Document, supplied: Map) -> dict[str, Any]:
        """A plain workflow's input object may have other names. What we do not read is refused."""
        for name, place in supplied.places.items():
            if name.endswith((":requirements", "#requirements", ":overrides", "#overrides")):
                message = f"'{name}' is not read from an inputs file. Put it in the workflow."
                self._diagnostics.error("unsupported", message, place)
            elif name not in document.inputs and not name.startswith("$") and ":" not in name:
                message = f"the document has no input '{name}'. {suggest(name, document.inputs)}"
                self._diagnostics.warning("unknown-input", message, place)
        for node in objects_in(supplied):
            if directives := node.keys() & {"$import", "$include", "$mixin"}:
                message = (
                    f"`{directives.pop()}` is not read in an inputs file. Write the value out."
                )
                self._diagnostics.error("unsupported", message, supplied.place)
        return supplied

    def _located(self, value: object, place: Place) -> object:
        """A copy in which each File and Directory has an absolute location."""
        if isinstance(value, Seq):
            return [self._located(item, value.place) for item in value]
        if isinstance(value, str) and value.startswith(LFN):
            self.lfns[value.removeprefix(LFN)] = place
        if not isinstance(value, Map):
            return value
        if value.keys() & {"replicas", "bundled", "lfn"} and value.get("class") in (
            "File",
            "Directory",
            "URL",
        ):
            self._diagnostics.error(
                "bad-value", "name a file by its `location` or `path`.", value.place
            )
        named = value.get("class") in ("File", "Directory") and value.keys() & {"location", "path"}
        copy = {
            key: self._located(item, value.place)
            for key, item in value.items()
            if not (named and key in named)
        }
        prefix, _, rest = str(value.get("format")).partition(":")
        if value.get("class") == "File" and prefix in self._namespaces:
            copy["format"] = f"{self._namespaces[prefix]}{rest}"
        return copy | {"location": self._absolute(value)} if named else copy

    def _absolute(self, node: Map) -> str:
        base, written = node.place.file, str(node.get("location", node.get("path")))
        if written.startswith(f"{LFN}/"):
            if node["class"] == "File":
                self.lfns[written.removeprefix(LFN)] = node.place
            elif (storage := written.split("/")[1]) not in self._storage:
                message = f"a Directory is `lfn:/STORAGE/PATH`, and no storage element is named '{storage}'."
                self._diagnostics.error_on_submission("unknown-storage", message, node.place)
            return written
        path = (
            resolve(base, written)
            if "location" in node
            else posixpath.normpath(posixpath.join(posixpath.dirname(base), written))
        )
        if (
            path
            and (path in self._sources.bundle.files or self._sources.under(path))
            and self._sources.bundle.attached
        ):
            self._bundled[Path(path).as_uri()] = path
        elif path is None or HOST not in self._storage:
            why = self._sources.bundle.unreadable.get(
                path or "", "it did not come with the document"
            )
            message = (
                f"cannot use '{written}': {why}. "
                "A file on a storage element is named `lfn:/STORAGE/PATH`."
            )
            self._diagnostics.error("unreadable-input", message, node.place)
        else:
            self._note_local(Path(path), node)
        return Path(path or "/").as_uri()

    def _note_local(self, file: Path, node: Map) -> None:
        if not (file.is_file() if node["class"] == "File" else file.is_dir()):
            message = f"there is no {node['class']} at {file}. Correct the path."
            self._diagnostics.error_on_submission("unreadable-input", message, node.place)
            return
        parts = filter(Path.is_file, sorted(file.rglob("*")) if file.is_dir() else [file])
        versions = self._versions[file.as_uri()] = [
            (ascii(p), p.stat().st_size, p.stat().st_mtime_ns) for p in parts
        ]
        if file.is_file():
            _, size, modified = versions[0]
            self.files[str(file)] = Existing(str(file), size, HOST, str(file), str(modified))


def _namespaces(root: Map) -> dict[str, Any]:
    declared = root.get("$namespaces")
    return dict(declared) if isinstance(declared, Map) else {}


def _location(value: dict[str, Any]) -> str | None:
    return value.get("location") if value.get("class") in ("File", "Directory") else None


def _locations(value: object) -> list[str]:
    return list(filter(None, map(_location, objects_in(value))))


def _optional(type_: object) -> bool:
    if isinstance(type_, list):
        return "null" in type_ or None in type_
    return isinstance(type_, str) and type_.endswith("?")
