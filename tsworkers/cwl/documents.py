"""Loading a process and its input object from the user's own disk, as any cwl-runner does."""

import io
import os
from argparse import Namespace
from collections.abc import Mapping, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from cwltool.context import LoadingContext
from cwltool.errors import GraphTargetMissingException, UnsupportedRequirement, WorkflowException
from cwltool.load_tool import jobloaderctx, load_tool
from cwltool.main import init_job_order
from cwltool.process import compute_checksums
from cwltool.stdfsaccess import StdFsAccess
from cwltool.utils import adjustDirObjs, get_listing, normalizeFilesDirs, visit_class
from cwltool.workflow import default_make_tool
from ruamel.yaml.error import YAMLError
from schema_salad.exceptions import SchemaSaladException
from schema_salad.ref_resolver import Loader, uri_file_path

from tsworkers.cwl.load import LoadedProcess
from tsworkers.model.errors import BadRequest, TsworkersError
from tsworkers.model.values import files_in, objects_in

_MALFORMED = (
    SchemaSaladException,
    WorkflowException,
    GraphTargetMissingException,
    YAMLError,
    OSError,
    UnicodeError,
)


class Unsupported(TsworkersError):
    """The process has a requirement that cannot be met here."""

    # The cwl-runner interface's.
    exit_status = 33


def open_document(document: str, inputs: str | None) -> tuple[LoadedProcess, dict[str, Any]]:
    """Load a process and its inputs, each from a path or a URI. The document's may end in `#id`."""
    loader = Loader(jobloaderctx.copy())
    context = LoadingContext(
        {
            "construct_tool_object": default_make_tool,
            "disable_js_validation": True,
            "relax_path_checks": True,
        }
    )
    try:
        given = _input_object(loader, inputs)
        tool = load_tool(_uri(document), context)
        values = init_job_order(given, Namespace(), tool, loader, io.StringIO())
        return LoadedProcess.of(tool), dict(values)
    except UnsupportedRequirement as error:
        raise Unsupported(str(error)) from error
    except StopIteration:
        raise BadRequest(f"{document} is empty. It must hold a CWL process.") from None
    except _MALFORMED as error:
        raise BadRequest(f"Cannot run {document}: {error}") from error


def local_files(values: Mapping[str, Any]) -> list[Path]:
    locations = (str(found.get("location")) for found in objects_in(values))
    return [Path(uri_file_path(uri)) for uri in locations if uri.startswith("file://")]


def present(outputs: Mapping[str, Any], moved: tuple[Path, Path]) -> None:
    """Make an output object fit to print: with paths, and without cwltool's private fields.

    Its files have `moved` from one folder to another.
    """

    def tidy(entry: dict[str, Any]) -> None:
        entry.pop("http://commonwl.org/cwltool#generation", None)
        if entry["location"].startswith("file://"):
            path = Path(uri_file_path(entry["location"]))
            if path.is_relative_to(moved[0]):
                path = moved[1] / path.relative_to(moved[0])
            entry.update(location=path.as_uri(), path=str(path))

    visit_class(outputs, ("File", "Directory"), tidy)


def describe_files(outputs: dict[str, Any]) -> None:
    """Add to an output object's files what a cwl-runner prints: paths, sizes, checksums and listings."""
    access = StdFsAccess("")
    adjustDirObjs(outputs, partial(get_listing, access, recursive=True))
    normalizeFilesDirs(outputs)
    for file in files_in(outputs):
        file.pop("contents", None)
        file["path"] = uri_file_path(file["location"])
        if file["class"] == "File":
            compute_checksums(access, cast(Any, file))


def path_and_id(reference: str) -> tuple[Path, str]:
    """Split a cwl-runner's argument, which is a path or a `file:` URI, and may end in `#id`."""
    uri, _, fragment = _uri(reference).partition("#")
    if not uri.startswith("file:"):
        raise Unsupported(f"Cannot run {reference}: URLs are not fetched. Download it first.")
    return Path(uri_file_path(uri)), fragment


def _input_object(loader: Loader, inputs: str | None) -> Any:
    try:
        values: Any = loader.resolve_ref(_uri(inputs), checklinks=False)[0] if inputs else {}
    except StopIteration:  # how the loader meets an empty file
        return {}
    if not isinstance(values, MutableMapping):
        raise BadRequest(f"{inputs} must be a mapping from input names to values.")
    return values


def _uri(reference: str) -> str:
    if urlsplit(reference).scheme in ("file", "http", "https"):
        return reference
    whole = Path(reference).exists()
    path, mark, fragment = (reference, "", "") if whole else reference.partition("#")
    return Path(os.path.normpath(Path(path).absolute())).as_uri() + mark + fragment
