"""The steer role: a workgraph's hooks, its approval, and the guards that move it forward."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from tsworkers.db import counters, workgraphs
from tsworkers.engine import hooks, lifecycle
from tsworkers.engine.act import ready_to_act
from tsworkers.engine.actions import ListRun, run_list
from tsworkers.engine.activity import SCOUTING_HOOK
from tsworkers.engine.transitions import move_workgraph
from tsworkers.engine.work import Again, Batch, Work, despite_errors, soonest
from tsworkers.model.entities import Members
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, ActionList, Role
from tsworkers.model.statuses import WorkgraphStatus as W

# The last role to finish in a scout may do so without waking anyone.
SETTLING_POLL_SECONDS = 0.2


def steer(work: Work, key: int) -> Again:
    with work.batch(key) as batch:
        members = batch.members()
        counters.fold(batch.db, (member.id for member in members))
        batch.wake(Role.ACT, *(member.id for member in ready_to_act(members)))
    steps = _hooks(work, members)
    if step := _BY_STATUS.get(members[0].workgraph.status):
        steps.append(partial(step, work, members))
    return despite_errors(*steps)


def _hooks(work: Work, members: Members) -> list[Callable[[], Again]]:
    workgraph = members[0].workgraph
    consult = partial(hooks.consult, work, members)
    steps: list[Callable[[], Again]] = [
        partial(consult, member, "Active", member.definition.active_hook)
        for member in members
        if member.runs and member.definition.active_hook
    ]
    if workgraph.status is W.ACTIVE and not workgraph.stopping:
        steps += [
            partial(consult, workgraph, hook.name, hook)
            for hook in workgraph.definition.active_hooks
        ]
    return [*steps, lambda: work.settings.poll_seconds] if steps else []


def _scout(work: Work, members: Members) -> Again:
    workgraph = members[0].workgraph
    hooks.consult(work, members, workgraph, SCOUTING_HOOK, workgraph.definition.scouting_hook)
    running = any(member.parcels.count(*PARCELS_IN_FLIGHT) for member in members)
    return soonest(work.settings.poll_seconds, None if running else SETTLING_POLL_SECONDS)


def _approve(work: Work, members: Members) -> Again:
    workgraph = members[0].workgraph

    def still_running(batch: Batch) -> bool:
        now = workgraphs.load(batch.db, batch.key)
        return (now.status, now.status_since) == (W.APPROVING, workgraph.status_since)

    def block(batch: Batch, why: str) -> None:
        move_workgraph(batch, workgraph, W.APPROVING_BLOCKED, why)

    def finish(batch: Batch) -> None:
        lifecycle.approve(batch, batch.members())

    return run_list(
        work, ListRun(workgraph, ActionList.APPROVING, {}, still_running, block, finish)
    )


def _when(
    work: Work,
    members: Members,
    guard: Callable[[Members], bool],
    move: Callable[[Batch, Members], None],
) -> None:
    """Take the exclusive gate only if the guard seems met, and decide under it."""
    if guard(members):
        with work.batch(members[0].workgraph.key, exclusive=True) as batch:
            if guard(current := batch.members()):
                move(batch, current)


def _drained(members: Members) -> bool:
    workgraph = members[0].workgraph
    return (
        workgraph.status is W.ACTIVE
        and not workgraph.guard_suspended
        and all(member.drained for member in members)
    )


def _close(work: Work, members: Members) -> None:
    finalize = partial(lifecycle.enter_phase, status=W.FINALIZING, why="every member is drained")
    _when(work, members, _drained, finalize)


def _all_finished(members: Members) -> bool:
    phase = PHASES.get(members[0].workgraph.status)
    return phase is not None and all(member.status is phase.finished for member in members)


def _roll_up(work: Work, members: Members) -> None:
    _when(work, members, _all_finished, lifecycle.leave_phase)


def _archive_later(work: Work, members: Members) -> Again:
    due = members[0].workgraph.status_since + timedelta(days=work.settings.archive_after_days)
    if (wait := (due - work.db.now()).total_seconds()) > 0:
        # Looked at daily, so that a changed setting applies to it too.
        return min(wait, timedelta(days=1).total_seconds())
    archive = partial(lifecycle.enter_phase, status=W.ARCHIVING, why="the archiving delay is over")
    _when(work, members, lambda now: now[0].workgraph.status is W.COMPLETED, archive)
    return None


_BY_STATUS: dict[W, Callable[[Work, Members], Again]] = {
    W.SCOUTING: _scout,
    W.APPROVING: _approve,
    W.ACTIVE: _close,
    W.COMPLETED: _archive_later,
    **dict.fromkeys(PHASES, _roll_up),
}
