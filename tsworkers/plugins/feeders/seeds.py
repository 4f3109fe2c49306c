"""Feeders for simulations, whose inputs are seeds rather than files."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from tsworkers.plugins import (
    LIVE_INPUTS,
    LIVE_PARCELS,
    PAGE,
    BadRequest,
    Catalogue,
    FeederProposal,
    Flush,
    Input,
    InputStatus,
    Json,
    NoMoreInputs,
    Overview,
    SetFeederState,
    Strict,
    Transformation,
)

# JSON numbers are exact up to here.
Count = Annotated[int, Field(ge=0, lt=2**53)]
Positive = Annotated[int, Field(gt=0, lt=2**53)]

SCOUTING_SEEDS = 10
SEEDS_PER_BATCH = 10_000


class IntegerArgs(Strict):
    max_count: Count
    scouting_count: Count = SCOUTING_SEEDS


def integer_feeder(
    *, feeder_args: IntegerArgs, feeder_state: Json, scouting: bool, replay_to: Json | None
) -> Iterator[FeederProposal]:
    """The seeds 0 to max_count - 1."""
    end = feeder_args.max_count
    if scouting:
        end = min(end, feeder_args.scouting_count)
    if replay_to is not None:
        end = replay_to.get("next_seed", 0)
    for first in range(feeder_state.get("next_seed", 0), end, PAGE):
        seeds = range(first, min(first + PAGE, end))
        yield from (Input(descriptor={"Seed": seed}) for seed in seeds)
        yield SetFeederState({"next_seed": seeds.stop})
    yield NoMoreInputs()


class SeedsArgs(Strict):
    target_events: Count
    events_per_seed: Positive = 1
    first_seed: Count = Field(1, description="Give two productions ranges that do not overlap.")
    scouting_events: Count | None = None
    batch: Positive | None = None
    max_in_flight: Positive | None = None

    def check_change(self, before: "SeedsArgs", _: Catalogue) -> None:
        if self.first_seed != before.first_seed:
            raise BadRequest(
                "`first_seed` cannot be changed. Set it in the document, and run that."
            )


def seeds(
    *,
    feeder_args: SeedsArgs,
    feeder_state: Json,
    scouting: bool,
    input_overview: Overview,
    replay_to: Json | None,
    transformation: Transformation,
) -> Iterator[FeederProposal]:
    """Seeds from first_seed up, until the events produced and in flight cover the target."""
    first: int = feeder_state.get("next_seed", feeder_args.first_seed)
    if replay_to is not None:
        yield from _issue(first, replay_to.get("next_seed", 0), replay_to.get("events", []))
        yield NoMoreInputs()
        return

    each, target = feeder_args.events_per_seed, feeder_args.target_events
    if scouting:
        sample = feeder_args.scouting_events
        target = min(target, SCOUTING_SEEDS * each if sample is None else sample)
    in_flight = input_overview.events(*LIVE_INPUTS)
    missing = target - in_flight - input_overview.events(InputStatus.PROCESSED)
    if missing <= 0:
        yield NoMoreInputs()
        return

    count = min(-(-missing // each), max(1, (feeder_args.batch or SEEDS_PER_BATCH * each) // each))
    if feeder_args.max_in_flight:
        count = min(count, (max(feeder_args.max_in_flight, each) - in_flight) // each)
    if count > 0:
        # `events_per_seed` can be changed, and a replay must know from which seed on.
        history = feeder_state.get("events", [])
        if not history or history[-1][1] != each:
            history = [*history, [first, each]]
        yield from _issue(first, first + count, history)
    elif input_overview.count(InputStatus.UNASSIGNED) and not transformation.parcels.count(
        *LIVE_PARCELS
    ):
        # The packer is waiting for more seeds, and we for it.
        yield Flush()


def _issue(first: int, end: int, history: list[list[int]]) -> Iterator[FeederProposal]:
    for seed in range(first, end):
        events = next(each for since, each in reversed(history) if since <= seed)
        yield Input(descriptor={"Seed": seed, "events": events})
        if (seed + 1) % PAGE == 0 or seed + 1 == end:
            yield SetFeederState({"next_seed": seed + 1, "events": history})
