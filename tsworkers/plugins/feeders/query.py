"""Feeders that read the catalogue."""

import hashlib
from collections.abc import Iterator
from itertools import islice

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from tsworkers.model.entities import Workgraph
from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json, file_key
from tsworkers.model.proposals import FeederProposal, Input, NoMoreInputs, SetFeederState
from tsworkers.model.queries import Bound, CatalogueFile, Conditions
from tsworkers.ports import Catalogue, WorkgraphView

BOOKMARK_EVERY = 1000
SCOUTING_FILES = 10


class QueryArgs(BaseModel):
    """Any other argument is metadata to match: one value, or a list of those allowed."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    ranges: dict[str, tuple[Bound, Bound]] = {}
    start_run: int | None = None
    end_run: int | None = None
    watch: bool = False
    scouting_files: NonNegativeInt | None = None
    scouting_fraction: float = Field(0, ge=0, le=1)
    scouting_runs: list[int] = []

    @property
    def conditions(self) -> Conditions:
        runs = (
            {}
            if (self.start_run, self.end_run) == (None, None)
            else {"run": (self.start_run, self.end_run)}
        )
        return Conditions.equal_to(self.model_extra or {}, {**self.ranges, **runs})

    def in_sample(self, file: CatalogueFile, position: int) -> bool:
        otherwise = 0 if self.scouting_fraction or self.scouting_runs else SCOUTING_FILES
        first = otherwise if self.scouting_files is None else self.scouting_files
        by_lot = file_key(file.lfn) < self.scouting_fraction * 2**63
        return position < first or by_lot or file.metadata.get("run") in self.scouting_runs


def query(
    *,
    feeder_args: QueryArgs,
    feeder_state: Json,
    scouting: bool,
    replay_to: Json | None,
    workgraph: Workgraph,
    catalogue: Catalogue,
) -> Iterator[FeederProposal]:
    """The catalogue's files that have this metadata."""
    # A bookmark has passed over what did not match, so it holds only for the question that made it.
    asked = (
        feeder_args.model_dump_json(exclude={"watch"})
        if scouting
        else feeder_args.conditions.model_dump_json()
    )
    question = hashlib.sha256(asked.encode()).hexdigest()[:16]
    state = feeder_state if feeder_state.get("question") == question else {}
    if replay_to is not None and replay_to.get("question") != question:
        yield NoMoreInputs()
        return
    seen, state = (
        state.get("seen", 0),
        {"question": question, "at": state.get("at"), "seen": state.get("seen", 0)},
    )
    for count, found in enumerate(catalogue.search(feeder_args.conditions, state["at"]), 1):
        if replay_to is not None and not (
            replay_to["at"] and (state["at"] or []) < replay_to["at"] and seen < replay_to["seen"]
        ):
            break
        if not isinstance(found, CatalogueFile):
            state = {"question": question, "at": found, "seen": seen}
            if count % BOOKMARK_EVERY < 2:
                yield SetFeederState(state)
        elif found.metadata.get("workgraph") != workgraph.id:
            if not scouting or feeder_args.in_sample(found, seen):
                yield Input(found.lfn, found.descriptor, found.size)
            seen += 1
    yield SetFeederState(state)
    if replay_to is not None or not feeder_args.watch or (scouting and seen):
        yield NoMoreInputs()


class AncestorsArgs(Strict):
    of: str = Field(description="Another fed input of the workgraph.")
    file_type: str | None = Field(None, description="Default: the files that they first came from.")


def ancestors(
    *,
    feeder_args: AncestorsArgs,
    feeder_state: Json,
    replay_to: Json | None,
    view: WorkgraphView,
    catalogue: Catalogue,
) -> Iterator[FeederProposal]:
    """The ancestors of another input's files."""
    source = view.stream_of_input(feeder_args.of)
    ended = view.stream_ended(source)
    entries = view.stream(source, after=feeder_state.get("number", 0))
    if replay_to is not None:
        entries = islice(
            entries, max(replay_to.get("number", 0) - feeder_state.get("number", 0), 0)
        )
    while page := list(islice(entries, BOOKMARK_EVERY)):
        for found in ancestors_of_type(
            catalogue, [entry.lfn for _, entry in page], feeder_args.file_type
        ).values():
            yield from found
        yield SetFeederState({"number": page[-1][0]})
    if ended or replay_to is not None:
        yield NoMoreInputs()


def ancestors_of_type(
    catalogue: Catalogue, lfns: list[str | None], file_type: str | None
) -> dict[str, list[Input]]:
    return {
        lfn: [
            Input(file.lfn, file.descriptor, file.size)
            for file in found
            if file.lfn != lfn and file_type in (None, file.metadata.get("file_type"))
        ]
        for lfn, found in catalogue.ancestors(lfns, roots_only=file_type is None).items()
    }
