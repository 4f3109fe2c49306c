"""One plugin of each kind."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from pydantic import BaseModel, PositiveInt

from tsworkers.plugins import (
    ActionResult,
    DisableFeeder,
    Input,
    InputStatus,
    NoMoreInputs,
    Parcel,
    PooledInput,
    SetFeederState,
    Transformation,
    Verdict,
    WorkgraphView,
)


class RangesArgs(BaseModel):
    total: PositiveInt
    width: PositiveInt = 10


async def ranges(
    *, feeder_args: RangesArgs, feeder_state: dict[str, Any]
) -> AsyncIterator[Input | SetFeederState | NoMoreInputs]:
    """Consecutive ranges of numbers. Async, as a feeder that asks a remote service would be."""
    for start in range(feeder_state.get("next", 0), feeder_args.total, feeder_args.width):
        stop = min(start + feeder_args.width, feeder_args.total)
        yield Input(descriptor={"Seed": start // feeder_args.width, "range": [start, stop]})
        yield SetFeederState({"next": stop})
    yield NoMoreInputs()


def odd_and_even(
    *, inputs: Iterable[PooledInput], flush: bool, feeder_active: bool
) -> Iterator[Parcel]:
    """One parcel of the odd seeds and one of the even, once all have come."""
    if flush or not feeder_active:
        halves: dict[int, list[int]] = {}
        for input_ in inputs:
            halves.setdefault(input_.descriptor["Seed"] % 2, []).append(input_.id)
        yield from map(Parcel, halves.values())


class Count(BaseModel):
    count: PositiveInt


def stop_after(*, hook_args: Count, transformation: Transformation) -> DisableFeeder | None:
    """Turn a transformation's feeder off once it has processed this many inputs."""
    enough = transformation.inputs.count(InputStatus.PROCESSED) >= hook_args.count
    return DisableFeeder() if enough else None


def at_least(*, action_args: Count, transformation: Transformation, view: WorkgraphView) -> Verdict:
    """The transformation made at least this many files."""
    made = sum(
        view.stream_length(f"{transformation.name}/{name}")
        for name in transformation.definition.outputs
    )
    result = ActionResult.PASSED if made >= action_args.count else ActionResult.FAILED
    return Verdict(result, f"{made} files were made")
