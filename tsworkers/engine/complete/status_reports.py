"""Working out, from a job's status report, what became of each input of its parcel."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tsworkers.db.inputs import InputRow
from tsworkers.engine.changes.input_rows import child_rows
from tsworkers.model.identity import Json, storable
from tsworkers.model.jobs import InPortions, StatusReport
from tsworkers.model.statuses import Failure


class BadReport(Exception):
    """A job's status report is invalid, which fails the whole parcel."""


@dataclass
class Fates:
    processed: list[InputRow] = field(default_factory=list)
    failed: dict[int, tuple[Failure, str]] = field(default_factory=dict)
    split: list[int] = field(default_factory=list)
    children_done: list[Json] = field(default_factory=list)
    children_left: list[Json] = field(default_factory=list)
    # Events of the split inputs that none of their children has.
    shortfall: int = 0

    @property
    def mixed(self) -> bool:
        return bool(self.failed or self.split)

    @property
    def children(self) -> list[Json]:
        return self.children_done + self.children_left


def interpret(inputs: Sequence[InputRow], report: StatusReport | None) -> Fates:
    if report is None:
        return Fates(processed=list(inputs))
    ids = {input_.id for input_ in inputs}
    if report.root.keys() - ids:
        raise BadReport("the status report names an input that is not in the parcel")
    if ids - report.root.keys():
        raise BadReport("the status report omits an input of the parcel")
    fates = Fates()
    for input_ in inputs:
        entry = report.root[input_.id]
        if isinstance(entry, InPortions):
            _split(fates, input_, entry)
        elif entry.action == "SUCCESS":
            fates.processed.append(input_)
        elif entry.action == "FAILURE":
            fates.failed[input_.id] = (
                Failure.REPORTED,
                storable(entry.reason or "the job reported that this input failed"),
            )
        else:
            fates.failed[input_.id] = Failure.NOT_TRIED, "the job did not reach this input"
    if not (fates.processed or fates.children_done):
        raise BadReport("the status report credits nothing")
    return fates


def _split(fates: Fates, parent: InputRow, entry: InPortions) -> None:
    if not (entry.SUCCESS or entry.FAILURE):
        raise BadReport("the status report splits an input into nothing")
    try:
        children = child_rows(parent, entry.SUCCESS + entry.FAILURE)
    except ValueError as error:
        raise BadReport(f"the status report has a portion that cannot be stored: {error}") from None
    fates.split.append(parent.id)
    fates.shortfall += parent.events - sum(child["events"] for child in children)
    fates.children_done += children[: len(entry.SUCCESS)]
    fates.children_left += children[len(entry.SUCCESS) :]
