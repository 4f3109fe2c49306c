"""Resetting and writing off inputs."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager

from tsworkers.db import inputs, pins
from tsworkers.db.inputs import InputRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import endings
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Refused
from tsworkers.model.reports import ChangedInputs
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import InputStatus, Role
from tsworkers.model.wording import plural
from tsworkers.operations import pinning
from tsworkers.operations.legality import require
from tsworkers.operations.references import commanding, find_transformation

CAUSES_LISTED = 50
_AS_NEW = dict.fromkeys(
    ("error_count", "lost_count", "memory_doublings", "time_doublings", "memory_base_mb"), 0
)


def reset(
    work: Work, reference: str, name: str, selection: Selection, *, dry_run: bool = False
) -> ChangedInputs:
    """Return the selected inputs to the pool.

    It also accepts the current versions of their files, since a repaired file is the usual reason.
    """
    command_run = _InputCommand(work, find_transformation(work.db, reference, name), "reset")
    status = command_run.select(selection, InputStatus.PROBLEMATIC)
    if dry_run:
        return command_run.preview()
    work.db.allow_idling()
    for page in command_run.pages():
        accepted = pinning.as_they_are_now(work, command_run.transformation, page)
        rows = transitions.by_id((row.id for row in page), **_AS_NEW, reason=None)
        with command_run.batch() as batch:
            pins.accept(batch.db, batch.key, command_run.transformation.id, accepted)
            moved = transitions.move_inputs_if(batch, status, InputStatus.UNASSIGNED, rows)
            inputs.resize(batch.db, moved, {pin.lfn: pin.size for pin in accepted})
            batch.wake(Role.PACK, command_run.transformation.id)
            command_run.note(batch, len(moved))
    return command_run.result()


def write_off(
    work: Work, reference: str, name: str, selection: Selection, *, dry_run: bool = False
) -> ChangedInputs:
    command_run = _InputCommand(
        work, find_transformation(work.db, reference, name, destructive=True), "written off"
    )
    status = command_run.select(selection, InputStatus.PROBLEMATIC, InputStatus.UNASSIGNED)
    if dry_run:
        return command_run.preview()
    for page in command_run.pages():
        with command_run.batch() as batch:
            ids = [row.id for row in page]
            command_run.note(
                batch, endings.write_off(batch, command_run.transformation, status, ids)
            )
    return command_run.result()


class _InputCommand:
    """Goes through the selected inputs a batch at a time."""

    def __init__(self, work: Work, transformation: Transformation, done: str) -> None:
        self.transformation = transformation
        self._work = work
        self._done = done
        self._selection = Selection()
        self._count = 0

    def select(self, selection: Selection, *legal: InputStatus) -> InputStatus:
        status = selection.status or legal[0]
        if status not in legal:
            raise Refused(
                f"{status} inputs cannot be {self._done}. "
                f"Possible: those that are {' or '.join(legal)}."
            )
        require(self.transformation.workgraph, "inputs")
        self._selection = selection.model_copy(update={"status": status})
        return status

    def preview(self) -> ChangedInputs:
        db = self._work.db
        with db.snapshot():
            runs = inputs.runs_selected(db, self.transformation.id, self._selection)
            reasons = list(
                inputs.reasons_selected(db, self.transformation.id, self._selection).items()
            )
        count, causes = sum(last - first + 1 for first, last in runs), dict(reasons[:CAUSES_LISTED])
        if rest := reasons[CAUSES_LISTED:]:
            causes[f"one of {len(rest):,} other causes"] = sum(number for _, number in rest)
        message = f"{self._inputs(count)} of {self.transformation.reference} would be {self._done}."
        return ChangedInputs(message=message, count=count, confirmed=runs, causes=causes)

    def pages(self) -> Iterator[list[InputRow]]:
        work, confirmed = self._work, self._selection.confirmed
        runs = sorted(confirmed or ())

        def agreed(id_: int) -> bool:
            at = bisect(runs, id_, key=lambda run: run[0])
            return confirmed is None or (at > 0 and id_ <= runs[at - 1][1])

        for page in inputs.selected(
            work.db, self.transformation.id, self._selection, work.settings.batch_size
        ):
            if rows := [row for row in page if agreed(row.id)]:
                yield rows

    @contextmanager
    def batch(self) -> Iterator[Batch]:
        with commanding(self._work, self.transformation.workgraph.key) as (batch, _):
            self.transformation = batch.transformation(self.transformation.id)
            require(self.transformation.workgraph, "inputs")
            yield batch

    def note(self, batch: Batch, moved: int) -> None:
        self._count += moved
        batch.log(f"{self._inputs(moved)} {self._done}", self.transformation.id)

    def result(self) -> ChangedInputs:
        inputs_done = self._inputs(self._count)
        message = f"{self._done.capitalize()}: {inputs_done} of {self.transformation.reference}."
        return ChangedInputs(message=message, count=self._count)

    def _inputs(self, count: int) -> str:
        return plural(count, f"{self._selection.status} input")
