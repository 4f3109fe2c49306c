"""What plugins are given and what they may propose. Plugins propose; only the core writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tsworkers.model.identity import Json
from tsworkers.model.statuses import ActionResult, Failure

# Feeders


@dataclass(frozen=True, slots=True)
class Replica:
    storage: str
    path: str
    # Its version. With neither, the core looks at the file itself.
    modified_ns: int | None = None
    tag: str | None = None


@dataclass(slots=True)
class Input:
    """A file, a fraction of one or a seed. With `replica`, the file is registered in place."""

    lfn: str | None = None
    descriptor: Json | None = None
    lfn_size: int = 0
    replica: Replica | None = None
    # Text by which a job's inputs are ordered. By default, they are in the order that they were fed.
    place: str | None = None


@dataclass(frozen=True)
class SetFeederState:
    """A bookmark, committed no earlier than every input yielded before it."""

    state: Json


@dataclass(frozen=True)
class NoMoreInputs:
    """The feeder is exhausted. In a scout it means only that the sample is fed."""


@dataclass(frozen=True)
class Flush:
    """Pack what is being held back. A workgraph's hook names the transformation."""

    member: str | None = None


FeederProposal = Input | SetFeederState | NoMoreInputs | Flush

# Packers


@dataclass(frozen=True, slots=True)
class PooledInput:
    id: int
    lfn: str | None
    lfn_size: int
    descriptor: Json
    # Sorts inputs as the workgraph's feeders gave them, whichever job finished first.
    place: str = field(default="", kw_only=True)


@dataclass(slots=True)
class Parcel:
    input_ids: Sequence[int]
    # For each of the step's other fed inputs, one partner per input, in the same order.
    partners: Mapping[str, Sequence[Input]] | None = None
    # The storage element for its outputs, or its copies.
    destination: str | None = None
    # The name of a group that may be packed only once; see `WorkgraphView.packed_groups`.
    group: str | None = None
    # Whether its output goes back into the pool. Only for a packer whose arguments are `Reduces`.
    partial: bool = False


@dataclass(frozen=True, slots=True)
class Reject:
    input_id: int
    reason: str


@dataclass(frozen=True, slots=True)
class Delay:
    input_id: int
    seconds: float
    reason: str = ""
    # The identity of a partner, whose arrival ends the delay early.
    awaits: str | None = None


PackerProposal = Parcel | Reject | Delay

# The failure hook


@dataclass(frozen=True, slots=True)
class FailedInput(PooledInput):
    mask: Sequence[str]
    parcel_id: int
    failure: Failure
    reason: str
    error_count: int
    lost_count: int
    # False if its packer's groups must never be divided.
    divisible: bool


@dataclass(frozen=True)
class Retry:
    """Back to the pool. With `together`, these inputs are packed with no others."""

    input_ids: Sequence[int]
    delay: float = 0
    together: bool = False


@dataclass(frozen=True)
class Split:
    """Replace an input by children, each with its descriptor updated by one mask."""

    input_id: int
    masks: Sequence[Json]


@dataclass(frozen=True)
class Quarantine:
    input_ids: Sequence[int]


FailureDecision = Retry | Split | Quarantine

# Active and ScoutingToApproving hooks


@dataclass(frozen=True)
class Pause:
    reason: str
    member: str | None = None


@dataclass(frozen=True)
class DisableFeeder:
    member: str | None = None


@dataclass(frozen=True)
class EnableFeeder:
    """Ignored for a feeder that an operator turned off."""

    member: str | None = None


@dataclass(frozen=True)
class SetFeederArgs:
    args: Json
    member: str | None = None


@dataclass(frozen=True)
class ExtendScout:
    """Set every external feeder's sample, in the feeder's own unit."""

    sample: int | float


@dataclass(frozen=True)
class AcceptScout:
    """Enough has been scouted, well or badly: go on to Approving."""


@dataclass(frozen=True)
class SetHookState:
    state: Json


TransformationOperation = Flush | Pause | DisableFeeder | EnableFeeder | SetFeederArgs
HookOperation = TransformationOperation | ExtendScout | AcceptScout | SetHookState

# Actions


@dataclass(frozen=True)
class Verdict:
    """An action's result.

    A Pending action is called again with `state`: at once if the state changed, otherwise at the
    next poll. `requirements` are merged into the named transformations' requirements.
    """

    result: ActionResult
    message: str = ""
    state: Json = field(default_factory=dict)
    requirements: dict[str, dict[str, Any]] = field(default_factory=dict)
