"""The parts of a plain workflow: what each transformation runs, and where its inputs come from."""

from dataclasses import dataclass, field
from typing import Any

from tsworkers.compiler.parsing import Place
from tsworkers.compiler.processes import Body


@dataclass(frozen=True)
class Intake:
    """One input of a part's process."""

    # An input of the workflow, or `step/output`.
    source: str
    # Whether each job gets only its own element, as an array of one.
    spread: bool = False

    @property
    def from_a_step(self) -> bool:
        return "/" in self.source


@dataclass
class Part:
    name: str
    place: Place
    body: Body
    intakes: dict[str, Intake]
    # The outputs that are stored as an entry for each element.
    arrays: list[str]
    # For each job, its elements of those spread intakes that are the workflow's own inputs.
    rows: list[dict[str, Any]] = field(default_factory=list)
    # Whether it is the whole workflow.
    whole: bool = False


@dataclass
class Parts:
    # Upstream first.
    parts: list[Part]
    # The source of each of the workflow's outputs, as `part/output`.
    outputs: dict[str, str]

    @property
    def arrays(self) -> set[str]:
        return {f"{part.name}/{name}" for part in self.parts for name in part.arrays}


class OneJob(Exception):
    """Why a step, or a whole workflow, cannot be spread."""


def unused(name: str, taken: set[str]) -> str:
    """Take a name, changed if it has to be."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
