"""Deciding whether a scattered step can have a job for each element."""

import itertools
import json
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tsworkers.compiler.constants import Constants
from tsworkers.compiler.document import Step
from tsworkers.compiler.plain.excerpts import scattered
from tsworkers.compiler.plain.parts import OneJob
from tsworkers.model import limits
from tsworkers.model.values import files_in

# Each position among an element's files needs a feeder of its own.
MOST_FILES = 16
# It must fit a descriptor, as quoted text and beside an LFN.
_MOST_ELEMENT_BYTES = limits.DESCRIPTOR_BYTES // 4


@dataclass
class Spread:
    # The step's inputs that are divided among its jobs.
    inputs: list[str] = field(default_factory=list)
    # For each job, its element of each of those that are inputs of the workflow, as an array of one.
    rows: list[dict[str, list[Any]]] = field(default_factory=list)
    # Two arrays with one axis are known to be as long as each other, and their entries to pair by place.
    axis: Hashable = None


def spread_of(step: Step, constants: Constants, axes: Mapping[str, Hashable]) -> Spread:
    """`axes` has that of each `step/output` that is an array. Raises OneJob if there is no safe way."""
    names, method = scattered(step), step.node.get("scatterMethod", "dotproduct")
    crossed = len(names) > 1 and method != "dotproduct"
    if len(set(names)) < len(names):
        raise OneJob("it scatters over one input twice")
    if crossed and method == "flat_crossproduct" and (spread := _product(step, names, constants)):
        return spread
    # A job that has one element of the first array, and all of the others, makes a row of the product.
    divided = names[:1] if crossed else names
    sources = [_source(step, name) for name in divided]
    given = {source: _elements(source, constants) for source in sources if "/" not in source}
    for source in sources:
        if source not in given and source not in axes:
            raise OneJob(f"the type of '{source}' does not say that it is always an array")
    found = {len(given[source]) if source in given else axes[source] for source in sources}
    if len(found) > 1:
        raise OneJob(f"its arrays ({', '.join(sources)}) are not known to be of one length")
    rows = [
        {source: [element] for source, element in zip(given, elements, strict=True)}
        for elements in zip(*given.values(), strict=True)
    ]
    # For an empty array one job still runs, in which cwltool makes the empty outputs.
    empty: list[dict[str, list[Any]]] = [{source: [] for source in given}] if given else []
    flattens = crossed and method == "flat_crossproduct"
    return Spread(
        divided, _checked(rows or empty, constants), step.name if flattens else found.pop()
    )


def _product(step: Step, names: list[str], constants: Constants) -> Spread | None:
    """A job for each combination, if all the arrays are different inputs of the workflow."""
    try:
        given = dict.fromkeys(_source(step, name) for name in names)
        arrays = [_elements(source, constants) for source in given if "/" not in source]
    except OneJob:
        return None
    if len(arrays) < len(names) or not 0 < math.prod(map(len, arrays)) <= limits.PARCEL_INPUTS:
        return None
    rows = [
        {source: [element] for source, element in zip(given, elements, strict=True)}
        for elements in itertools.product(*arrays)
    ]
    return Spread(names, _checked(rows, constants), len(rows))


def _source(step: Step, name: str) -> str:
    link = step.inputs[name]
    if not link.sources or ("default" in link.node and "/" in link.sources[0]):
        raise OneJob(f"it may scatter over the default of '{name}'")
    if len(link.sources) > 1 or link.node.keys() & {"linkMerge", "pickValue"}:
        raise OneJob(f"the array of '{name}' is merged or picked from its sources")
    return link.sources[0]


def _elements(source: str, constants: Constants) -> list[Any]:
    value = constants.value(source)
    if value is None and source in constants.unsupplied:
        # Only `validate` gets this far, and it has said that the value is missing.
        return []
    if not isinstance(value, list):
        raise OneJob(f"'{source}' is not given as an array")
    return value


def _checked(rows: list[dict[str, list[Any]]], constants: Constants) -> list[dict[str, list[Any]]]:
    for row in rows:
        files = [file for file in files_in(row) if "location" in file]
        if constants.attachments(row):
            raise OneJob(
                "its elements' files travel with the document. Name them as `lfn:/STORAGE/PATH`"
            )
        if any(file["class"] == "Directory" for file in files):
            raise OneJob("an element of the workflow's input has a Directory")
        if len(files) > MOST_FILES or len(json.dumps(row)) > _MOST_ELEMENT_BYTES:
            raise OneJob(
                f"an element has more than {MOST_FILES} files, or {_MOST_ELEMENT_BYTES} bytes"
            )
    return rows
