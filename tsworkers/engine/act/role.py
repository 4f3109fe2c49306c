"""The act role: run a transformation's finalizing, archiving or cleaning actions.

A transformation starts its list once its producers have finished theirs. The actions run in order,
and each result is recorded. A failed action blocks the transformation until an operator forces it
or runs it again. When all have succeeded, the transformation moves to the phase's final status and
the steer role is woken.
"""

from tsworkers.db import workgraphs
from tsworkers.engine.act.housekeeping import Housekeeper
from tsworkers.engine.act.inspection import Inspector
from tsworkers.engine.activity import ready_to_act
from tsworkers.engine.plugins.action_lists import ListRun, run_list
from tsworkers.engine.transitions import move_transformation
from tsworkers.engine.work import Again, Batch, Work
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import Role
from tsworkers.ports import Housekeeping, Inspection


def act(work: Work, transformation_id: int) -> Again:
    transformations = workgraphs.transformations(
        work.db, workgraphs.transformation(work.db, transformation_id).workgraph.key
    )
    transformation = next(
        (ready for ready in ready_to_act(transformations) if ready.id == transformation_id), None
    )
    if transformation is None:
        return None
    phase = PHASES[transformation.workgraph.status]

    def still_running(batch: Batch) -> bool:
        # The time tells this stay in the state from a later one, after a reopen.
        now = batch.transformation(transformation_id)
        return (now.status, now.status_since) == (phase.running, transformation.status_since)

    def block(batch: Batch, why: str) -> None:
        move_transformation(batch, transformation, phase.blocked, why)

    def finish(batch: Batch) -> None:
        move_transformation(
            batch, transformation, phase.finished, f"its {phase.actions} actions have succeeded"
        )
        batch.wake(Role.STEER, batch.key)

    services: dict[type, object] = {
        Inspection: Inspector(work, transformation),
        Housekeeping: Housekeeper(work, transformation),
    }
    return run_list(
        work, ListRun(transformation, phase.actions, services, still_running, block, finish)
    )
