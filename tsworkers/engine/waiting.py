"""Letting go of the inputs that wait for another member, or for a partner."""

from collections.abc import Sequence

from tsworkers.db import waits, workgraphs
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Member
from tsworkers.model.statuses import Role


def announce_ended(batch: Batch, member: Member, input_ids: Sequence[int]) -> None:
    """Tell the members that wait for this one that these inputs are terminal."""
    if member.waiters and input_ids:
        waits.announce(batch.db, member.waiters, input_ids)
        batch.wake(Role.PACK, *member.waiters)


def release(work: Work, member: Member) -> None:
    """Return to the packer what may no longer have to wait."""
    if not (member.definition.after or member.definition.partners):
        return
    ends = {
        other.name: [other.feeder.epoch, other.drained and other.inputs.count()]
        for other in workgraphs.members(work.db, member.workgraph.key)
        if (member.id in other.waiters or other.id == member.id) and not other.feeder.enabled
    }
    with work.batch(member.workgraph.key) as batch:
        waits.release_announced(batch.db, member.id)
        if ends != member.wait_state.get("ends"):
            waits.release_all(batch.db, member.id)
            workgraphs.update_member(
                batch.db, member.id, wait_state=member.wait_state | {"ends": ends}
            )
