"""Adding, resetting and writing off inputs."""

from collections.abc import Callable

from tsworkers.db import catalogue, inputs
from tsworkers.engine import feeder_control, settling, transitions
from tsworkers.engine.rows import input_row
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Member
from tsworkers.model.errors import BadRequest, NotFound, Refused
from tsworkers.model.reports import Changed
from tsworkers.model.requests import NewInputs, Selection
from tsworkers.model.statuses import InputStatus, Role
from tsworkers.model.wording import plural
from tsworkers.operations.legality import require
from tsworkers.operations.references import commanding, find_member

Move = Callable[[Batch, Member, InputStatus, list[int]], int]


def add(work: Work, reference: str, step: str, request: NewInputs) -> Changed:
    member = find_member(work.db, reference, step)
    files = catalogue.by_lfn(work.db, (new.lfn for new in request.inputs))
    rows: list[dict[str, object]] = []
    for new in request.inputs:
        if new.lfn is not None and not (new.lfn in files and files[new.lfn].replicas):
            raise NotFound(f"The catalogue has no replica of '{new.lfn}'. Nothing was added.")
        try:
            # An empty mask tells the audit that no feeder is to account for it.
            rows.append(
                input_row(new.lfn, files[new.lfn].size if new.lfn else 0, new.descriptor)
                | {"mask": []}
            )
        except ValueError as error:
            raise BadRequest(f"Nothing was added: {error}.") from None
    with commanding(work, member.workgraph.key) as (batch, _):
        member = batch.member(member.id)
        require(member.workgraph, "inputs")
        added = len(transitions.add_inputs(batch, member, InputStatus.UNASSIGNED, rows))
        if added:
            batch.log(f"added {plural(added, 'input')}", member.id)
            feeder_control.expect_work(batch, member)
            batch.wake(Role.PACK, member.id)
    return Changed(
        message=f"Added {plural(added, 'input')}, besides {len(rows) - added} already there.",
        count=added,
    )


def reset(work: Work, reference: str, step: str, selection: Selection) -> Changed:
    def move(batch: Batch, member: Member, old: InputStatus, ids: list[int]) -> int:
        batch.wake(Role.PACK, member.id)
        rows = transitions.by_id(ids, error_count=0, lost_count=0, reason=None)
        return len(transitions.move_inputs_if(batch, old, InputStatus.UNASSIGNED, rows))

    member = find_member(work.db, reference, step)
    return _apply(work, member, selection, "reset", [InputStatus.PROBLEMATIC], move)


def write_off(
    work: Work, reference: str, step: str, selection: Selection, *, dry_run: bool = False
) -> Changed:
    member = find_member(work.db, reference, step, destructive=True)
    statuses = [InputStatus.PROBLEMATIC, InputStatus.UNASSIGNED]
    return _apply(
        work, member, selection, "written off", statuses, None if dry_run else settling.write_off
    )


def _apply(
    work: Work,
    member: Member,
    selection: Selection,
    done: str,
    legal: list[InputStatus],
    move: Move | None,
) -> Changed:
    """Move the selected inputs a batch at a time; with no `move`, only count them."""
    status = selection.status or legal[0]
    if status not in legal:
        raise Refused(
            f"{status} inputs cannot be {done}. Possible: those that are {' or '.join(legal)}."
        )
    selection = selection.model_copy(update={"status": status})
    require(member.workgraph, "inputs")
    if move is None:
        count = inputs.count_selected(work.db, member.id, selection)
        return Changed(
            message=f"{plural(count, f'{status} input')} of {member.reference} would be {done}.",
            count=count,
        )
    count = 0
    for page in inputs.selected(work.db, member.id, selection, work.settings.batch_size):
        with commanding(work, member.workgraph.key) as (batch, _):
            member = batch.member(member.id)
            require(member.workgraph, "inputs")
            moved = move(batch, member, status, [row.id for row in page])
            batch.log(f"{plural(moved, f'{status} input')} {done}", member.id)
        count += moved
    return Changed(
        message=f"{done.capitalize()}: {plural(count, f'{status} input')} of {member.reference}.",
        count=count,
    )
