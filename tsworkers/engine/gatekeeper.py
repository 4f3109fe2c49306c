"""`after`: withholding an input from its packer until other members are done with its file."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsworkers.db import catalogue, streams, waits, workgraphs
from tsworkers.engine.catalogue import CatalogueView
from tsworkers.engine.stored_files import needed_elsewhere
from tsworkers.engine.work import Work
from tsworkers.model.definition import Wait
from tsworkers.model.entities import Member
from tsworkers.model.identity import key_of
from tsworkers.model.proposals import Input, PooledInput
from tsworkers.model.statuses import LIVE_INPUTS, InputStatus, Stopper

File = PooledInput | Input


# Only a safety net: whatever an input waits for releases it.
RECHECK_SECONDS = 3600


@dataclass(frozen=True)
class Obstacle:
    reason: str
    # None if the wait can never end.
    seconds: float | None = RECHECK_SECONDS
    awaits: int | None = None


class Gatekeeper:
    def __init__(self, work: Work, member: Member) -> None:
        self._work = work
        self._member = member

    def expecting(self) -> bool:
        """Whether inputs that are waiting now may yet join the pool."""
        return any(not other.drained for _, other in self._awaited())

    def of_inputs(self, inputs: Sequence[PooledInput]) -> dict[int, Obstacle]:
        """By position. A wait that can never end outranks one that can."""
        found = self._needed_elsewhere(inputs)
        for wait, other in self._awaited():
            if wait.inputs:
                _merge(found, self._per_file(other, inputs))
            elif not wait.partners:
                _merge(found, self._at_its_end(other, inputs))
        return found

    def of_partners(self, parameter: str, partners: Sequence[Input]) -> dict[int, Obstacle]:
        found: dict[int, Obstacle] = {}
        for wait, other in self._awaited():
            if parameter in wait.partners:
                _merge(found, self._per_file(other, partners))
        return found

    def _awaited(self) -> list[tuple[Wait, Member]]:
        """Read anew for each page: a member's state must be no older than the files judged by it."""
        if not (after := self._member.definition.after):
            return []
        members = {m.name: m for m in workgraphs.members(self._work.db, self._member.workgraph.key)}
        return [(wait, members[wait.member]) for wait in after]

    def _per_file(self, other: Member, files: Sequence[File]) -> dict[int, Obstacle]:
        keys = [key_of(file.lfn, file.descriptor or {}) for file in files]
        statuses, found = waits.statuses(self._work.db, other.id, keys), {}
        for position, key in enumerate(keys):
            there = statuses.get(key, set())
            if there.intersection(LIVE_INPUTS) or (not there and other.feeder.enabled):
                found[position] = Obstacle(f"waiting for {other.name}", awaits=key)
            # One that it was never to get, its feeder being exhausted, is no concern of its.
            elif InputStatus.NOT_PROCESSED in there or not (
                there or other.feeder.stopped_by is Stopper.EXHAUSTION
            ):
                found[position] = _dead(other)
        return found

    def _at_its_end(self, other: Member, inputs: Sequence[PooledInput]) -> dict[int, Obstacle]:
        if not other.drained:
            running = Obstacle(f"waiting for {other.name} to finish", awaits=0)
            return dict.fromkeys(range(len(inputs)), running)
        gave_up = (
            other.inputs.count(InputStatus.NOT_PROCESSED)
            or other.feeder.stopped_by is not Stopper.EXHAUSTION
        )
        if not (gave_up and self._member.definition.removes):
            return {}
        known = streams.of_workgraph(self._work.db, other.workgraph.key)
        made = {known[f"{other.name}/{name}"].id for name in other.definition.outputs}
        used = CatalogueView(self._work.db).with_descendants_in(
            made, [input_.lfn for input_ in inputs]
        )
        return {at: _dead(other) for at, input_ in enumerate(inputs) if input_.lfn not in used}

    def _needed_elsewhere(self, inputs: Sequence[PooledInput]) -> dict[int, Obstacle]:
        transfer = self._member.definition.transfer
        if not (transfer and self._member.definition.removes) or transfer.storages:
            return {}
        files = catalogue.by_lfn(self._work.db, (input_.lfn for input_ in inputs))
        needed = needed_elsewhere(self._work, self._member, files.values())
        return {
            at: Obstacle(
                f"workgraph {needed[input_.lfn]} needs it", self._work.settings.poll_seconds
            )
            for at, input_ in enumerate(inputs)
            if input_.lfn in needed
        }


def _dead(other: Member) -> Obstacle:
    return Obstacle(f"it waits for {other.name}, which will never process that file", seconds=None)


def _merge(found: dict[int, Obstacle], more: dict[int, Obstacle]) -> None:
    for position, obstacle in more.items():
        if position not in found or obstacle.seconds is None:
            found[position] = obstacle
