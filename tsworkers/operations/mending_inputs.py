"""Resetting and writing off inputs."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager

from tsworkers.db import inputs, pins
from tsworkers.db.session import Record
from tsworkers.engine import settling, transitions
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Member
from tsworkers.model.errors import Refused
from tsworkers.model.reports import ChangedInputs
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import InputStatus, Role
from tsworkers.model.wording import plural
from tsworkers.operations import pinning
from tsworkers.operations.legality import require
from tsworkers.operations.references import commanding, find_member

CAUSES_LISTED = 50


def reset(
    work: Work, reference: str, step: str, selection: Selection, *, dry_run: bool = False
) -> ChangedInputs:
    """Also accepts their files as they are now, since mending a file is the usual reason."""
    mending = _Mending(work, find_member(work.db, reference, step), "reset")
    status = mending.select(selection, InputStatus.PROBLEMATIC)
    if dry_run:
        return mending.preview()
    work.db.allow_idling()
    for page in mending.pages():
        accepted = pinning.as_they_are_now(work, mending.member, page)
        rows = transitions.by_id((row.id for row in page), error_count=0, lost_count=0, reason=None)
        with mending.batch() as batch:
            pins.accept(batch.db, batch.key, mending.member.id, accepted)
            moved = transitions.move_inputs_if(batch, status, InputStatus.UNASSIGNED, rows)
            inputs.resize(batch.db, moved, {pin.lfn: pin.size for pin in accepted})
            batch.wake(Role.PACK, mending.member.id)
            mending.note(batch, len(moved))
    return mending.result()


def write_off(
    work: Work, reference: str, step: str, selection: Selection, *, dry_run: bool = False
) -> ChangedInputs:
    mending = _Mending(work, find_member(work.db, reference, step, destructive=True), "written off")
    status = mending.select(selection, InputStatus.PROBLEMATIC, InputStatus.UNASSIGNED)
    if dry_run:
        return mending.preview()
    for page in mending.pages():
        with mending.batch() as batch:
            ids = [row.id for row in page]
            mending.note(batch, settling.write_off(batch, mending.member, status, ids))
    return mending.result()


class _Mending:
    """Goes through the selected inputs a batch at a time."""

    def __init__(self, work: Work, member: Member, done: str) -> None:
        self.member = member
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
        require(self.member.workgraph, "inputs")
        self._selection = selection.model_copy(update={"status": status})
        return status

    def preview(self) -> ChangedInputs:
        db = self._work.db
        with db.snapshot():
            runs = inputs.runs_selected(db, self.member.id, self._selection)
            reasons = list(inputs.reasons_selected(db, self.member.id, self._selection).items())
        count, causes = sum(last - first + 1 for first, last in runs), dict(reasons[:CAUSES_LISTED])
        if rest := reasons[CAUSES_LISTED:]:
            causes[f"one of {len(rest):,} other causes"] = sum(number for _, number in rest)
        message = f"{self._inputs(count)} of {self.member.reference} would be {self._done}."
        return ChangedInputs(message=message, count=count, confirmed=runs, causes=causes)

    def pages(self) -> Iterator[list[Record]]:
        work, confirmed = self._work, self._selection.confirmed
        runs = sorted(confirmed or ())

        def agreed(id_: int) -> bool:
            at = bisect(runs, id_, key=lambda run: run[0])
            return confirmed is None or (at > 0 and id_ <= runs[at - 1][1])

        for page in inputs.selected(
            work.db, self.member.id, self._selection, work.settings.batch_size
        ):
            if rows := [row for row in page if agreed(row.id)]:
                yield rows

    @contextmanager
    def batch(self) -> Iterator[Batch]:
        with commanding(self._work, self.member.workgraph.key) as (batch, _):
            self.member = batch.member(self.member.id)
            require(self.member.workgraph, "inputs")
            yield batch

    def note(self, batch: Batch, moved: int) -> None:
        self._count += moved
        batch.log(f"{self._inputs(moved)} {self._done}", self.member.id)

    def result(self) -> ChangedInputs:
        message = (
            f"{self._done.capitalize()}: {self._inputs(self._count)} of {self.member.reference}."
        )
        return ChangedInputs(message=message, count=self._count)

    def _inputs(self, count: int) -> str:
        return plural(count, f"{self._selection.status} input")
