"""`after`: withholding an input from its packer until other transformations are done with its file."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsworkers.db import catalogue, streams, waits, withdrawals, workgraphs
from tsworkers.engine.files.stored import needed_elsewhere
from tsworkers.engine.plugins.catalogue_view import CatalogueView
from tsworkers.engine.work import Work
from tsworkers.model.definition import LEVEL_KEY, Wait
from tsworkers.model.entities import Transformation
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


class Dependencies:
    def __init__(self, work: Work, transformation: Transformation) -> None:
        self._work = work
        self._transformation = transformation

    def expecting(self) -> bool:
        """Whether an awaited transformation is not yet drained, so waiting inputs may still be released."""
        return any(not other.drained for _, other in self._awaited())

    def of_inputs(self, inputs: Sequence[PooledInput]) -> dict[int, Obstacle]:
        """Return what each input must wait for, by its position in `inputs`.

        If it has several obstacles, a permanent one is preferred to a temporary one.
        """
        found = self._needed_elsewhere(inputs) | self._withdrawn(inputs)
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

    def _awaited(self) -> list[tuple[Wait, Transformation]]:
        """Return each wait with the transformation that it waits for.

        They are read again for each page, so that their state is no older than the page's inputs.
        """
        if not (after := self._transformation.definition.after):
            return []
        transformations = {
            transformation.name: transformation
            for transformation in workgraphs.transformations(
                self._work.db, self._transformation.workgraph.key
            )
        }
        return [(wait, transformations[wait.member]) for wait in after]

    def _per_file(self, other: Transformation, files: Sequence[File]) -> dict[int, Obstacle]:
        keys = [key_of(file.lfn, file.descriptor or {}) for file in files]
        statuses, found = waits.statuses(self._work.db, other.id, keys), {}
        for position, key in enumerate(keys):
            # A partial result is made of files that have had their wait.
            if LEVEL_KEY in (files[position].descriptor or {}):
                continue
            there = statuses.get(key, set())
            if there.intersection(LIVE_INPUTS) or (not there and other.feeder.enabled):
                found[position] = Obstacle(f"waiting for {other.name}", awaits=key)
            # One that it was never to get, its feeder being exhausted, is no concern of its.
            elif InputStatus.NOT_PROCESSED in there or not (
                there or other.feeder.stopped_by is Stopper.EXHAUSTION
            ):
                found[position] = _dead(other)
        return found

    def _at_its_end(
        self, other: Transformation, inputs: Sequence[PooledInput]
    ) -> dict[int, Obstacle]:
        if not other.drained:
            running = Obstacle(f"waiting for {other.name} to finish", awaits=0)
            return dict.fromkeys(range(len(inputs)), running)
        gave_up = (
            other.inputs.count(InputStatus.NOT_PROCESSED)
            or other.feeder.stopped_by is not Stopper.EXHAUSTION
        )
        if not (gave_up and self._transformation.definition.removes):
            return {}
        known = streams.of_workgraph(self._work.db, other.workgraph.key)
        made = {known[f"{other.name}/{name}"].id for name in other.definition.outputs}
        used = CatalogueView(self._work.db, other.workgraph.line).with_descendants_in(
            made, [input_.lfn for input_ in inputs]
        )
        return {at: _dead(other) for at, input_ in enumerate(inputs) if input_.lfn not in used}

    def _withdrawn(self, inputs: Sequence[PooledInput]) -> dict[int, Obstacle]:
        """A file that was withdrawn after it was fed gets no job."""
        if self._transformation.definition.transfer:
            return {}
        withdrawn = withdrawals.among(self._work.db, (input_.lfn for input_ in inputs))
        return {
            at: Obstacle(f"its file was {withdrawn[input_.lfn]}", seconds=None)
            for at, input_ in enumerate(inputs)
            if input_.lfn in withdrawn
        }

    def _needed_elsewhere(self, inputs: Sequence[PooledInput]) -> dict[int, Obstacle]:
        transfer = self._transformation.definition.transfer
        if not (transfer and self._transformation.definition.removes) or transfer.storages:
            return {}
        files = catalogue.by_lfn(self._work.db, (input_.lfn for input_ in inputs))
        needed = needed_elsewhere(self._work, self._transformation, files.values())
        return {
            at: Obstacle(
                f"workgraph {needed[input_.lfn]} needs it", self._work.settings.poll_seconds
            )
            for at, input_ in enumerate(inputs)
            if input_.lfn in needed
        }


def _dead(other: Transformation) -> Obstacle:
    return Obstacle(f"it waits for {other.name}, which will never process that file", seconds=None)


def _merge(found: dict[int, Obstacle], more: dict[int, Obstacle]) -> None:
    for position, obstacle in more.items():
        if position not in found or obstacle.seconds is None:
            found[position] = obstacle


def release_waiting(work: Work, transformation: Transformation) -> None:
    """Offer to the packer again the delayed inputs whose wait may be over."""
    if not (transformation.definition.after or transformation.definition.partners):
        return
    ends = {
        other.name: [other.feeder.epoch, other.drained and other.inputs.count()]
        for other in workgraphs.transformations(work.db, transformation.workgraph.key)
        if (transformation.id in other.waiters or other.id == transformation.id)
        and not other.feeder.enabled
    }
    with work.batch(transformation.workgraph.key) as batch:
        waits.release_announced(batch.db, transformation.id)
        if ends != transformation.wait_state.get("ends"):
            waits.release_all(batch.db, transformation.id)
            workgraphs.update_transformation(
                batch.db, transformation.id, wait_state=transformation.wait_state | {"ends": ends}
            )
