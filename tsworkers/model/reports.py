"""What the API answers, and what `--json` prints."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from tsworkers.model.errors import Problem
from tsworkers.model.hints import Plugin, Requirements
from tsworkers.model.identity import Json, short_id
from tsworkers.model.jobs import StoredFile, Usage
from tsworkers.model.revisions import Revision
from tsworkers.model.statuses import (
    ActionList,
    ActionResult,
    Closing,
    Deletion,
    InputStatus,
    ParcelStatus,
    Pauser,
    Role,
    Stopper,
    TransformationStatus,
    WorkgraphStatus,
)


class OfWorkgraph(BaseModel):
    id: str

    @property
    def short_id(self) -> str:
        return short_id(self.id)


class RoleError(BaseModel):
    role: Role
    message: str
    failures: int


class FeederReport(Plugin):
    input: str | None
    state: Json
    enabled: bool
    stopped_by: Stopper | None


class Moved(BaseModel):
    """What a data transformation has copied to, or removed from, one storage element."""

    files: int
    bytes: int


class Progress(BaseModel):
    """Progress through the inputs so far. A split input is counted through its portions."""

    processed: int
    written_off: int
    total: int

    @classmethod
    def of(cls, inputs: Mapping[InputStatus, int]) -> "Progress":
        return cls(
            processed=inputs.get(InputStatus.PROCESSED, 0),
            written_off=inputs.get(InputStatus.NOT_PROCESSED, 0),
            total=sum(inputs.values()) - inputs.get(InputStatus.SPLIT, 0),
        )


class Offer(BaseModel):
    """A command that is possible now."""

    name: str
    # What it would destroy, to be shown before it is sent. Empty if nothing.
    warning: str


class TransformationReport(BaseModel):
    id: int
    name: str
    kind: Literal["compute", "data"]
    operation: str | None
    storages: dict[str, Moved]
    backend: str
    status: TransformationStatus
    status_since: datetime
    paused_by: Pauser | None
    # Why it is held, if it is: it goes on by itself once that is mended.
    held: str | None
    # Whether something of its own waits for a person, even while the workgraph moves on.
    needs_person: bool
    # The commands that are possible on it now.
    commands: list[str]
    progress: Progress
    inputs: dict[InputStatus, int]
    parcels: dict[ParcelStatus, int]
    # How many of its Done parcels were taken over from an earlier workgraph.
    reused: int
    delayed: int
    producers: list[str]
    feeder: FeederReport
    packer: Plugin
    requirements: Requirements
    plugins: dict[str, str]
    errors: list[RoleError]


class WorkgraphSummary(OfWorkgraph):
    name: str
    label: str | None
    owner: str
    backend: str
    status: WorkgraphStatus
    status_since: datetime
    created_at: datetime
    closing: Closing | None
    # The same for a workgraph and its revisions.
    line: int
    revision: Revision | None
    # The id of its line's newest revision, if that supersedes it.
    superseded_by: str | None
    # Whether a revision that supersedes it is Completed.
    replaced: bool
    deletion: Deletion | None


class WorkgraphReport(WorkgraphSummary):
    # Nothing can move until a person acts; `why` says on what.
    needs_person: bool
    commands: list[Offer]
    # Every status that it has had, in order.
    history: list[WorkgraphStatus]
    outputs: list[str]
    # Set for a plain workflow: the outputs that have a file for each element of an array.
    array_outputs: list[str] | None = None
    # Some of its deliverables that are withdrawn, or that descend from a withdrawn file.
    tainted: list[str]
    errors: list[RoleError]
    transformations: list[TransformationReport]


class Submitted(OfWorkgraph):
    status: WorkgraphStatus
    resumed: bool
    # The id of the workgraph that it builds on, and what differs from that one.
    revises: str | None = None
    changes: list[str] = []
    # Whether it takes that one's place. It does not under `--remaining`, or in a new line.
    supersedes: bool = False
    # If set, nothing was done, and `id` is the workgraph that would be superseded.
    question: str | None = None
    warnings: list[str] = []


class StepPlan(BaseModel):
    name: str
    # How many jobs would be taken over, and how many would run.
    reused: int
    to_run: int
    # How many of the latter have each reason.
    reasons: dict[str, int]


class Plan(BaseModel):
    """What a submission would do. It counts on one file for each output of a job that must run."""

    revises: str | None
    supersedes: bool = False
    # Whether it would only resume that workgraph.
    resumes: bool = False
    changes: list[str]
    transformations: list[StepPlan]
    warnings: list[str] = []


class Cause(BaseModel):
    """Quarantined inputs that failed the same way, with one example."""

    reason: str
    count: int
    lfn: str | None
    parcel_id: int | None
    exit_code: int | None
    log_tail: str | None


class Hold(BaseModel):
    """One thing that keeps a workgraph where it is."""

    kind: str
    member: str | None = None
    message: str
    commands: list[str] = []
    causes: list[Cause] = []


class Why(OfWorkgraph):
    status: WorkgraphStatus
    needs_person: bool
    holds: list[Hold]


class LogEntry(BaseModel):
    id: int
    at: datetime
    member: str | None
    author: str
    message: str
    old_status: str | None
    new_status: str | None


class InputReport(BaseModel):
    id: int
    status: InputStatus
    lfn: str | None
    lfn_size: int
    descriptor: Json
    mask: list[str] | None
    parent_id: int | None
    parcel_id: int | None
    error_count: int
    lost_count: int
    delayed_until: datetime | None
    reason: str | None


class ParcelReport(BaseModel):
    id: int
    member: str
    status: ParcelStatus
    status_since: datetime
    created_at: datetime
    input_count: int
    recovers_id: int | None
    # If it was taken over: the parcel whose job did the work.
    reuses_id: int | None
    cancelling: bool
    # Those of `cancel` and `fail` that are possible now.
    commands: list[str]
    reason: str | None
    usage: Usage | None


class FileReport(BaseModel):
    id: int
    lfn: str
    output: str
    # Unique within a workgraph output, and the same each time it is asked for.
    name: str
    size: int
    checksum: str | None
    executable: bool
    # None for a simulated file.
    url: str | None
    # Sorts an output's files in the order of their inputs. Secondary files have their primary's.
    place: str = ""
    secondary: bool = False
    format: str | None = None


class FolderPart(BaseModel):
    """A file in a Directory, or with a name that ends in `/`, a folder."""

    name: str
    size: int
    checksum: str | None
    executable: bool


class ParcelDetail(ParcelReport):
    inputs: list[InputReport]
    outputs: list[str]
    kept: list[str]
    # Of those, a user job's outputs.
    kept_outputs: dict[str, StoredFile]
    url: str | None


class JobReport(OfWorkgraph):
    name: str
    # Its parcel's, or once that is archived, its workgraph's.
    status: str
    parcel: ParcelDetail | None


class CataloguedFile(BaseModel):
    id: int
    lfn: str
    size: int
    checksum: str | None
    executable: bool
    metadata: Json
    # URLs, by storage element.
    replicas: dict[str, str]
    # Who withdrew it, and why.
    withdrawn: str | None = None
    superseded: bool = False


class Relative(BaseModel):
    lfn: str
    generation: int
    # The file one generation nearer.
    via: str
    metadata: Json
    removed: bool
    withdrawn: bool
    # The workgraph in which `--keep` let it stand although its step had changed.
    kept_by: str | None


class Lineage(BaseModel):
    file: CataloguedFile
    kept_by: str | None
    ancestors: list[Relative]
    descendants: list[Relative]
    truncated: bool


class ActionReport(BaseModel):
    id: int
    member: str | None
    # If it blocks the workgraph: `approve` for a sign-off, and otherwise `rerun` and `force`.
    commands: list[str]
    # The role that a sign-off needs, if it names one.
    signer: str | None
    list: ActionList
    name: str
    args: Json
    result: ActionResult | None
    message: str
    forced_by: str | None


class Changed(BaseModel):
    """The answer to a request that steers or repairs a workgraph."""

    message: str
    count: int | None = None


class ChangedInputs(Changed):
    # Of a dry run: the inputs that it would change, as a selection's `confirmed` takes them.
    confirmed: list[tuple[int, int]] = []
    # How many of those have each reason.
    causes: dict[str, int] = {}


class Finding(BaseModel):
    check: str
    member: str
    message: str
    offenders: list[str]


class Audit(OfWorkgraph):
    ok: bool
    inputs: int
    files: int
    findings: list[Finding]


class Refusal(BaseModel):
    """The body of every refusal."""

    error: Literal["Refused", "NotFound", "Unavailable", "BadRequest", "BadDocument"]
    message: str
    problems: list[Problem] = []
