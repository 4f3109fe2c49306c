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

RowId = Annotated[int, Field(ge=0, lt=2**63)]


class Submission(Strict):
    bundle: Bundle
    backend: str | None = None
    slots: int | None = Field(None, gt=0, lt=2**31)
    simulation: Simulation = Simulation()
    start: bool = False
    # Carry on with the same run of this document, if there is one; refuse if the last differs.
    resume: bool = False
    # Reuse this workgraph's unchanged steps, or with `remaining` feed only what it left.
    from_workgraph: str | None = None
    remaining: bool = False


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
