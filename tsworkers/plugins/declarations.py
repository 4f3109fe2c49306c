"""Base classes for a plugin's arguments, by which it tells the core what kind of plugin it is."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from tsworkers.model import limits
from tsworkers.model.hints import Strict
from tsworkers.model.ranges import Ranges


class ReadsStreams(Strict):
    """A feeder that feeds every entry of some streams, and whose state is a number for each.

    The core fills in `sources` from `workgraph` and `output`, keeps those files from being removed,
    and audits that each entry was fed once.
    """

    workgraph: str | None = Field(None, description="Another workgraph, running or finished.")
    output: str | None = Field(None, description="One of its outputs, or its `step/output`.")
    sources: list[str] = Field([], description="The streams to read. Filled in at submission.")

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.sources or (self.workgraph and self.output)):
            raise ValueError("needs `workgraph` and `output`")
        return self


class SignOff(Strict):
    """An approving action that fails until a person runs `approve`. A document cannot take one away."""

    role: str | None = None


class RunsProcess(Strict):
    """A Finalizing action whose tool the core runs over all of an output, as a transformation."""

    run: str = Field(description="The tool's file.")
    output: str = Field(
        pattern=r"^[^./#][^/#]*$", description="The step's output that it reads, all at once."
    )
    input: str = Field("files", description="The tool's input that takes those files.")
    result: str = Field(
        "merged",
        pattern=r"^[^./#][^/#]*$",
        description="The tool's output, delivered as STEP.OUTPUT.",
    )

    def step_name(self, owner: str) -> str:
        return f"{owner}.{self.output}"


class Flushes(Strict):
    """A hook that flushes, and so may not be used with a packer whose groups must be whole."""


class Reduces(Strict):
    """A packer that may mark a parcel `partial`. The core adds its output to the step's own pool."""

    divisible: ClassVar[bool] = False

    fan_in: int = Field(ge=2, le=limits.PARCEL_INPUTS, description="The most inputs of one job.")

    @property
    def max_inputs(self) -> int:
        return self.fan_in


class CutsRanges(Strict):
    """A packer whose inputs the core cuts into ranges as it feeds them."""

    size: int = Field(gt=0, lt=2**53, description="The length of a range.")
    total_key: str = Field(
        "events", min_length=1, description="The descriptor key that holds a file's total."
    )

    @property
    def ranges(self) -> Ranges:
        return Ranges(size=self.size, total_key=self.total_key)
