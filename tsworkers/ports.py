"""The protocols of the services that the engine is given, and of those that it gives to plugins."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from tsworkers.model.entities import Delays, Transformation, Workgraph
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Job, Outcome
from tsworkers.model.proposals import Input
from tsworkers.model.queries import CatalogueFile, Conditions
from tsworkers.model.resources import Figures
from tsworkers.model.statuses import Role


class Waker(Protocol):
    """Sends wake-ups. Losing or doubling one changes timing and nothing else."""

    def wake(self, role: Role, subject: int) -> None: ...

    def flush(self, transformation_id: int, where: Json | None = None) -> None:
        """Ask for a pack with `flush=True`. Raises Unavailable if it could not be sent."""

    def wake_slots(self, queue: str, count: int) -> None: ...


@dataclass(frozen=True, slots=True)
class Ended:
    parcel_id: int
    token: str
    outcome: Outcome


class Backend(Protocol):
    """Runs one transformation's jobs. Every call is in bulk, and safe to repeat."""

    # Whether it holds a workgraph to its slots by itself; if not, the dispatcher does.
    enforces_slots: bool
    # How long after a reservation a dead dispatcher's submission might still arrive.
    submit_deadline_seconds: float

    # About how many parcels it may have in flight, over all transformations.
    max_in_flight: int | None

    def capacity(self) -> int | None:
        """How many jobs can run at once, or None for any number."""

    def refusal(self, needs: Figures) -> str | None:
        """Why it could run no job that needs this much, if it can tell."""

    def submit(self, jobs: Sequence[Job]) -> None:
        """Accept jobs, tagged by their tokens. After an error, any of them may have been taken."""

    def find(self, tokens: Collection[str]) -> set[str]:
        """Return the tokens of the jobs that were accepted and have not been forgotten."""

    def cancel(self, tokens: Collection[str]) -> None:
        """Stop jobs. Each then ends like any other."""

    def poll(self, after_parcel_id: int, limit: int) -> list[Ended]:
        """Jobs that have ended and are not forgotten, by parcel id."""

    def next_poll_seconds(self) -> float | None:
        """When a job is next expected to end, if that is known."""

    def forget(self, tokens: Collection[str]) -> None: ...


@dataclass(frozen=True)
class Consumption:
    """What a transformation's Done parcels used."""

    parcels: int
    cpu_seconds: float
    longest_seconds: float
    peak_memory_bytes: int


class WorkgraphView(Protocol):
    """A read-only view of a plugin's own workgraph. Streams are named `step/output`."""

    def workgraph(self) -> Workgraph: ...

    def members(self) -> list[Transformation]:
        """List the workgraph's transformations, upstream first, all read at one instant."""

    def stream(self, name: str, after: int) -> Iterator[tuple[int, Input]]:
        """A stream's numbered entries, in order."""

    def stream_of_input(self, workgraph_input: str) -> str:
        """The stream of another fed input, for a feeder whose `of` argument names it."""

    def set_aside(self, transformation: Transformation) -> Iterator[Json]:
        """The descriptors of inputs that are written off or quarantined, in it or on the way to it."""

    def quarantined(self, transformation: Transformation) -> Iterator[Json]:
        """The descriptors of a transformation's own quarantined inputs."""

    def packed_groups(self, transformation: Transformation, groups: Iterable[str]) -> set[str]:
        """Return the `groups` that already have a parcel, not counting parcels that failed."""

    def stream_length(self, name: str) -> int: ...

    def stream_ended(self, name: str) -> bool:
        """Whether it will get no further entries."""

    def delayed(self, transformation: Transformation) -> Delays: ...

    def busy(self) -> bool:
        """Whether any transformation has a job in flight, a retry to come or a wake-up to serve."""

    def consumption(self, transformation: Transformation) -> Consumption: ...


class Catalogue(Protocol):
    """The catalogue, read-only and in bulk. Unknown LFNs are left out of each answer."""

    def files(self, lfns: Iterable[str | None]) -> dict[str, CatalogueFile]: ...

    def ancestors(
        self, lfns: Iterable[str | None], *, roots_only: bool = False
    ) -> dict[str, list[CatalogueFile]]:
        """Return each file's ancestors of every generation. A file with no parents is its own."""

    def search(
        self, conditions: Conditions, bookmark: Sequence[object] | None, *, inherited: bool = False
    ) -> Iterator[CatalogueFile | list[object]]:
        """Matching files, mixed with bookmarks from which no later search can miss one.

        An output matches only if the conditions name `workgraph`, `step`, `output` or a key of its
        own `dirac:Metadata`; or with `inherited`, by the keys that it inherited alone. Withdrawn and
        superseded files never match, nor do the outputs of the plugin's own line.
        """

    def metadata_keys(self) -> set[str]:
        """Every key that some file has. It reads the whole catalogue."""


class Partners(Protocol):
    """For a packer: the files of its step's other fed inputs, by an identity of its choosing."""

    def update(self, parameter: str, identify: Callable[[Sequence[Input]], Sequence[str]]) -> bool:
        """Index the partners that have arrived, and return whether that is all of them.

        Call it before reading the pool.
        """

    def find(self, parameter: str, identities: Iterable[str]) -> dict[str, list[Input]]: ...


@dataclass(frozen=True)
class Progress:
    """One slice of a long piece of work. While `resume` is not None, call again with it."""

    resume: Json | None
    offenders: Sequence[str] = ()


class Inspection(Protocol):
    """The checks that the core can run on a transformation that is being finalized."""

    def processed_twice(self) -> Sequence[str]: ...

    def unfed(self, resume: Json) -> Progress:
        """Replay the feeder, and list inputs that it proposes and the transformation does not have."""

    def unjoined(self) -> Sequence[str]:
        """List the partners that no Done parcel used."""

    def left_though_processed_by(self, consumer: str) -> Sequence[str]: ...

    def missing_outputs(self, resume: Json) -> Progress: ...


class Housekeeping(Protocol):
    """What the core can remove of a transformation that is being archived or cleaned."""

    def remove_files(self, outputs: Collection[str], resume: Json) -> Progress:
        """Remove these outputs' files, or list the live workgraphs that still need one.

        A file that another workgraph has too is left for that one to remove.
        """

    def remove_leftovers(self, resume: Json) -> Progress:
        """Remove logs, sandboxes, and whatever the parcels that are not Done stored."""

    def delete_rows(self, resume: Json) -> Progress: ...
