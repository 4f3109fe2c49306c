"""What a client can ask."""

from typing import Annotated, Literal

from pydantic import Field

from tsworkers.model import limits
from tsworkers.model.commands import WorkgraphCommand as WorkgraphCommand  # noqa: PLC0414
from tsworkers.model.definition import Bundle
from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Simulation
from tsworkers.model.statuses import InputStatus

WorkgraphName = Annotated[str, Field(pattern=r"^[^/\x00-\x1f\x7f]+$", max_length=200)]
RowId = Annotated[int, Field(ge=0, lt=2**63)]


class Revising(Strict):
    """What every request that can make a revision may say."""

    start: bool = False
    remaining: bool = Field(False, description="Deliver only what no earlier workgraph delivered.")
    keep: list[str] = Field([], description="Steps whose results stand although they changed.")
    redo: list[str] = Field([], description="Steps of which no result stands.")
    now: bool = Field(False, description="Kill the jobs of the workgraph that it supersedes.")


class Revise(Revising):
    """A revision from a workgraph's stored document."""

    arguments: dict[str, Json] = Field({}, description="Feeder arguments to change, by fed input.")


class Submission(Revising):
    bundle: Bundle
    name: WorkgraphName | None = Field(None, description="Default: the document's id.")
    backend: str | None = None
    slots: int | None = Field(None, gt=0, lt=2**31)
    simulation: Simulation = Simulation()
    resume: bool = Field(
        False, description="Go on with this document's line: resume it, or revise it if it changed."
    )
    new_line: bool = Field(False, description="Begin a line, even with `from_workgraph`.")
    from_workgraph: str | None = Field(None, description="The workgraph to revise or to build on.")
    ask: bool = Field(
        False, description="Change nothing, and ask, if what it would supersede has jobs in flight."
    )


class ScoutExtension(Strict):
    sample: Annotated[int | float, Field(gt=0)] | None = Field(None, description="Default: double.")


class FeederChange(Strict):
    change: Literal["set", "enable", "disable", "rewind"]
    args: Json = {}
    remove: list[str] = Field([], description="With `set`: arguments to take away.")


class Selection(Strict):
    """Which of a transformation's inputs a request means. The conditions must all hold."""

    status: InputStatus | None = None
    ids: list[RowId] = Field([], max_length=limits.PAGE_ROWS)
    lfns: list[str] = Field([], max_length=limits.PAGE_ROWS)
    cause: str | None = Field(None, description="Text that the input's reason contains.")
    where: Json = Field({}, description="Descriptor keys and their values.")
    confirmed: list[tuple[RowId, RowId]] | None = Field(
        None, description="To reset or write off only what a dry run found: its first and last ids."
    )


class NewInput(Strict):
    lfn: str | None = None
    descriptor: Json = {}


class NewInputs(Strict):
    inputs: list[NewInput] = Field(min_length=1, max_length=limits.PAGE_ROWS)


class Flushing(Strict):
    where: Json = Field({}, description="Only inputs with these descriptor values.")


class ActionChoice(Strict):
    """Which failed action is meant. Neither field is needed if only one has failed."""

    member: str | None = None
    action: str | None = Field(None, description="Its name or its id.")


class NewFiles(Strict):
    """Existing files to register. Paths are on the storage element; a folder means all under it."""

    storage: str
    paths: list[str] = Field([], max_length=10 * limits.PAGE_ROWS)
    table: str | None = None
    file_column: str = "file"
    metadata: Json = {}
    parents: list[str] = []
    checksum: bool = True


class Withdrawal(Strict):
    """Files to mark as bad, or as good again: by name, or by their metadata."""

    lfns: list[str] = Field([], max_length=10 * limits.PAGE_ROWS)
    metadata: Json = {}
    reason: str | None = Field(None, max_length=limits.REASON_CHARACTERS)
