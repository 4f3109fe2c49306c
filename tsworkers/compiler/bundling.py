"""The files that a document needs: gathered from the client's disk, read back by the compiler."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from tsworkers import walking
from tsworkers.compiler.namespace import is_plain
from tsworkers.compiler.parsing import Place, Unreadable, parse
from tsworkers.model import limits
from tsworkers.model.definition import Bundle
from tsworkers.model.errors import BadRequest


class Sources:
    """A bundle's files. Nothing here reads a disk or fetches a URL."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._parsed: dict[str, Any] = {}

    def read(self, path: str) -> bytes:
        if path not in self.bundle.files:
            why = self.bundle.unreadable.get(path, "it is not among the submitted files")
            raise Unreadable("unreadable", f"cannot read {path}: {why}.", Place(path))
        return self.bundle.files[path]

    def under(self, directory: str) -> list[str]:
        return [path for path in self.bundle.files if path.startswith(f"{directory}/")]

    def parse(self, path: str) -> Any:
        if path not in self._parsed:
            self._parsed[path] = parse(self.read(path), path)
        return self._parsed[path]

    def parsed(self, path: str) -> bool:
        return path in self._parsed

    def closure(
        self, node: object, base: str, *, attach: bool = True, absolute: bool = False
    ) -> set[str]:
        """Return every file that a node of `base` refers to, directly or not, even if unreadable."""
        found: set[str] = set()
        pending = [(node, base, attach, absolute)]
        while pending:
            for kind, path in _references(*pending.pop()):
                for file in self.under(path) if kind == "Directory" else [path]:
                    if file not in found:
                        found.add(file)
                        with suppress(Unreadable):
                            self.read(file)
                            if kind == "document":
                                pending.append((self.parse(file), file, True, False))
        return found


def resolve(base: str, reference: str) -> str | None:
    """The path that a CWL reference in the file `base` names, or None if it is a URL."""
    if urlsplit(reference).scheme not in ("", "file") and "://" in reference:
        return None
    path = unquote(reference.removeprefix("file://").partition("#")[0])
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), path)) if path else base


def _references(node: object, base: str, attach: bool, absolute: bool) -> Iterator[tuple[str, str]]:
    """Yield the files that a node refers to.

    With `attach`, include the relative Files that a tool brings along, such as its script.

    A workgraph's own File values are left where they are: they may be huge.
    """
    if isinstance(node, list):
        for item in node:
            yield from _references(item, base, attach, absolute)
    if not isinstance(node, dict):
        return
    class_ = node.get("class")
    attach = attach or class_ in ("CommandLineTool", "ExpressionTool")
    for key, value in node.items():
        if not isinstance(value, str):
            yield from _references(
                value, base, attach or key in ("run", "requirements", "hints"), absolute
            )
            continue
        if key in ("$import", "$mixin") or (key == "run" and node.keys() & {"in", "out", "output"}):
            kind = "document"
        elif key == "$include":
            kind = "File"
        elif attach and class_ in ("File", "Directory") and key in ("location", "path"):
            if value.startswith(("$(", "${", "lfn:", *(() if absolute else ("/", "file:")))):
                continue
            kind = class_
        else:
            continue
        if path := resolve(base, value):
            yield kind, path


class _Disk(Sources):
    """Sources that read each file from disk when it is first asked for, and add it to the bundle."""

    def read(self, path: str) -> bytes:
        files = self.bundle.files
        if path not in files and path not in self.bundle.unreadable:
            room = limits.BUNDLE_BYTES - sum(map(len, files.values()))
            try:
                with Path(os.devnull if path.endswith("/") else path).open("rb") as stream:
                    content = stream.read(room + 1)
            except OSError as error:
                self.bundle.unreadable[path] = f"{error.strerror}. Check the path"
            else:
                if len(content) <= room and len(files) < limits.BUNDLE_FILES:
                    files[path] = content
                else:
                    self.bundle.unreadable[path] = (
                        f"a document and its tools may have {limits.BUNDLE_FILES} files and "
                        f"{limits.BUNDLE_BYTES} bytes in all. Pass large files as workgraph inputs"
                    )
        return super().read(path)

    def under(self, directory: str) -> list[str]:
        """List the files and empty folders under a directory."""
        if not Path(directory).is_dir():
            return []
        try:
            names = ["", *(name for name, _ in walking.everything(Path(directory)))]
        except OSError as error:
            raise BadRequest(f"Cannot read all of {directory}: {error}.") from None
        paths = ((f"{directory}/{name}", Path(directory, name)) for name in names)
        return [
            name
            for name, path in paths
            if path.is_file() or (path.is_dir() and not any(path.iterdir()))
        ]


def gather(
    document: Path,
    inputs: Path | None = None,
    *,
    process: str = "main",
    user_job: bool = False,
    attach: bool = False,
) -> Bundle:
    """Bundle a document. Whatever is wrong with it is left for the compiler to report.

    With `attach`, as for a server that cannot see this disk, its constant inputs' files come too.
    """
    # Not resolved: what a linked document names is relative to where the user sees it.
    paths = [os.path.normpath(path.absolute()) for path in (document, inputs) if path]
    bundle = Bundle(
        document=paths[0],
        process=process,
        inputs=paths[1] if inputs else None,
        files={},
        user_job=user_job,
        attached=attach or user_job,
    )
    disk = _Disk(bundle)
    for path in paths:
        with suppress(Unreadable):
            node, of_inputs = disk.parse(path), path == bundle.inputs
            # cwltool reads a plain workflow's defaults itself, inside the job.
            attach = bundle.attached or (not of_inputs and is_plain(node))
            disk.closure(node, path, attach=attach, absolute=of_inputs)
    return bundle
