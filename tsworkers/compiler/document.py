"""Reading the workflow at the top of a document, in any of the forms that CWL allows.

cwltool cannot do this for us: it stops at the first fault, and rewrites names inside hints.
"""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from tsworkers.compiler.bundling import Sources, resolve
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.namespace import dirac_name, is_plain
from tsworkers.compiler.parsing import Map, Place, Seq, Unreadable
from tsworkers.model import limits
from tsworkers.model.definition import JOB_STEP
from tsworkers.model.errors import suggest

_COMMON = {"id", "label", "doc"}
_PARAMETER = _COMMON | {"type", "format", "secondaryFiles", "streamable"}
_SCOPE = _COMMON | {"requirements", "hints"}
_FIELDS = {
    "workflow": _SCOPE
    | {"class", "cwlVersion", "intent", "inputs", "outputs", "steps"}
    | {"$namespaces", "$schemas", "$base"},
    "input": _PARAMETER | {"default", "loadContents", "loadListing", "inputBinding"},
    "output": _PARAMETER | {"outputSource", "linkMerge", "pickValue"},
    "step": _SCOPE | {"in", "out", "run", "scatter", "scatterMethod", "when"},
    "step input": _COMMON
    | {"source", "default", "valueFrom", "linkMerge", "pickValue", "loadContents", "loadListing"},
}
_MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class Hint:
    value: Any
    place: Place


@dataclass(frozen=True)
class Link:
    """A step's input or a workflow's output."""

    node: Map
    sources: list[str]


@dataclass(frozen=True)
class Step:
    name: str
    node: Map
    hint: Hint | None
    inputs: dict[str, Link]
    outputs: dict[str, Place]


@dataclass(frozen=True)
class WorkgraphInput:
    name: str
    node: Map
    feeder: Hint | None


@dataclass(frozen=True)
class Document:
    path: str
    name: str
    root: Map
    workflow: Map
    hint: Hint
    inputs: dict[str, WorkgraphInput]
    steps: dict[str, Step]
    outputs: dict[str, Link]
    user_job: bool = False
    # Whether it has no `dirac:` field, and so is to be rewritten by `compiler/plain`.
    plain: bool = False

    @property
    def reference(self) -> str:
        """What a `run` beside the document would call its process."""
        return _reference(self.path, self.root, self.workflow)


def read(sources: Sources, diagnostics: Diagnostics) -> Document | None:
    try:
        return _Reader(sources, diagnostics).document()
    except Unreadable as error:
        diagnostics.error(error.rule, str(error), error.place)
        return None


