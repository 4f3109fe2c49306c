"""The feeder of a plain workflow's scattered step, which the compiler gives the array's elements."""

import hashlib
from collections.abc import Iterator

from pydantic import Field, NonNegativeInt

from tsworkers.plugins import (
    HOST,
    PAGE,
    FeederProposal,
    Input,
    Json,
    NoMoreInputs,
    Replica,
    SetFeederState,
    Storage,
    Strict,
    places,
)


class Element(Strict):
    descriptor: Json
    lfn: str | None = None
    on_host: bool = Field(False, description="Whether `lfn` is a path, to be registered in place.")


class ElementsArgs(Strict):
    elements: list[Element]
    scouting_count: NonNegativeInt = 10

    def inputs(self, storage: Storage, start: int = 0) -> Iterator[tuple[int, Input]]:
        """Each with its position. A file that has gone is left out, and the core holds the step for it."""
        for position, element in enumerate(self.elements[start:], start):
            input_ = Input(element.lfn, element.descriptor, place=places.of_number(position))
            if element.lfn and element.on_host:
                if (entry := storage[HOST].stat(element.lfn)) is None:
                    continue
                input_.lfn_size = entry.size
                input_.replica = Replica(HOST, entry.path, entry.modified_ns, entry.tag)
            yield position, input_

    def expected(self, storage: Storage) -> Iterator[Input]:
        return (input_ for _, input_ in self.inputs(storage) if input_.replica)

    def survey(self, storage: Storage) -> str:
        versions = [(input_.lfn_size, input_.replica) for input_ in self.expected(storage)]
        return hashlib.sha256(repr(versions).encode()).hexdigest()


def elements(
    *,
    feeder_args: ElementsArgs,
    feeder_state: Json,
    scouting: bool,
    replay_to: Json | None,
    storage: Storage,
) -> Iterator[FeederProposal]:
    """The elements of an array that a plain workflow scatters over, in their order."""
    start, end = feeder_state.get("next", 0), len(feeder_args.elements)
    if scouting:
        end = min(end, feeder_args.scouting_count)
    if replay_to is not None:
        end = replay_to.get("next", 0)
    for position, input_ in feeder_args.inputs(storage, start):
        if position >= end:
            break
        yield input_
        if (position + 1) % PAGE == 0:
            yield SetFeederState({"next": position + 1})
    yield SetFeederState({"next": max(start, end)})
    yield NoMoreInputs()
