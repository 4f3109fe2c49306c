"""Calling the failure hook, which decides whether to retry, split or quarantine Failed inputs."""

from dataclasses import dataclass, field
from datetime import timedelta

from tsworkers.db import inputs, workgraphs
from tsworkers.db.inputs import InputRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import endings, feeder_control
from tsworkers.engine.changes.input_rows import child_rows
from tsworkers.engine.complete.successes import add_children
from tsworkers.engine.plugins.call import BadProposal, Call, stored_seconds
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Portion
from tsworkers.model.proposals import FailedInput, Quarantine, Retry, Split
from tsworkers.model.statuses import InputStatus, Role
from tsworkers.model.wording import plural


@dataclass
class _Decisions:
    retries: list[Retry] = field(default_factory=list)
    quarantined: list[Json] = field(default_factory=list)
    children: dict[int, list[Json]] = field(default_factory=dict)


def handle_failures(work: Work, transformation_id: int) -> Again:
    transformation = workgraphs.transformation(work.db, transformation_id)
    if transformation.workgraph.stopping or not transformation.inputs.count(InputStatus.FAILED):
        return None
    failed = {
        row.id: row for row in inputs.failed(work.db, transformation_id, work.settings.batch_size)
    }
    if transformation.workgraph.definition.user_job:
        with work.batch(transformation.workgraph.key) as batch:
            endings.write_off(batch, transformation, InputStatus.FAILED, list(failed))
        return None
    hook = Call(work, transformation, "hook", transformation.definition.failure_hook)
    with hook.guarded():
        decisions = _decide(hook, failed, divisible=transformation.definition.divisible)
    _quarantine_repeats(work, transformation, decisions)
    with work.batch(transformation.workgraph.key) as batch:
        transformation = batch.transformation(transformation_id)
        if not transformation.workgraph.stopping:
            _apply(batch, transformation, decisions)
    work.tally["handled {} failed inputs"] += len(failed)
    return AT_ONCE if len(failed) < transformation.inputs.count(InputStatus.FAILED) else None


def _decide(hook: Call, failed: dict[int, InputRow], *, divisible: bool) -> _Decisions:
    decisions, undecided = _Decisions(), set(failed)
    for decision in hook.proposals(
        failed_inputs=[_described(row, divisible) for row in failed.values()]
    ):
        if not isinstance(decision, Retry | Split | Quarantine):
            raise BadProposal(
                f"yielded {decision!r:.80}, which is not a Retry, Split or Quarantine"
            )
        for id_ in [decision.input_id] if isinstance(decision, Split) else decision.input_ids:
            if id_ not in undecided:
                raise BadProposal(
                    f"decided on input {id_!r}, which it was not given or had decided"
                )
            undecided.remove(id_)
        if isinstance(decision, Retry):
            stored_seconds(decision.delay)
            decisions.retries.append(decision)
        elif isinstance(decision, Quarantine):
            decisions.quarantined += (
                {"id": id_, "reason": failed[id_].reason} for id_ in decision.input_ids
            )
        elif decision.masks:
            portions = [Portion(data=mask) for mask in decision.masks]
            decisions.children[decision.input_id] = child_rows(failed[decision.input_id], portions)
        else:
            raise BadProposal(f"split input {decision.input_id} into nothing")
    if undecided:
        raise BadProposal(f"left {len(undecided)} inputs undecided, such as {min(undecided)}")
    return decisions


def _described(row: InputRow, divisible: bool) -> FailedInput:
    assert row.parcel_id and row.failure and row.reason is not None  # noqa: PT018  # it is Failed
    return FailedInput(
        id=row.id,
        lfn=row.lfn,
        lfn_size=row.lfn_size,
        descriptor=dict(row.descriptor),
        mask=row.mask or (),
        parcel_id=row.parcel_id,
        failure=row.failure,
        reason=row.reason,
        error_count=row.error_count,
        lost_count=row.lost_count,
        divisible=divisible,
    )


def _quarantine_repeats(work: Work, transformation: Transformation, decisions: _Decisions) -> None:
    if not decisions.children:
        return
    hashes = [child["hash"] for children in decisions.children.values() for child in children]
    taken = inputs.existing_hashes(work.db, transformation.id, hashes)
    for parent, children in list(decisions.children.items()):
        own = {child["hash"] for child in children}
        if own & taken or len(own) < len(children):
            del decisions.children[parent]
            reason = "the failure hook's split repeats an existing input"
            decisions.quarantined.append({"id": parent, "reason": reason})
        else:
            taken |= own


def _apply(batch: Batch, transformation: Transformation, decisions: _Decisions) -> None:
    now = batch.db.now()
    retried = [
        {
            "id": id_,
            "delayed_until": now + timedelta(seconds=retry.delay) if retry.delay else None,
            "retry_group": retry.input_ids[0] if retry.together else None,
        }
        for retry in decisions.retries
        for id_ in retry.input_ids
    ]
    if transitions.move_inputs_if(batch, InputStatus.FAILED, InputStatus.UNASSIGNED, retried):
        batch.wake(Role.PACK, transformation.id)
    if held := transitions.move_inputs_if(
        batch, InputStatus.FAILED, InputStatus.PROBLEMATIC, decisions.quarantined
    ):
        batch.log(
            f"quarantined {plural(len(held), 'input')}: {decisions.quarantined[0]['reason']}",
            transformation.id,
        )
        batch.wake_followers(transformation)
    parents = transitions.by_id(decisions.children)
    if split := transitions.move_inputs_if(batch, InputStatus.FAILED, InputStatus.SPLIT, parents):
        children = [child for parent in sorted(split) for child in decisions.children[parent]]
        add_children(batch, transformation, InputStatus.UNASSIGNED, children)
        feeder_control.make_up_shortfall(batch, transformation)