class _Reader:
    def __init__(self, sources: Sources, diagnostics: Diagnostics) -> None:
        self._sources = sources
        self._diagnostics = diagnostics
        self._path = sources.bundle.document
        self._imports = 0
        self._root = self._expanded(sources.parse(self._path), 0)
        self._workflow = self._main()
        self._id = _id_of(self._workflow)

    def document(self) -> Document:
        workflow = self._workflow
        hint, job = self._hint(workflow, "Workgraph"), self._hint(workflow, "Job")
        if hint is None and (job or self._sources.bundle.user_job):
            return self._job(job or Hint(Map(workflow.place), workflow.place))
        if "class" in workflow and is_plain(self._root):
            return self._plain()
        if workflow.get("class") != "Workflow" or hint is None:
            raise Unreadable(
                "not-a-workgraph",
                "a workgraph is a `class: Workflow` with `hints: {dirac:Workgraph: {}}`. "
                "Add that hint, or remove every `dirac:` field to run it as plain CWL.",
                workflow.places.get("class", workflow.place),
            )
        self._diagnostics.unknown_fields(workflow, _FIELDS["workflow"], "a workflow")
        if self._root.get("cwlVersion") not in ("v1.0", "v1.1", "v1.2"):
            place = self._root.places.get("cwlVersion", self._root.place)
            self._diagnostics.error("bad-value", "write `cwlVersion: v1.2`.", place)
        return self._with_parts(hint)

    def _with_parts(self, hint: Hint) -> Document:
        workflow = self._workflow
        inputs = {
            name: WorkgraphInput(name, node, self._extension(node, "Feeder"))
            for name, node in self._entries(workflow, "inputs", "input", "type").items()
        }
        steps = self._entries(workflow, "steps", "step", "run")
        outputs = self._entries(workflow, "outputs", "output", "type")
        return Document(
            path=self._path,
            name=self._name(),
            root=self._root,
            workflow=workflow,
            hint=hint,
            inputs=inputs,
            steps={name: self._step(name, node) for name, node in steps.items()},
            outputs={name: self._link(node, "outputSource") for name, node in outputs.items()},
        )

    def _plain(self) -> Document:
        """Whether it is valid is for cwltool to say. What we cannot take apart is left without steps."""
        hint = Hint(Map(self._workflow.place), self._workflow.place)
        if self._workflow["class"] == "Workflow":
            self._diagnostics = Diagnostics(submitting=False)
            document = self._with_parts(hint)
            if not self._diagnostics.failed:
                return replace(document, plain=True)
        return Document(
            self._path, self._name(), self._root, self._workflow, hint, {}, {}, {}, plain=True
        )

    def _name(self) -> str:
        return (
            PurePosixPath(self._path).stem
            if self._id in ("", "main")
            else self._id.rpartition("/")[2]
        )

    def _job(self, hint: Hint) -> Document:
        """Wrap a user job as a workgraph whose one step runs the document itself, once."""
        process, place = self._workflow, self._workflow.place
        inputs, outputs = (
            self._entries(process, side, None, "type") for side in ("inputs", "outputs")
        )
        node = Map(place)
        node.put("run", _reference(self._path, self._root, process), place)
        links = {name: Link(Map(entry.place), [name]) for name, entry in inputs.items()}
        step = Step(
            JOB_STEP, node, hint, links, {name: entry.place for name, entry in outputs.items()}
        )
        declared = {name: WorkgraphInput(name, entry, None) for name, entry in inputs.items()}
        return Document(
            self._path,
            self._name(),
            self._root,
            Map(place),
            hint,
            declared,
            {JOB_STEP: step},
            {},
            True,
        )

    def _main(self) -> Map:
        if not isinstance(self._root, Map):
            raise Unreadable(
                "not-a-workgraph", "the file holds no CWL document.", Place(self._path)
            )
        if not isinstance(graph := self._root.get("$graph"), Seq):
            return self._root
        wanted = self._sources.bundle.process
        for process in graph:
            if isinstance(process, Map) and _id_of(process) == wanted:
                return process
        raise Unreadable(
            "not-a-workgraph", f"the `$graph` has no process with `id: {wanted}`.", graph.place
        )

    def _expanded(self, node: Any, depth: int) -> Any:
        """Return a node with `$import` and `$include` expanded, except where cwltool will read them."""
        if not isinstance(node, Map | Seq):
            return node
        if isinstance(node, Map) and (directive := node.keys() & {"$import", "$include"}):
            return self._imported(node, directive.pop(), depth)
        if isinstance(node, Map) and node.get("class") in ("CommandLineTool", "ExpressionTool"):
            return node
        for key in node.places:
            if key not in ("run", "requirements"):
                node[key] = self._expanded(node[key], depth + 1)
        return node

    def _imported(self, node: Map, directive: str, depth: int) -> Any:
        self._imports += 1
        if depth > limits.DOCUMENT_DEPTH or self._imports > limits.BUNDLE_FILES:
            raise Unreadable("too-large", "imports go too deep, or in a circle.", node.place)
        path = resolve(node.place.file, str(node[directive])) or str(node[directive])
        if directive == "$include":
            return self._sources.read(path).decode("utf-8-sig", "replace")
        return self._expanded(self._sources.parse(path), depth + 1)

    def _step(self, name: str, node: Map) -> Step:
        inputs = self._entries(node, "in", "step input", "source")
        outputs = self._entries(node, "out", "step input", "id")
        return Step(
            name=name,
            node=node,
            hint=self._hint(node, "Transformation"),
            inputs={key: self._link(entry, "source") for key, entry in inputs.items()},
            outputs={key: entry.place for key, entry in outputs.items()},
        )

    def _link(self, node: Map, field: str) -> Link:
        written = node.get(field) or []
        sources = map(str, written if isinstance(written, list) else [written])
        return Link(
            node, [s[1:].removeprefix(f"{self._id}/") if s.startswith("#") else s for s in sources]
        )

    def _entries(self, parent: Map, field: str, kind: str | None, shorthand: str) -> dict[str, Map]:
        """A field's entries by short name, whether written as a map or as a list with ids."""
        node = parent.get(field) or Map(parent.place)
        if not isinstance(node, Map | Seq):
            self._diagnostics.error(
                "bad-value", f"`{field}` must be a map or a list.", parent.places[field]
            )
            return {}
        entries: dict[str, Map] = {}
        for key, place in node.places.items():
            value, entry = node[key], Map(place)
            if isinstance(value, Map):
                entry.update(value)
                entry.places = value.places
            else:
                entry.put(shorthand if isinstance(node, Map) else "id", value, place)
            written = str(key if isinstance(node, Map) else entry.get("id", ""))
            name = written.lstrip("#").rpartition("/")[2] if written.startswith("#") else written
            if name in entries or not usable_name(name):
                self._diagnostics.error(
                    "bad-value",
                    f"each of `{field}` needs its own id, of up to {_MAX_NAME_BYTES} bytes, without "
                    f"'/' or '#' and not starting with '.'. Rename '{written}'.",
                    place,
                )
                continue
            if kind:
                self._diagnostics.unknown_fields(entry, _FIELDS[kind], f"{kind} '{name}'")
            entries[name] = entry
        return entries

    def _hint(self, parent: Map, name: str) -> Hint | None:
        hints = parent.get("hints")
        if isinstance(hints, Seq):
            listed, hints = hints, Map(hints.place)
            for entry in listed:
                if isinstance(entry, Map):
                    fields = Map(entry.place)
                    for key in entry.keys() - {"class"}:
                        fields.put(key, entry[key], entry.places[key])
                    hints.put(str(entry.get("class")), fields, entry.place)
        return self._extension(hints, name) if isinstance(hints, Map) else None

    def _extension(self, node: Map, name: str) -> Hint | None:
        """Read the one `dirac:` key that is allowed on this node, and report any other."""
        found = None
        for key, place in node.places.items():
            if (written := dirac_name(key, self._root)) == name:
                found = Hint(self._unpacked(Map(place) if node[key] is None else node[key]), place)
            elif written is not None and {written, name} != {"Job", "Workgraph"}:
                message = (
                    f"'{key}' means nothing here. {suggest(f'dirac:{written}', [f'dirac:{name}'])}"
                )
                self._diagnostics.error("unknown-field", message, place)
        return found

    def _unpacked(self, node: Any) -> Any:
        """Undo `cwltool --pack`, which turns `name: ByRun` into `name: '#main/step/ByRun'`."""
        if isinstance(node, Map | Seq):
            for key in node.places.keys() & node if isinstance(node, Map) else node.places:
                value = node[key]
                if key in ("name", "id", "type") and str(value).startswith(f"#{self._id}/"):
                    node[key] = value.rpartition("/")[2]
                self._unpacked(value)
        return node


def _id_of(process: Map) -> str:
    return str(process.get("id") or "").rpartition("#")[2]


def _reference(path: str, root: Map, process: Map) -> str:
    return quote(PurePosixPath(path).name) + ("" if process is root else f"#{_id_of(process)}")


def usable_name(name: str) -> bool:
    """Whether a name is safe as a folder name, and between the `/` of a command's argument."""
    plain = not (name.startswith(".") or "/" in name or "#" in name)
    return plain and 0 < len(name.encode()) <= _MAX_NAME_BYTES
