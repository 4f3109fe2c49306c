"""The operators' commands on a whole workgraph that take no argument.

The API, the command line and the dashboard all offer what stands here. A command's effect is the
function of its name in `engine/changes/lifecycle.py`.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Self

from tsworkers.model.machines import WORKGRAPH
from tsworkers.model.statuses import WorkgraphStatus as W

if TYPE_CHECKING:  # `--help` need not import pydantic
    from tsworkers.model.entities import Workgraph


class WorkgraphCommand(StrEnum):
    """A command on a whole workgraph."""

    help: str
    legal: Callable[["Workgraph"], bool]
    # What it destroys, if anything. The user is shown this, and asked first.
    warning: str

    def __new__(
        cls, name: str, help_: str, legal: Callable[["Workgraph"], bool], warning: str = ""
    ) -> Self:
        command = str.__new__(cls, name)
        command._value_, command.help, command.legal, command.warning = name, help_, legal, warning
        return command

    START = (
        "start",
        "Start a submitted workgraph.",
        lambda w: w.status is W.NEW and not w.superseded_by,
    )
    DRAIN = (
        "drain",
        "Take in nothing more, and finish what is already in.",
        lambda w: w.status is W.ACTIVE and not w.stopping,
    )
    HALT = (
        "halt",
        "Stop now, keeping what has been made.",
        lambda w: w.status is W.ACTIVE,
        "Halting stops {parcels} and writes off {inputs}. What has been made is kept.",
    )
    CANCEL = (
        "cancel",
        "Stop now, and remove everything that was made.",
        lambda w: WORKGRAPH.allows(w.status, W.CANCELLING),
        "Cancelling stops {parcels} and removes the outputs of {done}.",
    )
    REOPEN = (
        "reopen",
        "Return a Finalizing workgraph to Active.",
        lambda w: w.status is W.FINALIZING and not w.superseded_by,
    )
    APPROVE = (
        "approve",
        "Give the sign-off that the workgraph waits for.",
        lambda w: w.status is W.APPROVING_BLOCKED,
    )
    END_SCOUT = "end-scout", "Judge the scout as it stands.", lambda w: w.status is W.SCOUTING
    ARCHIVE = (
        "archive",
        "Tidy up a Completed workgraph now, keeping its outputs.",
        lambda w: w.status is W.COMPLETED and not w.awaits_revision,
        "Archiving removes the intermediate files, logs and records of {done}. The outputs are kept.",
    )
