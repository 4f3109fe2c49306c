"""What a process asks for, and what its tools are told that they have."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from cwl_utils.expression import needs_parsing
from cwltool.process import Process, shortname
from cwltool.utils import aslist, normalizeFilesDirs

from tsworkers.cwl.expressions import Evaluator
from tsworkers.cwl.load import CUDA, LoadedProcess
from tsworkers.model.resources import DEFAULT_MEMORY_MB, ROOM, TIME, Figures, Request

# A ToolTimeLimit covers only the command. Its job must also stage inputs and store outputs.
STAGING_SECONDS = 300
_MOST_SECONDS = 2**30
# A wider scatter is not gone through, and its expressions are left to the job.
_MOST_RUNS = 10_000
# The requirement that states each figure, and the fields whose Min or Max add up to it.
_STATED = {
    "cores": ("ResourceRequirement", ["cores"]),
    "memory_mb": ("ResourceRequirement", ["ram"]),
    "disk_mb": ("ResourceRequirement", ["tmpdir", "outdir"]),
    "gpus": (CUDA, ["cudaDeviceCount"]),
}

# The inputs whose values are known, or None before there is a job.
Known = dict[str, Any] | None


def request_of(
    process: LoadedProcess, inputs: Known = None, evaluator: Evaluator | None = None
) -> Request:
    """Its tools run one after another, so it needs the room of the largest and the time of all."""
    normalizeFilesDirs(inputs)
    runs, request = list(itertools.islice(_runs(process.tool, inputs), _MOST_RUNS + 1)), Request()
    if len(runs) > _MOST_RUNS:
        runs = list(_runs(process.tool, None))
    for name in ROOM:
        for tool, known, _ in runs:
            amount, required = _room(name, tool, known, evaluator)
            if amount is None:
                request.open += [] if name in request.open else [name]
            elif amount:
                for figures in [request.wanted, request.required][: 1 + required]:
                    figures[name] = min(max(figures.get(name, 0), math.ceil(amount)), ROOM[name])
    if "memory_mb" in request.wanted and any(not _stated_memory(tool) for tool, *_ in runs):
        request.wanted["memory_mb"] = max(request.wanted["memory_mb"], DEFAULT_MEMORY_MB)
    limits = [_time_limit(tool, known, evaluator, counted) for tool, known, counted in runs]
    # One tool without a limit leaves the whole job without one.
    if limits and 0 not in limits:
        if None in limits:
            request.open.append(TIME)
        else:
            total = math.ceil(sum(filter(None, limits)))
            request.wanted[TIME] = min(total + STAGING_SECONDS, _MOST_SECONDS)
    return request


def runtime_of(granted: Figures, own: Mapping[str, float], _: object) -> dict[str, float]:
    """cwltool's `select_resources`: a tool's own minimums, but for what its job was `granted`."""
    disk = own["tmpdirMin"] + own["outdirMin"]
    runtime: dict[str, float] = {
        "cores": granted.get("cores", own["coresMin"]),
        "ram": granted.get("memory_mb", math.ceil(own["ramMin"])),
    }
    for folder in ("tmpdir", "outdir"):
        size = own[f"{folder}Min"]
        share = granted["disk_mb"] * size / disk if disk and "disk_mb" in granted else size
        runtime[f"{folder}Size"] = math.ceil(share)
    if gpus := granted.get("gpus", own.get("cudaDeviceCountMin")):
        runtime["cudaDeviceCount"] = gpus
    return runtime


def _room(
    name: str, tool: Process, known: Known, evaluator: Evaluator | None
) -> tuple[float | None, bool]:
    """One figure of one tool, which is 0 if unstated and None if unknown; and if it is required."""
    class_, fields = _STATED[name]
    stated, required = tool.get_requirement(class_)
    if not stated:
        return 0, False
    # cwltool wants at least one GPU, and will not run without it even for a hint.
    least = int(class_ == CUDA)
    amounts = [
        _number(
            stated.get(f"{field}Min") or stated.get(f"{field}Max") or least, tool, known, evaluator
        )
        for field in fields
    ]
    return None if None in amounts else sum(filter(None, amounts)), bool(required or least)


def _stated_memory(tool: Process) -> bool:
    return _room("memory_mb", tool, None, None)[0] != 0


def _time_limit(
    tool: Process, known: Known, evaluator: Evaluator | None, counted: bool
) -> float | None:
    stated = tool.get_requirement("ToolTimeLimit")[0] or {}
    limit = _number(stated.get("timelimit", 0), tool, known, evaluator)
    return limit if counted or limit == 0 else None


def _number(
    value: object, tool: Process, known: Known, evaluator: Evaluator | None
) -> float | None:
    if evaluator and known is not None and needs_parsing(value):
        value = evaluator.value(str(value), tool, known)
    return value if isinstance(value, int | float) and 0 <= value < math.inf else None


def _runs(
    process: Process, known: Known, counted: bool = True
) -> Iterator[tuple[Process, Known, bool]]:
    """Each run of a tool. One that is not `counted` stands for a scatter of unknown length."""
    if known is not None:
        known = _with_defaults(process.tool["inputs"], known)
    if process.tool["class"] == "CommandLineTool":
        yield process, known, counted
    for step in getattr(process, "steps", ()):
        passed = None if known is None else _passed(step, process, known)
        scattered = [shortname(name) for name in aslist(step.tool.get("scatter", []))]
        if not scattered:
            yield from _runs(step.embedded_tool, passed, counted)
        elif passed and all(isinstance(passed.get(name), list) for name in scattered):
            combine: Any = (
                itertools.product if "cross" in step.tool.get("scatterMethod", "") else zip
            )
            for items in combine(*(passed[name] for name in scattered)):
                each = passed | dict(zip(scattered, items, strict=True))
                yield from _runs(step.embedded_tool, each, counted)
        else:
            rest = passed and {name: v for name, v in passed.items() if name not in scattered}
            yield from _runs(step.embedded_tool, rest, counted=False)


def _with_defaults(parameters: list[Any], known: dict[str, Any]) -> dict[str, Any]:
    defaults = {shortname(parameter["id"]): parameter.get("default") for parameter in parameters}
    return {name: defaults.get(name) if value is None else value for name, value in known.items()}


def _passed(step: Any, workflow: Process, known: dict[str, Any]) -> dict[str, Any]:
    """The inputs of a step that are defaults, or come unchanged from known ones of its workflow."""
    sources = {parameter["id"]: shortname(parameter["id"]) for parameter in workflow.tool["inputs"]}
    passed = {}
    for link in step.tool["inputs"]:
        source = link.get("source")
        if link.keys() & {"valueFrom", "linkMerge", "pickValue"} or isinstance(source, list):
            continue
        if source is None or sources.get(source) in known:
            passed[shortname(link["id"])] = source and known[sources[source]]
    return _with_defaults(step.tool["inputs"], passed)
