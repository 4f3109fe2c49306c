"""What a backend is given for a parcel, and what it gives back.

These are made by the million, so defaults come from factories: pydantic deep-copies a literal one.
"""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, RootModel

from tsworkers.model.definition import PlainValues, Process, Transfer
from tsworkers.model.hints import Requirements, Strict
from tsworkers.model.identity import Json
from tsworkers.model.resources import Figures
from tsworkers.model.versions import Location, Restamp, Version


class JobInput(BaseModel):
    id: int
    lfn: str | None
    lfn_size: int
    descriptor: Json


class Job(BaseModel):
    """One submission of one parcel. Only the outcome of the parcel's recorded token counts."""

    token: str
    parcel_id: int
    transformation_id: int
    process: str
    driving_input: str | None
    inputs: list[JobInput]
    # Its other fed inputs, by parameter. Partners are in the driving input's order.
    partners: dict[str, list[JobInput]] = Field(default_factory=dict)
    # Those of them that every job gets, and the inputs whose several sources are flattened into one list.
    shared: list[str] = Field(default_factory=list)
    flattened: list[str] = Field(default_factory=list)
    plain: PlainValues | None = None
    # A File on a storage element has an `lfn` instead of a location, and a Directory `replicas`.
    constants: dict[str, Any]
    # The version of each input, partner and constant that is on a storage element, by LFN.
    files: dict[str, Version] = Field(default_factory=dict)
    # The storage elements to which its inputs were copied for it to read.
    staged_on: list[str] = Field(default_factory=list)
    outputs: list[str]
    sandbox: list[str]
    requirements: Requirements
    # The room without which it must not run. A hint or a doubling may go unmet.
    needs: Figures = Field(default_factory=dict)
    # Where its room is not what its CWL asked for. Its tools are told these, and not their own.
    granted: Figures = Field(default_factory=dict)
    storage: str
    directory: str
    # Set instead of a process for a data transformation's parcel.
    transfer: Transfer | None = None
    # A user job keeps, with its sandbox, the outputs that are not files.
    keep_all: bool = False
    # Whether an earlier job of one of its inputs was lost.
    was_lost: bool = False
    # How long its transformation's latest jobs took, for a backend that has a capacity.
    recent_seconds: float | None = Field(None, exclude=True)


class Rerun(BaseModel):
    """All that is needed to run a past parcel again."""

    job: Job
    process: Process


class StoredFile(BaseModel):
    # Within the job's directory. A Directory's ends in `/`.
    path: str
    size: int
    checksum: str
    stamp: str | None = None
    executable: bool | None = None

    def version(self, storage: str, directory: str) -> Version:
        lfn = f"{directory}/{self.path}"
        replicas = [Location(storage, lfn, self.stamp)]
        return Version(lfn=lfn, size=self.size, checksum=self.checksum, replicas=replicas)


class OutputFile(StoredFile):
    output: str
    format: str | None = None
    secondary: list[StoredFile] = Field(default_factory=list)


class Ending(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    LOST = "lost"
    CANCELLED = "cancelled"


class Usage(BaseModel):
    exit_code: int | None = None
    wall_seconds: float = 0
    cpu_seconds: float = 0
    peak_memory_bytes: int = 0


class Portion(Strict):
    lfn: str | None = None
    lfn_size: int | None = Field(None, ge=0, lt=2**63)
    data: Json


class Whole(Strict):
    action: Literal["SUCCESS", "FAILURE", "NOT_TRIED"]
    reason: str | None = None


class InPortions(Strict):
    action: Literal["SPLIT"]
    SUCCESS: list[Portion] = Field(default_factory=list)
    FAILURE: list[Portion] = Field(default_factory=list)


class StatusReport(
    RootModel[dict[int, Annotated[Whole | InPortions, Field(discriminator="action")]]]
):
    """What became of each input of a parcel, by input id."""


class Outcome(BaseModel):
    ending: Ending
    reason: str = ""
    # The request that a failed job outgrew, which its retry doubles.
    exceeded: Literal["memory", "time"] | None = None
    # The memory that it outgrew, where that may be more than it asked for: a ramMax, or a site's default.
    outgrown_mb: int | None = None
    usage: Usage = Field(default_factory=Usage)
    outputs: list[OutputFile] = Field(default_factory=list)
    # The log and the sandbox files, within the job's directory. An empty folder ends in `/`.
    kept: list[str] = Field(default_factory=list)
    # Of those, a user job's outputs.
    kept_outputs: list[StoredFile] = Field(default_factory=list)
    # What is wrong with each file that was not the version that the job was given, by LFN.
    changed: dict[str, str] = Field(default_factory=dict)
    restamps: list[Restamp] = Field(default_factory=list)
    # The secondary files that it read and that were not on record, by their primary's LFN.
    secondary: dict[str, dict[str, Version]] = Field(default_factory=dict)
    log_tail: str = ""
    report: StatusReport | None = None

    def fail(self, reason: str) -> None:
        """Mark the job as failed, and discard its outputs."""
        self.ending, self.reason = Ending.FAILED, reason
        self.outputs, self.report, self.exceeded = [], None, None


class Simulation(Strict):
    """How the `simulated` backend behaves for one workgraph."""

    duration_seconds: float = Field(0, ge=0, le=10**8)
    failure_rate: float = Field(0, ge=0, le=1)
    partial_rate: float = Field(0, ge=0, le=1)
    output_bytes: int | None = Field(None, ge=0, le=2**50, description="Default: the inputs' size.")
    seed: int | None = Field(None, description="Makes the outcomes repeatable.")


# The format of an output that holds a plain value, as JSON.
VALUE_FORMAT = "tsworkers:value"
# That file's name. If the value has files in it, the output is a Directory that has them too.
VALUE_FILE = "value.json"
# That of a value that stands for a whole array of a plain workflow: an empty one, or a skipped step's null.
WHOLE_FORMAT = "tsworkers:whole"
# In the descriptor of a scattered step's input: its job's own part of the input object, as JSON text.
ELEMENT_KEY = "element"

SANDBOX = ".sandbox"
LOG_PATH = f"{SANDBOX}/job.log"


WORKGRAPHS_DIRECTORY, SIMULATED_DIRECTORY = "/workgraphs/", "/simulated/"


def workgraph_directory(workgraph_id: str, *, simulated: bool = False) -> str:
    return (SIMULATED_DIRECTORY if simulated else WORKGRAPHS_DIRECTORY) + workgraph_id


def job_directory(transformation_directory: str, parcel_id: int, token: str) -> str:
    # A thousand to a folder keeps listings quick on any file system.
    return f"{transformation_directory}/{parcel_id // 1000}/{parcel_id}-{token}"
