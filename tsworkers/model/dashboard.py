"""What the dashboard draws, beyond the reports that it shares with the command line."""

from typing import Literal

from pydantic import BaseModel

from tsworkers.model.hints import Plugin
from tsworkers.model.reports import Progress, WorkgraphSummary
from tsworkers.model.statuses import InputStatus


class BoardEntry(WorkgraphSummary):
    needs_person: bool
    steps: int
    progress: Progress
    # Summed over its steps.
    inputs: dict[InputStatus, int]


class Board(BaseModel):
    """Workgraphs that need a person, then others under way, then the rest; each newest first."""

    entries: list[BoardEntry]
    more: bool


class Link(BaseModel):
    """An arrow into a transformation, from a workgraph input or from another transformation."""

    source: Literal["input", "step"]
    name: str
    # It is fed those files, joins its own to them, or waits until the source has finished with them.
    kind: Literal["files", "partners", "after"]


class Flow(BaseModel):
    """How work reaches one transformation, and how it is passing through."""

    links: list[Link]
    # Whether its own feeder evaluates a workgraph input.
    evaluates: bool
    # Files made upstream that its feeder has not swept yet.
    unfed: int
    inputs_per_second: float | None
    # For the inputs known so far, and no less than its producers'. Its feeder may bring more.
    seconds_left: float | None
    hooks: dict[str, Plugin]


class Deliverable(BaseModel):
    name: str
    steps: list[str]
    files: int


class Picture(BaseModel):
    # The commands that the workgraph's state allows.
    possible: list[str]
    flows: dict[str, Flow]
    deliverables: list[Deliverable]


class MachineReport(BaseModel):
    states: list[str]
    initial: list[str]
    edges: list[tuple[str, str]]
