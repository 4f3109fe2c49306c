"""The values of the inputs that no feeder supplies."""

import posixpath
from pathlib import Path
from typing import Any

from tsworkers.compiler.bundling import Sources, resolve
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Link
from tsworkers.compiler.parsing import Map, Place, Seq, Unreadable
from tsworkers.model.errors import suggest
from tsworkers.settings import HOST
from tsworkers.storage import Storage


class Constants:
    def __init__(
        self, document: Document, sources: Sources, storage: Storage, diagnostics: Diagnostics
    ) -> None:
        self._storage = storage
        self._diagnostics = diagnostics
        # The size and age of each file that a value names.
        self.versions: list[tuple[str, int, int]] = []
        self.unsupplied: set[str] = set()
        self._values: dict[str, Any] = {}
        supplied = self._supplied(document, sources)
        for name, input_ in document.inputs.items():
            value = supplied.get(name)
            self._values[name] = self._located(
                input_.node.get("default") if value is None else value
            )
            if self._values[name] is None and not (
                input_.feeder or _optional(input_.node.get("type"))
            ):
                self.unsupplied.add(name)

    def of(self, link: Link) -> object:
        """What a step's input receives."""
        values = [self._values.get(source) for source in link.sources]
        if link.node.get("linkMerge") == "merge_flattened":
            return [
                item for value in values for item in (value if isinstance(value, list) else [value])
            ]
        if len(values) > 1 or "linkMerge" in link.node:
            return values
        return (
            values[0]
            if values and values[0] is not None
            else self._located(link.node.get("default"))
        )

    def _supplied(self, document: Document, sources: Sources) -> dict[str, Any]:
        if (path := sources.bundle.inputs) is None:
            return {}
        try:
            supplied = sources.parse(path) or Map(Place(path))
        except Unreadable as error:
            self._diagnostics.error(error.rule, str(error), error.place)
            return {}
        if not isinstance(supplied, Map):
            self._diagnostics.error(
                "bad-value", "the inputs must be a map of ids to values.", Place(path)
            )
            return {}
        for name, place in supplied.places.items():
            if name not in document.inputs:
                message = f"the workgraph has no input '{name}'. {suggest(name, document.inputs)}"
                self._diagnostics.error("unknown-input", message, place)
            elif document.inputs[name].feeder:
                message = f"'{name}' comes from its feeder. Change the feeder's `args` instead."
                self._diagnostics.error("bad-value", message, place)
        return supplied

    def _located(self, value: object) -> object:
        """A copy in which each File and Directory has an absolute location."""
        if isinstance(value, Seq):
            return list(map(self._located, value))
        if not isinstance(value, Map):
            return value
        copy = {key: self._located(item) for key, item in value.items()}
        if value.get("class") in ("File", "Directory") and value.keys() & {"location", "path"}:
            copy.pop("path", None)
            copy["location"] = self._location(value)
        return copy

    def _location(self, node: Map) -> str:
        base, written = node.place.file, str(node.get("location", node.get("path")))
        if "location" in node:
            path = resolve(base, written)
        else:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(base), written))
        if path is None or HOST not in self._storage:
            message = (
                f"'{written}' is not on a storage element, and this server reads nothing else."
            )
            self._diagnostics.error("unreadable-input", message, node.place)
            return written
        file = Path(path)
        if not (file.is_file() if node["class"] == "File" else file.is_dir()):
            message = f"there is no {node['class']} at {path}. Correct the path."
            self._diagnostics.error_on_submission("unreadable-input", message, node.place)
            return written
        for part in filter(Path.is_file, sorted(file.rglob("*")) if file.is_dir() else [file]):
            self.versions.append((ascii(part), part.stat().st_size, part.stat().st_mtime_ns))
        return file.as_uri()


def _optional(type_: object) -> bool:
    if isinstance(type_, list):
        return "null" in type_ or None in type_
    return isinstance(type_, str) and type_.endswith("?")
