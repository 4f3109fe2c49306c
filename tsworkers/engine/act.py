"""The act role: a member's finalizing, archiving or cleaning list."""

from collections.abc import Sequence

from tsworkers.db import workgraphs
from tsworkers.engine.actions import ListRun, run_list
from tsworkers.engine.housekeeping import Housekeeper
from tsworkers.engine.inspection import Inspector
from tsworkers.engine.transitions import move_member
from tsworkers.engine.work import Again, Batch, Work
from tsworkers.model.entities import Member
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import Role
from tsworkers.ports import Housekeeping, Inspection


def ready_to_act(members: Sequence[Member]) -> list[Member]:
    """Upstream first: those whose producers have all finished the same list."""
    phase = PHASES.get(members[0].workgraph.status)
    if phase is None:
        return []
    unfinished = {member.id for member in members if member.status is not phase.finished}
    return [m for m in members if m.status is phase.running and unfinished.isdisjoint(m.producers)]


def act(work: Work, member_id: int) -> Again:
    members = workgraphs.members(work.db, workgraphs.member(work.db, member_id).workgraph.key)
    member = next((ready for ready in ready_to_act(members) if ready.id == member_id), None)
    if member is None:
        return None
    phase = PHASES[member.workgraph.status]

    def still_running(batch: Batch) -> bool:
        # The time tells this stay in the state from a later one, after a reopen.
        now = batch.member(member_id)
        return (now.status, now.status_since) == (phase.running, member.status_since)

    def block(batch: Batch, why: str) -> None:
        move_member(batch, member, phase.blocked, why)

    def finish(batch: Batch) -> None:
        move_member(batch, member, phase.finished, f"its {phase.actions} actions have succeeded")
        batch.wake(Role.STEER, batch.key)

    services: dict[type, object] = {
        Inspection: Inspector(work, member),
        Housekeeping: Housekeeper(work, member),
    }
    return run_list(work, ListRun(member, phase.actions, services, still_running, block, finish))
