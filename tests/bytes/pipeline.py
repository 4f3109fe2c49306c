"""A small pipeline with every kind of dataflow, and a model of it that never asks the product.

Each tool is a shell script beside a Python function that does the same. Their outputs depend on the order
of their inputs, and on which files were paired.
"""

import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support.documents import plugin

VALUE = {"glob": "out.txt", "loadContents": True, "outputEval": "$(self[0].contents)"}
RANGE = {"type": "int[]", "dirac:ParcelValue": "descriptor.range", "inputBinding": {"position": 9}}


class File(NamedTuple):
    # The same for two files only if a job that read one has in effect read the other.
    identity: object
    lines: tuple[str, ...]
    sample: str | None = None


class Tool(NamedTuple):
    script: str
    # Takes each input's lines.
    function: Callable


JOIN = Tool('cat "$@"', lambda *files: [line for file in files for line in file])
ZIP = Tool('paste -d + "$1" "$2"', lambda *files: list(map("+".join, zip(*files, strict=True))))
SIZE = Tool('wc -c < "$1"', lambda file: [str(sum(len(line) + 1 for line in file))])
NOTE = Tool(
    'sed "s/^/$(echo $2),$(echo $3),/" "$1"',
    lambda file, value, index: [f"{value[0]},{index[0]},{line}" for line in file],
)
SLICE = Tool('head -n "$3" "$1" | tail -n "+$(($2 + 1))"', list)


@dataclass
class Step:
    name: str
    tool: Tool
    sources: list[str]
    packer: str = "PerInput"
    args: dict = field(default_factory=dict)
    version: int = 0

    @property
    def recipe(self):
        return self.name, self.version, json.dumps(self.args)

    def make(self, *files):
        """Each line is marked with the version, once however often a tree passes it through."""
        mark = "" if self.tool is SIZE else f":{self.name}{self.version}"
        return tuple(line.removesuffix(mark) + mark for line in self.tool.function(*files))

    def written(self, marks):
        mark = "" if self.tool is SIZE else f":{self.name}{self.version}"
        script = f"{self.tool.script} | sed 's/{mark}$//; s/$/{mark}/' > out.txt"
        kinds = ["File[]" if self.tool is JOIN else "File"]
        kinds += ("string" if self.tool is NOTE else "File" for _ in self.sources[1:])
        inputs = {
            f"in{at}": {"type": kind, "inputBinding": {"position": at}}
            for at, kind in enumerate(kinds)
        }
        output = {"type": "File", "outputBinding": {"glob": "out.txt"}}
        command = f"{script}; echo {self.name} >> {marks} # {self.version}"
        return {
            "hints": {"dirac:Transformation": {"packer": plugin(self.packer, **self.args)}},
            "run": {
                "class": "CommandLineTool",
                "baseCommand": ["sh", "-c", command, "sh"],
                "inputs": inputs | ({"range": RANGE} if self.tool is SLICE else {}),
                "outputs": {
                    "out": {"type": "string", "outputBinding": VALUE}
                    if self.tool is SIZE
                    else output
                },
            },
            "in": {
                f"in{at}": source if source in ("reads", "mates", "genome") else f"{source}/out"
                for at, source in enumerate(self.sources)
            },
            "out": ["out"],
        }


def steps(dice):
    tree = {"fan_in": dice.randint(2, 3)}
    return [
        Step("index", SIZE, ["genome"]),
        Step("zip", ZIP, ["reads", "mates"]),
        Step("size", SIZE, [dice.choice(["zip", "mates"])]),
        Step("note", NOTE, ["zip", "size", "index"]),
        Step("cut", SLICE, ["note"], "ByRange", {"size": dice.randint(1, 2)}),
        Step("merge", JOIN, ["cut"], "Tree", tree | {"keys": ["sample"]}),
        Step("slice", SLICE, ["reads"], "ByRange", {"size": dice.randint(2, 3)}),
        Step("whole", JOIN, ["slice"], *dice.choice([("Tree", dict(tree)), ("All", {})])),
    ]


DELIVERED = ("merge", "whole")


def document(name, steps, marks):
    def column(name):
        return {
            "type": "File[]",
            "dirac:Feeder": plugin("Files", list="sheet.csv", file_column=name),
        }

    genome = {"type": "File", "default": {"class": "File", "location": "genome.txt"}}
    return {
        "cwlVersion": "v1.2",
        "class": "Workflow",
        "id": name,
        "$namespaces": {"dirac": "https://diracgrid.org/cwl#"},
        "hints": {"dirac:Workgraph": {}},
        "inputs": {"reads": column("read"), "mates": column("mate"), "genome": genome},
        "steps": {step.name: step.written(marks) for step in steps},
        "outputs": {name: {"type": "File[]", "outputSource": f"{name}/out"} for name in DELIVERED},
    }


class Model:
    """Remembers the jobs of a line of workgraphs, and works out what its next one delivers and runs."""

    def __init__(self):
        # Of each workgraph, newest first: the output of each job, by its recipe and inputs.
        self._history = []
        self._gone = set()

    def run(self, steps, fed):
        """Returns each step's files, and how many jobs it runs."""
        stale = set()
        while True:
            streams, jobs, ran, needed = self._attempt(steps, fed, stale)
            needed.update(file.identity for name in DELIVERED for file in streams[name])
            if not (lost := needed & self._gone):
                self._history.insert(0, jobs)
                return streams, ran
            stale |= lost

    def archive_all(self):
        """Only what some workgraph delivers is left."""
        for jobs in self._history:
            self._gone |= {
                f.identity for (recipe, _), f in jobs.items() if recipe[0] not in DELIVERED
            }

    def _attempt(self, steps, fed, stale):
        streams, jobs, ran, read = dict(fed), {}, Counter(), set()
        for step in steps:
            streams[step.name] = []
            for files, bounds in _parcels(step, [streams[source] for source in step.sources]):
                key = step.recipe, (bounds, *(file.identity for file in files))
                earlier = (old[key] for old in self._history if key in old)
                if not (made := next((f for f in earlier if f.identity not in stale), None)):
                    lines = step.make(*(file.lines[slice(*bounds)] for file in files))
                    made = File(object(), lines, files[0].sample)
                    ran[step.name] += _tree_size(len(files), step.args.get("fan_in", math.inf))
                    read.update(file.identity for file in files)
                jobs[key] = made
                streams[step.name].append(made)
        return streams, jobs, ran, read


def _parcels(step, sources):
    """Each job's files, and which lines of them it reads. A whole tree is one job here."""
    files, everything = sources[0], (0, None)
    if step.packer == "ByRange":
        size = step.args["size"]
        return [([f], (at, at + size)) for f in files for at in range(0, len(f.lines), size)]
    if step.packer == "PerInput":
        columns = [
            found * len(files) if name == "index" else found
            for name, found in zip(step.sources, sources, strict=True)
        ]
        return [(row, everything) for row in zip(*columns, strict=True)]
    groups = {}
    for file in files:
        groups.setdefault(file.sample if step.args.get("keys") else None, []).append(file)
    return [(group, everything) for group in groups.values()]


def _tree_size(count, fan_in):
    if count <= fan_in:
        return 1
    groups = [min(fan_in, count - at) for at in range(0, count, fan_in)]
    return sum(size > 1 for size in groups) + _tree_size(len(groups), fan_in)
