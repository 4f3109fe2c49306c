"""The four state machines, as data. `None` is the start, before the row exists."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from tsworkers.model.statuses import ActionList
from tsworkers.model.statuses import InputStatus as I
from tsworkers.model.statuses import ParcelStatus as P
from tsworkers.model.statuses import TransformationStatus as T
from tsworkers.model.statuses import WorkgraphStatus as W

Status = TypeVar("Status", bound=StrEnum)


class IllegalTransition(AssertionError):
    """The core tried a transition that the state machine does not allow."""


@dataclass(frozen=True)
class Machine(Generic[Status]):
    entity: str
    edges: Mapping[Status | None, Set[Status]]

    def allows(self, old: Status | None, new: Status) -> bool:
        return new in self.edges.get(old, ())

    def check(self, old: Status | None, new: Status) -> None:
        if not self.allows(old, new):
            raise IllegalTransition(f"no {self.entity} goes from {old} to {new}")


WORKGRAPH = Machine[W](
    "workgraph",
    {
        None: {W.NEW},
        W.NEW: {W.SCOUTING, W.ACTIVE, W.CANCELLING},
        W.SCOUTING: {W.APPROVING, W.CANCELLING},
        W.APPROVING: {W.APPROVING_BLOCKED, W.SCOUTING, W.ACTIVE, W.CANCELLING},
        W.APPROVING_BLOCKED: {W.APPROVING, W.SCOUTING, W.CANCELLING},
        W.ACTIVE: {W.FINALIZING, W.CANCELLING},
        W.FINALIZING: {W.ACTIVE, W.COMPLETED, W.CANCELLING},
        W.COMPLETED: {W.ARCHIVING},
        W.ARCHIVING: {W.ARCHIVED},
        W.CANCELLING: {W.CANCELLED},
    },
)

TRANSFORMATION = Machine[T](
    "transformation",
    {
        None: {T.NEW},
        T.NEW: {T.ACTIVE, T.PAUSED, T.CANCELLING},
        T.ACTIVE: {T.PAUSED, T.FINALIZING, T.CANCELLING},
        T.PAUSED: {T.ACTIVE, T.FINALIZING, T.CANCELLING},
        T.FINALIZING: {T.FINALIZING_BLOCKED, T.FINALIZED, T.ACTIVE, T.CANCELLING},
        T.FINALIZING_BLOCKED: {T.FINALIZING, T.ACTIVE, T.CANCELLING},
        T.FINALIZED: {T.ACTIVE, T.COMPLETED, T.CANCELLING},
        T.COMPLETED: {T.ARCHIVING},
        T.ARCHIVING: {T.ARCHIVING_BLOCKED, T.ARCHIVED},
        T.ARCHIVING_BLOCKED: {T.ARCHIVING},
        T.CANCELLING: {T.CANCELLING_BLOCKED, T.CANCELLED},
        T.CANCELLING_BLOCKED: {T.CANCELLING},
    },
)

INPUT = Machine[I](
    "input",
    {
        None: {I.UNASSIGNED, I.PROCESSED},
        I.UNASSIGNED: {I.ASSIGNED, I.PROBLEMATIC, I.NOT_PROCESSED},
        I.ASSIGNED: {I.PROCESSED, I.SPLIT, I.FAILED, I.NOT_PROCESSED},
        I.FAILED: {I.UNASSIGNED, I.SPLIT, I.PROBLEMATIC, I.NOT_PROCESSED},
        I.PROBLEMATIC: {I.UNASSIGNED, I.NOT_PROCESSED},
    },
)

PARCEL = Machine[P](
    "parcel",
    {
        None: {P.UNASSIGNED, P.DONE},
        P.UNASSIGNED: {P.RESERVED, P.CANCELLED},
        P.RESERVED: {P.ASSIGNED, P.UNASSIGNED, P.COMPLETING},
        P.ASSIGNED: {P.COMPLETING, P.FAILED},
        P.COMPLETING: {P.DONE, P.PARTIALLY_DONE, P.CANCELLED, P.FAILED},
    },
)


@dataclass(frozen=True)
class Phase:
    """A state in which a transformation runs an action list, and the two ways out of it."""

    actions: ActionList
    running: T
    blocked: T
    finished: T


PHASES = {
    W.FINALIZING: Phase(ActionList.FINALIZING, T.FINALIZING, T.FINALIZING_BLOCKED, T.FINALIZED),
    W.ARCHIVING: Phase(ActionList.ARCHIVING, T.ARCHIVING, T.ARCHIVING_BLOCKED, T.ARCHIVED),
    W.CANCELLING: Phase(ActionList.CLEANING, T.CANCELLING, T.CANCELLING_BLOCKED, T.CANCELLED),
}
