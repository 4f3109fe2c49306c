"""The feeder that picks files from the catalogue by their metadata."""

import hashlib
from collections.abc import Iterator
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from tsworkers.plugins import (
    PAGE,
    BadRequest,
    Bound,
    Catalogue,
    CatalogueFile,
    Conditions,
    FeederProposal,
    Input,
    Json,
    NoMoreInputs,
    SetFeederState,
    column_name,
    file_key,
    number_in,
    suggest,
)

SCOUTING_FILES = 10


class QueryArgs(BaseModel):
    """Any other argument is metadata to match: one value, or a list of those allowed."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    ranges: dict[str, tuple[Bound, Bound]] = {}
    start_run: int | None = None
    end_run: int | None = None
    watch: bool = False
    allow_empty: bool = False
    scouting_files: NonNegativeInt | None = None
    scouting_fraction: float = Field(0, ge=0, le=1)
    scouting_runs: list[int] = []

    @property
    def conditions(self) -> Conditions:
        ranges = dict(self.ranges)
        if (self.start_run, self.end_run) != (None, None):
            ranges["run"] = (self.start_run, self.end_run)
        return Conditions.equal_to(self.model_extra or {}, ranges)

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        conditions = self.conditions
        for key, allowed in conditions.any_of.items():
            if not allowed or None in allowed or "" in allowed:
                raise ValueError(
                    f"no file can match an empty '{key}'. Give it a value, or remove it"
                )
        for key, (low, high) in conditions.ranges.items():
            if low is None or high is None:
                continue
            if isinstance(low, str) != isinstance(high, str) or low > high:  # type: ignore[operator]
                raise ValueError(f"no '{key}' lies from {low!r} to {high!r}. Correct the range")
        return self

    def check_change(self, before: "QueryArgs", catalogue: Catalogue) -> None:
        """Refuse a new condition that matches no file, unless matching files may still arrive."""
        new, old = self.conditions, before.conditions
        for key in [] if self.watch else new.keys:
            alone = new.only(key)
            found = catalogue.search(alone, None, inherited=True)
            if alone == old.only(key) or any(isinstance(file, CatalogueFile) for file in found):
                continue
            if {key, column_name(key)} & (known := catalogue.metadata_keys()):
                wanted = new.any_of.get(key) or new.ranges[key]
                raise BadRequest(
                    f"No catalogued file has a '{key}' of {wanted}. Nothing was changed."
                )
            hint = suggest(key, known | type(self).model_fields.keys())
            raise BadRequest(f"No catalogued file has the key '{key}'. {hint}")

    def question(self, *, scouting: bool) -> str:
        """Return a digest of the query, to store with its bookmark.

        A bookmark has skipped the files that did not match, so it is valid only for the same query.
        """
        asked = (
            self.model_dump_json(exclude={"watch", "allow_empty"})
            if scouting
            else self.conditions.model_dump_json()
        )
        return hashlib.sha256(asked.encode()).hexdigest()[:16]

    def in_sample(self, file: CatalogueFile, position: int) -> bool:
        otherwise = 0 if self.scouting_fraction or self.scouting_runs else SCOUTING_FILES
        first = otherwise if self.scouting_files is None else self.scouting_files
        by_lot = file_key(file.lfn) < self.scouting_fraction * 2**63
        return (
            position < first or by_lot or number_in(file.metadata.get("run")) in self.scouting_runs
        )


def query(
    *,
    feeder_args: QueryArgs,
    feeder_state: Json,
    scouting: bool,
    replay_to: Json | None,
    draining: bool,
    catalogue: Catalogue,
) -> Iterator[FeederProposal]:
    """The catalogue's files that have this metadata."""
    question = feeder_args.question(scouting=scouting)
    if replay_to is not None and replay_to.get("question") != question:
        yield NoMoreInputs()
        return
    state: Json = {"question": question, "at": None, "seen": 0}
    if feeder_state.get("question") == question:
        state = feeder_state
    seen = state["seen"]
    for count, found in enumerate(catalogue.search(feeder_args.conditions, state["at"]), 1):
        if replay_to is not None and _reached(replay_to, state["at"], seen):
            break
        if not isinstance(found, CatalogueFile):
            state = {"question": question, "at": found, "seen": seen}
            # Files and bookmarks alternate, so one of the two counts is a bookmark's.
            if count % PAGE < 2:
                yield SetFeederState(state)
        else:
            if not scouting or feeder_args.in_sample(found, seen):
                yield Input(found.lfn, found.descriptor, found.size)
            seen += 1
    yield SetFeederState(state)
    if draining or replay_to is not None or not feeder_args.watch or (scouting and seen):
        yield NoMoreInputs()


def _reached(bookmark: Json, at: list[object] | None, seen: int) -> bool:
    return bool(not bookmark["at"] or (at or []) >= bookmark["at"] or seen >= bookmark["seen"])
