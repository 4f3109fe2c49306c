"""A revision: a new workgraph that takes over each earlier job that is still good."""

from enum import IntEnum
from typing import Self

from pydantic import BaseModel


class Revision(BaseModel, frozen=True):
    """What a workgraph builds on, and how."""

    # The id of the workgraph that it was made from.
    of: str
    # Other lines than its own whose jobs it may take over.
    lines: list[int] = []
    # Whether it delivers only what no earlier workgraph delivered.
    remaining: bool = False
    # The steps whose results stand although they changed, and those of which none do.
    keep: list[str] = []
    redo: list[str] = []


class Reason(IntEnum):
    """Why a job must run. One that has several reasons is counted under the first."""

    text: str

    def __new__(cls, rank: int, text: str) -> Self:
        reason = int.__new__(cls, rank)
        reason._value_, reason.text = rank, text
        return reason

    REDO = 1, "--redo names its step"
    NO_REUSE = 2, "its tool forbids reuse"
    TOOL = 3, "its tool changed"
    CONSTANTS = 4, "its constants changed"
    PACKER = 5, "its packer changed"
    WITHDRAWN = 6, "an output is withdrawn"
    LOST = 7, "an output is needed, and is missing or damaged"
    CHANGED = 8, "an input's file changed"
    PARTNER = 9, "a partner changed"
    NEW = 10, "an input is new, or was not processed"
    UPSTREAM = 11, "an input comes from a job that must run"
    REGROUPED = 12, "its group changed"
    REORDERED = 13, "its inputs are in another order"
    TRANSFER = 14, "its file is needed again, or a copy is gone"
    GROWING = 15, "its tree can still grow"
    PARTIAL = 16, "it makes a partial result for a tree that must run"
