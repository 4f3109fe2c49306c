"""The steer role: run a workgraph's hooks, and move it through its state machine.

Each run folds the counters, and wakes the transformations that may run their action lists. A revision
that has just started is planned. Otherwise the Active hooks are called, and the rest depends on the
workgraph's status. In Scouting it calls the scouting
hook, and in Approving it runs the approving actions. An Active workgraph starts Finalizing once
every transformation is drained. Finalizing, Archiving and Cancelling end once every transformation
has finished its actions. A Completed workgraph is archived after a delay.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from tsworkers.db import counters, workgraphs
from tsworkers.engine.activity import SCOUTING_HOOK, ready_to_act
from tsworkers.engine.changes import lifecycle
from tsworkers.engine.plugins.action_lists import ListRun, run_list
from tsworkers.engine.steer import hooks, planning
from tsworkers.engine.transitions import move_workgraph
from tsworkers.engine.work import Again, Batch, Work, run_all_then_raise, soonest
from tsworkers.model.commands import WorkgraphCommand
from tsworkers.model.entities import Transformations
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, ActionList, Role
from tsworkers.model.statuses import WorkgraphStatus as W

# The last role to finish in a scout may do so without waking anyone.
SETTLING_POLL_SECONDS = 0.2


def steer(work: Work, key: int) -> Again:
    with work.batch(key) as batch:
        transformations = batch.transformations()
        counters.fold(batch.db, (transformation.id for transformation in transformations))
        batch.wake(
            Role.ACT, *(transformation.id for transformation in ready_to_act(transformations))
        )
    if planning.is_due(transformations[0].workgraph):
        return planning.plan(work, transformations)
    steps = _hooks(work, transformations)
    if step := _BY_STATUS.get(transformations[0].workgraph.status):
        steps.append(partial(step, work, transformations))
    return run_all_then_raise(*steps)


def _hooks(work: Work, transformations: Transformations) -> list[Callable[[], Again]]:
    workgraph = transformations[0].workgraph
    consult = partial(hooks.consult, work, transformations)
    steps: list[Callable[[], Again]] = [
        partial(consult, transformation, "Active", transformation.definition.active_hook)
        for transformation in transformations
        if transformation.runs and transformation.definition.active_hook
    ]
    if workgraph.status is W.ACTIVE and workgraph.works:
        steps += [
            partial(consult, workgraph, hook.name, hook)
            for hook in workgraph.definition.active_hooks
        ]
    return [*steps, lambda: work.settings.poll_seconds] if steps else []


def _scout(work: Work, transformations: Transformations) -> Again:
    workgraph = transformations[0].workgraph
    if not workgraph.works:
        return None
    hooks.consult(
        work, transformations, workgraph, SCOUTING_HOOK, workgraph.definition.scouting_hook
    )
    running = any(
        transformation.parcels.count(*PARCELS_IN_FLIGHT) for transformation in transformations
    )
    return soonest(work.settings.poll_seconds, None if running else SETTLING_POLL_SECONDS)


def _approve(work: Work, transformations: Transformations) -> Again:
    workgraph = transformations[0].workgraph

    def still_running(batch: Batch) -> bool:
        now = workgraphs.load(batch.db, batch.key)
        return (now.status, now.status_since) == (W.APPROVING, workgraph.status_since)

    def block(batch: Batch, why: str) -> None:
        move_workgraph(batch, workgraph, W.APPROVING_BLOCKED, why)

    def finish(batch: Batch) -> None:
        lifecycle.activate(batch, batch.transformations())

    return run_list(
        work, ListRun(workgraph, ActionList.APPROVING, {}, still_running, block, finish)
    )


def _when(
    work: Work,
    transformations: Transformations,
    guard: Callable[[Transformations], bool],
    move: Callable[[Batch, Transformations], None],
) -> None:
    """Call `move` if `guard` holds. The guard is checked first, and again under the exclusive gate."""
    if guard(transformations):
        with work.batch(transformations[0].workgraph.key, exclusive=True) as batch:
            if guard(current := batch.transformations()):
                move(batch, current)


def _drained(transformations: Transformations) -> bool:
    workgraph = transformations[0].workgraph
    return (
        workgraph.status is W.ACTIVE
        and not workgraph.guard_suspended
        and not any(transformation.held for transformation in transformations if workgraph.outdated)
        and all(transformation.drained for transformation in transformations)
    )


def _close(work: Work, transformations: Transformations) -> None:
    finalize = partial(
        lifecycle.enter_phase, status=W.FINALIZING, why="every transformation is drained"
    )
    _when(work, transformations, _drained, finalize)


def _all_finished(transformations: Transformations) -> bool:
    phase = PHASES.get(transformations[0].workgraph.status)
    return phase is not None and all(
        transformation.status is phase.finished for transformation in transformations
    )


def _roll_up(work: Work, transformations: Transformations) -> None:
    _when(work, transformations, _all_finished, lifecycle.leave_phase)


def _archive_later(work: Work, transformations: Transformations) -> Again:
    due = transformations[0].workgraph.status_since + timedelta(
        days=work.settings.archive_after_days
    )
    if (wait := (due - work.db.now()).total_seconds()) > 0:
        # Looked at daily, so that a changed setting applies to it too.
        return min(wait, timedelta(days=1).total_seconds())
    archive = partial(lifecycle.enter_phase, status=W.ARCHIVING, why="the archiving delay is over")
    _when(
        work, transformations, lambda now: WorkgraphCommand.ARCHIVE.legal(now[0].workgraph), archive
    )
    # If it waits for its revision, nothing tells it when that has ended.
    return work.settings.feeder_poll_seconds


_BY_STATUS: dict[W, Callable[[Work, Transformations], Again]] = {
    W.SCOUTING: _scout,
    W.APPROVING: _approve,
    W.ACTIVE: _close,
    W.COMPLETED: _archive_later,
    **dict.fromkeys(PHASES, _roll_up),
}
