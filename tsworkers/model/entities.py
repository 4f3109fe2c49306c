"""Workgraphs and transformations, as read from the database at one moment."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from tsworkers.model.definition import TransformationDefinition, WorkgraphDefinition
from tsworkers.model.hints import Plugin, Requirements
from tsworkers.model.identity import Json, short_id
from tsworkers.model.jobs import Simulation, workgraph_directory
from tsworkers.model.revisions import Revision
from tsworkers.model.statuses import (
    CANCELLED_STATUSES,
    LIVE_INPUTS,
    LIVE_PARCELS,
    RUNNING_STATUSES,
    SCOUTING_STATUSES,
    SIMULATED_BACKEND,
    Closing,
    Deletion,
    Pauser,
    Role,
    Stopper,
    TransformationStatus,
    WorkgraphStatus,
)


class Overview(BaseModel, frozen=True):
    """Counts by status, with the bytes and events that they stand for."""

    counts: Mapping[str, tuple[int, int, int]] = {}

    def count(self, *statuses: StrEnum) -> int:
        return self._total(0, statuses)

    def size(self, *statuses: StrEnum) -> int:
        return self._total(1, statuses)

    def events(self, *statuses: StrEnum) -> int:
        return self._total(2, statuses)

    def _total(self, column: int, statuses: tuple[StrEnum, ...]) -> int:
        return sum(self.counts[s][column] for s in statuses or self.counts if s in self.counts)


class Delays(NamedTuple):
    """Unassigned inputs that are withheld from the packer."""

    timed: int = 0
    # For another transformation, or for a partner.
    waiting: int = 0


class Workgraph(BaseModel, frozen=True):
    key: int
    id: str
    name: str
    label: str | None
    type: str | None
    owner: str
    created_at: datetime
    status: WorkgraphStatus
    status_since: datetime
    closing: Closing | None
    guard_suspended: bool
    epoch: int
    backend: str
    slots: int | None
    simulation: Simulation
    definition: WorkgraphDefinition
    hook_state: dict[str, Json]
    plugins: dict[str, str]
    # The paths of its document and its inputs file, and a digest of each thing that it came from.
    origin: str
    inputs_file: str | None
    fingerprint: dict[str, str]
    line: int
    revision: Revision | None
    planning: bool
    # The id of its line's newest revision, if that supersedes it.
    superseded_by: str | None
    # Whether a revision that supersedes it is Completed.
    replaced: bool
    # Why it is held until it is revised, if it is.
    outdated: str | None
    deletion: Deletion | None

    @property
    def remaining(self) -> bool:
        return self.revision is not None and self.revision.remaining

    @property
    def awaits_revision(self) -> bool:
        """Whether its files must stay, since the revision that supersedes it is not Completed."""
        return self.superseded_by is not None and not self.replaced

    @property
    def works(self) -> bool:
        """Whether its transformations may take on work."""
        return not (self.stopping or self.planning or self.superseded_by or self.outdated)

    @property
    def scouting(self) -> bool:
        return self.status in SCOUTING_STATUSES

    @property
    def stopping(self) -> bool:
        """Whether work in flight is being cancelled and waiting inputs written off."""
        return self.closing is Closing.HALT or self.status in CANCELLED_STATUSES

    @property
    def simulated(self) -> bool:
        return self.backend == SIMULATED_BACKEND

    @property
    def secondary_patterns(self) -> list[str]:
        return [] if self.simulated else self.definition.secondary_patterns

    @property
    def short_id(self) -> str:
        return short_id(self.id)


class Feeder(Plugin):
    state: Json
    stopped_by: Stopper | None
    epoch: int

    @property
    def enabled(self) -> bool:
        return self.stopped_by is None


class Transformation(BaseModel, frozen=True):
    """A transformation, with the workgraph that it belongs to."""

    id: int
    name: str
    workgraph: Workgraph
    status: TransformationStatus
    status_since: datetime
    paused_by: Pauser | None
    # What keeps its feeder or its dispatcher from going on until a person mends it.
    holds: dict[Role, str]
    definition: TransformationDefinition
    feeder: Feeder
    requirements: Requirements
    backends: list[str]
    wait_state: Json
    hook_state: dict[str, Json]
    plugins: dict[str, str]
    producers: list[int]
    consumers: list[int]
    waiters: list[int]
    inputs: Overview
    parcels: Overview
    # How many of its Done parcels were taken over, and whether more are planned.
    reused: int
    taking_over: bool
    # Whether archiving has kept records of its jobs.
    recorded: bool

    @property
    def runs(self) -> bool:
        """Whether it may feed, pack and reserve."""
        return self.status is TransformationStatus.ACTIVE and self.workgraph.works

    @property
    def held(self) -> str | None:
        """The reason that it is on hold for a fault of its own, or None."""
        workgraph = self.workgraph
        if workgraph.outdated and workgraph.status in RUNNING_STATUSES and not workgraph.stopping:
            return None if workgraph.superseded_by else workgraph.outdated
        return "; ".join(self.holds.values()) or None if self.runs else None

    @property
    def external(self) -> bool:
        """Whether its inputs come from outside the workgraph."""
        return self.definition.evaluates and not self.definition.derived

    @property
    def drained(self) -> bool:
        return not (
            self.feeder.enabled
            or self.inputs.count(*LIVE_INPUTS)
            or self.parcels.count(*LIVE_PARCELS)
        )

    @property
    def reference(self) -> str:
        """The name that commands use for it, as `W/STEP`."""
        return f"{self.workgraph.short_id}/{self.name}"

    @property
    def directory(self) -> str:
        root = workgraph_directory(self.workgraph.id, simulated=self.workgraph.simulated)
        return f"{root}/{self.name}"


# All of one workgraph's, upstream first.
Transformations = Sequence[Transformation]
