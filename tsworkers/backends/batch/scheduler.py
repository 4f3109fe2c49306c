"""The interface that a batch backend needs from its scheduler."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Literal, Protocol

from tsworkers.model.hints import Requirements
from tsworkers.model.identity import storable
from tsworkers.model.jobs import Ending, Outcome

# A submission's tag, and a position in it.
Place = tuple[str, int]


class Rejected(Exception):
    """The scheduler took none of the jobs, and never would."""


class TooMany(Exception):
    """The scheduler took none of the jobs, but might take fewer."""


class State(Enum):
    ALIVE = auto()
    # Going nowhere unless somebody releases it.
    HELD = auto()
    # Still in the queue, though its fate is sealed.
    DOOMED = auto()
    OVER = auto()


@dataclass(frozen=True)
class Sighting:
    """A job in the scheduler's listing. Jobs that ran to the end are left out: they report themselves."""

    id: str
    state: State = State.ALIVE
    reason: str = ""
    exceeded: Literal["memory", "time"] | None = None
    # The memory that it was given, which may be the site's default.
    memory_mb: int | None = None

    @property
    def verdict(self) -> Outcome:
        """Return the job's outcome: failed if it exceeded its requested resources, otherwise lost."""
        ending = Ending.FAILED if self.exceeded else Ending.LOST
        return Outcome(
            ending=ending,
            reason=storable(self.reason),
            exceeded=self.exceeded,
            outgrown_mb=self.memory_mb,
        )


class Scheduler(Protocol):
    """Each call is one request, and raises Unavailable if that went unanswered."""

    name: str
    # The storage elements that nodes mount; None if they see all that we see, the spool included.
    mounted: Collection[str] | None
    # Bash that runs first on the node, with the job's position in `$position`.
    prologue: str

    def submit(self, tag: str, directory: Path, count: int, requirements: Requirements) -> None:
        """Queue `count` runs of the directory's script. May raise Rejected or TooMany."""

    def listing(self, tags: Collection[str]) -> dict[Place, Sighting]: ...

    def remove(self, ids: Collection[str]) -> None: ...
