"""Writing small workgraphs whose steps are shell scripts."""

import json
import os
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
CAT = 'cat "$@" > out.txt'
ECHO = 'printf "%s\\n" "$@" > out.txt'


def plugin(name, **args):
    return {"name": name, "args": args}


def hook(name, **args):
    return {"hook": name, "args": args}


def action(name, **args):
    return {"action": name, "args": args}


def integers(count, **args):
    return plugin("IntegerFeeder", max_count=count, **args)


def group(size):
    return plugin("FixedSize", group_size=size)


def retries(**args):
    return {"HandleFailedInput": hook("RetryUntilMaxErrors", **args)}


def step(name, script=None, *, source=None, takes=None, tool=None, also=None, **hint):
    """By default a step takes the one before it. `tool` is merged into its process; `also` into `in`."""
    return {
        "name": name,
        "script": script,
        "source": source,
        "takes": takes,
        "tool": tool or {},
        "also": also or {},
        "hint": hint,
    }


def constant(**locations):
    """Keywords for `step`: constants that follow its inputs. A Directory's location ends in `/`."""
    classes = {name: "Directory" if at.endswith("/") else "File" for name, at in locations.items()}
    return {
        "tool": {
            "inputs": {
                name: {"type": class_, "inputBinding": {"position": position}}
                for position, (name, class_) in enumerate(classes.items(), 2)
            }
        },
        "also": {
            name: {"default": {"class": classes[name], "location": at}}
            for name, at in locations.items()
        },
    }


def indexed(pattern):
    """A tool whose fed files each have a secondary file."""
    items = {"type": {"type": "array", "items": "File"}, "inputBinding": {"position": 1}}
    return {"inputs": {"items": items | {"secondaryFiles": [pattern]}}}


def requires(under="requirements", *, seconds=None, gpus=None, **resources):
    """A tool with a ResourceRequirement, and perhaps a time limit and GPUs."""
    stated = {"InlineJavascriptRequirement": {}, "ResourceRequirement": resources}
    if seconds is not None:
        stated["ToolTimeLimit"] = {"timelimit": seconds}
    if gpus:
        cuda = {"cudaVersionMin": "11.0", "cudaComputeCapability": "3.0"}
        stated["http://commonwl.org/cwltool#CUDARequirement"] = cuda | {"cudaDeviceCountMin": gpus}
    return {under: stated}


def write_texts(directory, count):
    """Files of one line each under `data/`. Returns the lines."""
    (directory / "data").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (directory / "data" / f"{number:04}.txt").write_text(f"line {number}\n")
    return [f"line {number}" for number in range(count)]


TEXTS = plugin("Files", glob="data/*.txt")


def workgraph(directory, feeder, *steps, name="graph", inputs=None, **hint):
    """Every step that no other takes is delivered, under its own name."""
    of_seeds = feeder["name"] in ("IntegerFeeder", "Seeds", "Ranges", "Scripted")
    written, previous, taken = {}, "items", set()
    for spec in steps:
        source = spec["source"] or previous
        seeds = of_seeds and source == "items"
        taken.update(
            source if isinstance(source, list) else [source], map(str, spec["also"].values())
        )
        previous = f"{spec['name']}/out"
        written[spec["name"]] = {
            "hints": {"dirac:Transformation": spec["hint"]},
            "run": _tool(
                spec["script"] or (ECHO if seeds else CAT),
                spec["takes"] or ("int[]" if seeds else "File[]"),
                spec["tool"],
            ),
            "in": {"items": {"source": source}, **spec["also"]},
            "out": ["out"],
        }
    document = {
        "cwlVersion": "v1.2",
        "class": "Workflow",
        "id": name,
        "$namespaces": {"dirac": "https://diracgrid.org/cwl#"},
        "hints": {"dirac:Workgraph": hint},
        "inputs": {"items": {"type": "File[]", "dirac:Feeder": feeder}, **(inputs or {})},
        "steps": written,
        "outputs": {
            name: {"type": "File[]", "outputSource": f"{name}/out"}
            for name in written
            if f"{name}/out" not in taken
        },
    }
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{name}.cwl"
    path.write_text(json.dumps(document, indent=1))
    return path


def _tool(script, takes, extra):
    tool = {
        "class": "CommandLineTool",
        "baseCommand": ["sh", "-c", script, "sh"],
        "inputs": {"items": {"type": takes, "inputBinding": {"position": 1}}},
        "outputs": {"out": {"type": "File[]", "outputBinding": {"glob": "out*"}}},
    }
    return tool | {
        key: tool.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in extra.items()
    }


def lines_in(directory):
    return sorted(line for file in directory.iterdir() for line in file.read_text().splitlines())
