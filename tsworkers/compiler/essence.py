"""What of a stored process decides its results: all but its resources, labels and delivered names."""

import hashlib
import json
import posixpath
from typing import Any, NamedTuple

from tsworkers.compiler.bundling import Sources
from tsworkers.model.definition import Bundle, Process
from tsworkers.model.hints import NAMESPACE
from tsworkers.model.values import objects_in

_REQUESTS = {"ResourceRequirement", "ToolTimeLimit", "CUDARequirement", "WorkReuse"}
_PROCESSES = ("CommandLineTool", "ExpressionTool", "Workflow", "Operation")
_LABELS = {"label", "doc", "intent", "dirac:Name", f"{NAMESPACE}Name"}


class Essence(NamedTuple):
    digest: str
    # False if a `WorkReuse` in it does not plainly enable reuse.
    reusable: bool


def essence_of(process: Process) -> Essence:
    files = {f"/{name}": content for name, content in process.files.items()}
    entry, _, fragment = f"/{process.entry}".rpartition("#")
    inherited = [f"/{name}" for name in process.inherited]
    sources = Sources(Bundle(document=entry, files=files))
    for path in (entry, *inherited):
        sources.closure(sources.parse(path), path)
    contents = {
        # By its place beside the entry, so that neither renaming that nor moving them all is a change.
        "" if path == entry else posixpath.relpath(path, posixpath.dirname(entry)): (
            _document(sources.parse(path))
            if sources.parsed(path)
            else hashlib.sha256(content).hexdigest()
        )
        for path, content in files.items()
        if path not in inherited
    }
    scopes = (_document(sources.parse(path)) for path in inherited)
    needs = [[scope.get("requirements"), scope.get("hints")] for scope in scopes]
    text = json.dumps([fragment, contents, [need for need in needs if any(need)]], sort_keys=True)
    documents = [sources.parse(path) for path in files if sources.parsed(path)]
    return Essence(hashlib.sha256(text.encode()).hexdigest(), _reusable(documents))


def _reusable(documents: list[Any]) -> bool:
    stated = (
        node if node.get("class") == "WorkReuse" else node.get("WorkReuse")
        for node in objects_in(documents)
    )
    return all(
        reuse.get("enableReuse", True) is True for reuse in stated if isinstance(reuse, dict)
    )


def _document(node: Any) -> Any:
    """Strip a whole file, which may be a process, several, or a part that one imports."""
    if not isinstance(node, dict):
        return node
    if "$graph" in node:
        return node | {"$graph": [_document(process) for process in node["$graph"]]}
    if _is_request(node.get("class")):
        return None
    return _part(node) if node.get("class") in _PROCESSES else node


def _part(node: Any) -> Any:
    """Strip a process, a step or a parameter. It goes by their shape, as an input may be named `label`."""
    if not isinstance(node, dict):
        return node
    kept = {key: value for key, value in node.items() if key not in _LABELS}
    for field in kept.keys() & {"inputs", "outputs", "steps"}:
        parts = kept[field]
        if isinstance(parts, dict):
            kept[field] = {name: _shortest(_part(part)) for name, part in parts.items()}
        elif isinstance(parts, list):
            kept[field] = list(map(_part, parts))
    if "run" in kept:
        kept["run"] = _document(kept["run"])
    for field in ("requirements", "hints", "$namespaces"):
        if rest := _without_requests(kept.pop(field, None)):
            kept[field] = rest
    return kept


def _shortest(parameter: Any) -> Any:
    """`{type: File}` is `File`, so that giving a parameter its first label is no change."""
    return (
        parameter["type"]
        if isinstance(parameter, dict) and parameter.keys() == {"type"}
        else parameter
    )


def _without_requests(entries: Any) -> Any:
    if isinstance(entries, list):
        return [e for e in entries if not (isinstance(e, dict) and _is_request(e.get("class")))]
    if isinstance(entries, dict):
        return {
            name: entry
            for name, entry in entries.items()
            if not _is_request(name) and entry not in (NAMESPACE, "http://commonwl.org/cwltool#")
        }
    return entries


def _is_request(class_: object) -> bool:
    return str(class_).rpartition(":")[2].rpartition("#")[2] in _REQUESTS
