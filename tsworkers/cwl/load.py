"""Loading a process from its bundled files, without reading anything else."""

import json
import logging
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, Literal, cast
from urllib.parse import unquote

from cwltool import process as cwltool_process
from cwltool.context import LoadingContext
from cwltool.load_tool import load_tool
from cwltool.workflow import default_make_tool
from rdflib import RDFS, URIRef
from schema_salad.avro.schema import Schema
from schema_salad.exceptions import ValidationException
from schema_salad.fetcher import DefaultFetcher
from schema_salad.validate import validate_ex

from tsworkers.model.definition import Process
from tsworkers.model.hints import NAMESPACE
from tsworkers.model.values import objects_in

# They write to stderr unless told not to.
for _name in ("cwltool", "salad", "cwl_utils"):
    logging.getLogger(_name).handlers = [logging.NullHandler()]
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).setLevel(logging.WARNING)

# cwltool keeps its schemas in module-level caches, so threads must take turns.
SCHEMAS_IN_USE = Lock()

_CWLTOOL = "http://commonwl.org/cwltool"
CUDA = f"{_CWLTOOL}#CUDARequirement"
_ANY = "org.w3id.cwl.salad.Any"


def _accept_cuda() -> None:
    """cwltool's own switch would bring all its extensions, which change what a document means."""
    name = {
        "name": "class",
        "type": "string",
        "jsonldPredicate": {"_id": "@type", "_type": "@vocab"},
    }
    fields = ("VersionMin", "ComputeCapability", "DeviceCountMin", "DeviceCountMax")
    record = {
        "name": "CUDARequirement",
        "type": "record",
        "extends": "https://w3id.org/cwl/cwl#ProcessRequirement",
        "inVocab": False,
        "fields": [name, *({"name": f"cuda{field}", "type": ["null", "Any"]} for field in fields)],
    }
    schema = {
        "$base": f"{_CWLTOOL}#",
        "$namespaces": {"cwl": "https://w3id.org/cwl/cwl#"},
        "$graph": [{"$import": "https://w3id.org/cwl/CommonWorkflowLanguage.yml"}, record],
    }
    for version in ("v1.0", "v1.1", "v1.2"):
        cwltool_process.use_custom_schema(version, _CWLTOOL, json.dumps(schema))


_accept_cuda()


class InvalidProcess(Exception):
    """cwltool rejected a process. The message is cwltool's, with paths as they are in the bundle."""


@dataclass(frozen=True)
class Parameter:
    name: str
    # The names of the types that it, or its items if it is an array, may have.
    types: frozenset[str]
    array: bool
    # Whether it is an array of arrays.
    nested: bool
    required: bool
    declaration: Mapping[str, Any]

    def marker(self, name: str) -> Any:
        return self.declaration.get(NAMESPACE + name, self.declaration.get(f"dirac:{name}"))

    @property
    def always_array(self) -> bool:
        """Whether its type allows nothing else, not even null."""
        types = _alternatives(self.declaration["type"])
        return all(isinstance(t, Mapping) and t["type"] == "array" for t in types)

    @property
    def parcel_value(self) -> str | None:
        """The value that each parcel supplies for this input, if any."""
        implied = "output_prefix" if self.name == "output-prefix" else None
        marked = self.marker("ParcelValue")
        return implied if marked is None else str(marked)


