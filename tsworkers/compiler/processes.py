"""Making each step's `run` body a self-contained process, and loading it as a job would."""

import hashlib
import json
import posixpath
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tsworkers.compiler.bundling import Sources, resolve
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Step
from tsworkers.compiler.namespace import dirac_name
from tsworkers.compiler.parsing import Map, Place, Seq, Unreadable
from tsworkers.cwl.load import InvalidProcess, LoadedProcess, load
from tsworkers.model.definition import Process


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Body:
    hash: str
    process: Process
    loaded: LoadedProcess
    # The path, on the client, of the file that it is in.
    entry: str


class Bodies:
    def __init__(self, document: Document, sources: Sources, diagnostics: Diagnostics) -> None:
        self._document = document
        self._sources = sources
        self._diagnostics = diagnostics
        self._loaded: dict[str, LoadedProcess] = {}

    def of(self, step: Step, attachments: set[str]) -> Body | None:
        place = step.node.places.get("run", step.node.place)
        try:
            hash_, process, root = self._assemble(step, place, attachments)
        except Unreadable as error:
            missing = error.rule == "unreadable"
            self._diagnostics.error(
                "unreadable-run" if missing else error.rule,
                str(error),
                place if missing else error.place,
            )
            return None
        try:
            if hash_ not in self._loaded:
                with tempfile.TemporaryDirectory(prefix="tsworkers-") as directory:
                    self._loaded[hash_] = load(process, Path(directory).resolve())
        except InvalidProcess as error:
            self._report(str(error), root, step, place)
            return None
        return Body(
            hash_,
            process,
            self._loaded[hash_],
            posixpath.join(root, process.entry.rpartition("#")[0]),
        )

    def _assemble(
        self, step: Step, place: Place, attachments: set[str]
    ) -> tuple[str, Process, str]:
        made = {
            self._beside(f"{scope} requirements"): inherited
            for scope, node in (("workflow", self._document.workflow), ("step", step.node))
            if (inherited := self._inheritance(node))
        }
        inherited_paths = list(made)
        run = step.node.get("run")
        run = run.get("$import", run) if isinstance(run, Map) else run
        if isinstance(run, Map):
            entry, fragment = self._beside("inline run"), ""
            made[entry] = self._header() | run
        elif isinstance(run, str) and (path := resolve(place.file, run)):
            entry, fragment = path, run.partition("#")[2]
        else:
            message = "`run` must be a process, or the path of one; URLs are not fetched."
            raise Unreadable("unreadable", message, place)

        documents = made if entry in made else made | {entry: self._sources.parse(entry)}
        paths = attachments.union(
            documents, *(self._sources.closure(n, p) for p, n in documents.items())
        )
        files: dict[str, bytes] = {}
        canonical: dict[str, object] = {}
        root = posixpath.commonpath([posixpath.dirname(path) for path in paths])
        for path in sorted(paths):
            name = posixpath.relpath(path, root) + "/" * path.endswith("/")
            if path in made:
                files[name], canonical[name] = json.dumps(made[path]).encode(), made[path]
            elif self._sources.parsed(path):
                files[name], canonical[name] = self._sources.read(path), self._sources.parse(path)
            else:
                files[name] = self._sources.read(path)
                canonical[name] = hashlib.sha256(files[name]).hexdigest()
        process = Process(
            entry=f"{posixpath.relpath(entry, root)}#{fragment}",
            files=files,
            inherited=[posixpath.relpath(path, root) for path in inherited_paths],
        )
        return digest([process.entry, canonical]), process, root

    def _beside(self, name: str) -> str:
        """Return a path beside the document for a generated file, so that relative references work."""
        return posixpath.join(posixpath.dirname(self._document.path), name.replace(" ", "-") + "~")

    def _header(self) -> dict[str, Any]:
        root = self._document.root
        return {key: root[key] for key in ("cwlVersion", "$namespaces", "$schemas") if key in root}

    def _inheritance(self, node: Map) -> dict[str, Any] | None:
        def foreign(name: object) -> bool:
            return dirac_name(str(name), self._document.root) is None

        hints = node.get("hints")
        if isinstance(hints, Map):
            hints = {name: hint for name, hint in hints.items() if foreign(name)}
        elif isinstance(hints, Seq):
            hints = [
                hint for hint in hints if not isinstance(hint, Map) or foreign(hint.get("class"))
            ]
        scope = {"requirements": node.get("requirements") or [], "hints": hints or []}
        empty = {"cwlVersion": "v1.2", "class": "Operation", "inputs": [], "outputs": []}
        return self._header() | empty | scope if any(scope.values()) else None

    def _report(self, said: str, root: str, step: Step, place: Place) -> None:
        """Report a cwltool error at the last place that it names, if that is in a file the user wrote."""
        for name, line in re.findall(r"(\S+?):(\d+):\d+:", said):
            if (path := resolve(f"{root}/", name)) and path in self._sources.bundle.files:
                place = Place(path, int(line))
        said = " ".join(re.sub(r"\S+:\d+:\d+:", "", said).split())
        message = f"the process of step '{step.name}' is not valid CWL: {said[:1000]}"
        self._diagnostics.error("invalid-run", message, place)
