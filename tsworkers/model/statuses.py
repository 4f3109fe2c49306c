"""The states of the four machines, and the other closed vocabularies."""

from enum import StrEnum


class WorkgraphStatus(StrEnum):
    NEW = "New"
    SCOUTING = "Scouting"
    APPROVING = "Approving"
    APPROVING_BLOCKED = "ApprovingBlocked"
    ACTIVE = "Active"
    FINALIZING = "Finalizing"
    COMPLETED = "Completed"
    ARCHIVING = "Archiving"
    ARCHIVED = "Archived"
    CANCELLING = "Cancelling"
    CANCELLED = "Cancelled"


class TransformationStatus(StrEnum):
    NEW = "New"
    ACTIVE = "Active"
    PAUSED = "Paused"
    FINALIZING = "Finalizing"
    FINALIZING_BLOCKED = "FinalizingBlocked"
    FINALIZED = "Finalized"
    COMPLETED = "Completed"
    ARCHIVING = "Archiving"
    ARCHIVING_BLOCKED = "ArchivingBlocked"
    ARCHIVED = "Archived"
    CANCELLING = "Cancelling"
    CANCELLING_BLOCKED = "CancellingBlocked"
    CANCELLED = "Cancelled"


class InputStatus(StrEnum):
    UNASSIGNED = "Unassigned"
    ASSIGNED = "Assigned"
    PROCESSED = "Processed"
    FAILED = "Failed"
    PROBLEMATIC = "Problematic"
    SPLIT = "Split"
    NOT_PROCESSED = "NotProcessed"


class ParcelStatus(StrEnum):
    UNASSIGNED = "Unassigned"
    RESERVED = "Reserved"
    ASSIGNED = "Assigned"
    COMPLETING = "Completing"
    DONE = "Done"
    PARTIALLY_DONE = "PartiallyDone"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


class Role(StrEnum):
    """A kind of work. `STEER` is a workgraph's; the others are a transformation's."""

    FEED = "feed"
    PACK = "pack"
    DISPATCH = "dispatch"
    COMPLETE = "complete"
    ACT = "act"
    STEER = "steer"

    @property
    def queue(self) -> str:
        return "lifecycle" if self in (Role.ACT, Role.STEER) else self.value


# The backends that a user cannot choose for one transformation.
SIMULATED_BACKEND, DATA_BACKEND = "simulated", "data"

JOBS_QUEUE, TRANSFERS_QUEUE = "jobs", "transfers"
# On these, each of a worker's processes is a slot that runs one parcel at a time.
SLOT_QUEUES = (JOBS_QUEUE, TRANSFERS_QUEUE)
ROLE_QUEUES = tuple(dict.fromkeys(role.queue for role in Role))
QUEUES = (*ROLE_QUEUES, *SLOT_QUEUES)


class ActionList(StrEnum):
    APPROVING = "Approving"
    FINALIZING = "Finalizing"
    ARCHIVING = "Archiving"
    CLEANING = "Cleaning"


class ActionResult(StrEnum):
    PASSED = "Passed"
    DONE = "Done"
    PENDING = "Pending"
    FAILED = "Failed"


class Closing(StrEnum):
    """How an operator is bringing a workgraph to a close."""

    DRAIN = "drain"
    HALT = "halt"


class Stopper(StrEnum):
    """Who turned a feeder off, which decides who may turn it on again."""

    EXHAUSTION = "exhaustion"
    HOOK = "hook"
    OPERATOR = "operator"
    HALT = "halt"


class Pauser(StrEnum):
    """Who paused a transformation. Approval resumes only those held for it."""

    APPROVAL = "approval"
    DOCUMENT = "document"
    HOOK = "hook"
    OPERATOR = "operator"
    REVISION = "revision"


class Deletion(StrEnum):
    """How far `delete` has come with a workgraph's files."""

    BEGUN = "begun"
    DONE = "done"


class Failure(StrEnum):
    """How an input came to be Failed."""

    JOB = "job"  # its whole parcel failed
    REPORTED = "reported"  # the status report blamed this input
    NOT_TRIED = "not-tried"
    LOST = "lost"  # the job's worker died or was evicted


SCOUTING_STATUSES = frozenset(
    {WorkgraphStatus.SCOUTING, WorkgraphStatus.APPROVING, WorkgraphStatus.APPROVING_BLOCKED}
)
RUNNING_STATUSES = SCOUTING_STATUSES | {WorkgraphStatus.ACTIVE}
COMPLETED_STATUSES = frozenset(
    {WorkgraphStatus.COMPLETED, WorkgraphStatus.ARCHIVING, WorkgraphStatus.ARCHIVED}
)
CANCELLED_STATUSES = frozenset({WorkgraphStatus.CANCELLING, WorkgraphStatus.CANCELLED})
FINISHED_STATUSES = COMPLETED_STATUSES | CANCELLED_STATUSES

WAITING_INPUTS = (InputStatus.UNASSIGNED, InputStatus.FAILED, InputStatus.PROBLEMATIC)
LIVE_INPUTS = (*WAITING_INPUTS, InputStatus.ASSIGNED)
PARCELS_IN_FLIGHT = (ParcelStatus.RESERVED, ParcelStatus.ASSIGNED, ParcelStatus.COMPLETING)
LIVE_PARCELS = (ParcelStatus.UNASSIGNED, *PARCELS_IN_FLIGHT)