@dataclass(frozen=True)
class LoadedProcess:
    tool: cwltool_process.Process
    inputs: dict[str, Parameter]
    outputs: dict[str, Parameter]

    @classmethod
    def of(cls, tool: cwltool_process.Process) -> "LoadedProcess":
        return cls(tool, _parameters(tool, "inputs"), _parameters(tool, "outputs"))

    @cached_property
    def containers(self) -> Literal["required", "hinted"] | None:
        asked = [tool.get_requirement("DockerRequirement") for tool in self.command_line_tools()]
        if any(required for _, required in asked):
            return "required"
        return "hinted" if any(image for image, _ in asked) else None

    def trust_format(self, real: str, asked: str) -> None:
        """Take one format to be a kind of another if only an ontology, which is never loaded, could tell."""
        tools = [self.tool, *self.command_line_tools()]
        if any(tool.metadata.get("$schemas") for tool in tools):
            for tool in tools:
                assert tool.formatgraph is not None
                tool.formatgraph.add((URIRef(real), RDFS.subClassOf, URIRef(asked)))

    @cached_property
    def success_codes(self) -> frozenset[int]:
        """The exit codes that every tool of the process counts as success."""
        tools = [frozenset(t.tool.get("successCodes", [0])) for t in self.command_line_tools()]
        return frozenset.intersection(*tools) if tools else frozenset()

    @cached_property
    def updates_in_place(self) -> bool:
        asked = (
            t.get_requirement("InplaceUpdateRequirement")[0] for t in self.command_line_tools()
        )
        return any(found and found.get("inplaceUpdate") for found in asked)

    @cached_property
    def takes_secondary_files(self) -> bool:
        return next(self._secondary_patterns(), None) is not None

    @property
    def secondary_patterns(self) -> set[str]:
        """The `secondaryFiles` patterns of the process's inputs, apart from expressions."""
        return {p for p in self._secondary_patterns() if "$(" not in p and "${" not in p}

    def _secondary_patterns(self) -> Iterator[str]:
        for node in objects_in([self.tool.tool["inputs"], self.tool.schemaDefs]):
            declared = node.get("secondaryFiles") or []
            entries = declared if isinstance(declared, list) else [declared]
            yield from (entry["pattern"] for entry in entries if "pattern" in entry)

    def requirement(self, name: str) -> Mapping[str, Any]:
        """A requirement or hint, which is empty if the process has none."""
        return self.tool.get_requirement(name)[0] or {}

    def only_step(self) -> "LoadedProcess":
        """What a workflow of one step runs."""
        return LoadedProcess.of(cast(Any, self.tool).steps[0].embedded_tool)

    @property
    def scatters(self) -> bool:
        """Whether it is a workflow with a scatter at any depth."""
        return any(
            "scatter" in step.tool or LoadedProcess.of(step.embedded_tool).scatters
            for step in getattr(self.tool, "steps", ())
        )

    def command_line_tools(self) -> list[cwltool_process.Process]:
        """The process itself if it is a command-line tool, or else the tools at any depth in it."""
        return [tool for tool in self._processes() if tool.tool["class"] == "CommandLineTool"]

    def forget_last_run(self) -> None:
        """cwltool rewrites an input's type `Any` as that of its value, which the next job may not have."""
        for node, declared in self._typed_any:
            node.clear()
            node.update(declared)

    @cached_property
    def _typed_any(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        schemas = [[tool.inputs_record_schema, tool.schemaDefs] for tool in self._processes()]
        return [(node, dict(node)) for node in objects_in(schemas) if node.get("type") == _ANY]

    def _processes(self) -> list[cwltool_process.Process]:
        found = [self.tool]
        for tool in found:
            found += [step.embedded_tool for step in getattr(tool, "steps", ())]
        return found


def load(process: Process, directory: Path) -> LoadedProcess:
    """Unpack a process into an empty directory, which must outlive the result, and load it."""
    for name, content in process.files.items():
        (directory / posixpath.dirname(name)).mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            continue
        (directory / name).write_bytes(content)
        (directory / name).chmod(0o755)
    entry, _, fragment = process.entry.rpartition("#")
    uris = [(directory / name).as_uri() for name in (*process.inherited, entry)]
    uris[-1] += f"#{fragment}" if fragment else ""
    try:
        tool = load_tool(uris[0], _context(directory))
        for uri in uris[1:]:
            context = _context(directory)
            context.requirements, context.hints = tool.requirements, tool.hints
            tool = load_tool(uri, context)
    except Exception as error:  # cwltool raises many kinds for a malformed process
        raise InvalidProcess(_describe(error, directory)) from error
    return LoadedProcess.of(tool)


def warm_up() -> None:
    """Load the CWL schemas, which take half a second, before the first job needs them."""
    for version in ("v1.0", "v1.2"):
        cwltool_process.get_schema(version)


def _context(directory: Path) -> LoadingContext:
    def inside(url: str) -> bool:
        return url.startswith(f"{directory.as_uri()}/") and ".." not in unquote(url).split("/")

    class ConfinedFetcher(DefaultFetcher):
        def fetch_text(self, url: str, content_types: list[str] | None = None) -> str:
            if not inside(url):
                raise ValidationException(f"{url} is not among the document's own files")
            return super().fetch_text(url, content_types)

        def check_exists(self, url: str) -> bool:
            return inside(url) and super().check_exists(url)

    return LoadingContext(
        {
            "construct_tool_object": default_make_tool,
            "fetcher_constructor": lambda cache, _: ConfinedFetcher(cache, None),
            "doc_cache": False,
            "skip_schemas": True,
            "disable_js_validation": True,
            # Arguments reach a payload as a list, or quoted, so any file name is safe.
            "relax_path_checks": True,
        }
    )


def _describe(error: Exception, directory: Path) -> str:
    leaves = error.leaves() if isinstance(error, ValidationException) else []
    text = "\n".join(leaf.summary() for leaf in leaves) or str(error)
    if "Unsupported requirement SoftwareRequirement" in text:
        text += "\nNo package is installed or loaded for it. Move it to `hints`, and put its programs on PATH"
    # cwltool names files by URI, or by a path relative to the working directory.
    return "\n".join(
        " ".join(word.partition(directory.name + "/")[2] or word for word in line.split())
        for line in text.splitlines()
    )


def _parameters(tool: cwltool_process.Process, side: str) -> dict[str, Parameter]:
    parameters = {}
    for declaration in tool.tool[side]:
        name = cwltool_process.shortname(declaration["id"])
        alternatives = _alternatives(declaration["type"])
        items, depth = alternatives, 0
        while arrays := [t for t in items if isinstance(t, Mapping) and t["type"] == "array"]:
            items, depth = (
                [item for array in arrays for item in _alternatives(array["items"])],
                depth + 1,
            )
        parameters[name] = Parameter(
            name=name,
            types=frozenset(t["type"] if isinstance(t, Mapping) else t for t in items) - {"null"},
            array=depth > 0,
            nested=depth > 1,
            required="null" not in alternatives and "default" not in declaration,
            declaration=declaration,
        )
    return parameters


def _alternatives(type_: Any) -> list[Any]:
    return list(type_) if isinstance(type_, list) else [type_]


def misfit(process: LoadedProcess, name: str, value: object, *, strict: bool = True) -> str | None:
    """Return why a value does not fit an input's type, or None. `strict` refuses unknown fields."""
    record: Any = process.tool.names.get_name("input_record_schema", None)
    schema: Schema = next(field.type for field in record.fields if field.name == name)
    try:
        validate_ex(schema, value, strict=strict, vocab=cwltool_process.INPUT_OBJ_VOCAB)  # type: ignore[attr-defined]
    except ValidationException as error:
        return " ".join(str(error).split())
    return None
