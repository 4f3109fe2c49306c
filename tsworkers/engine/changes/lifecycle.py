"""A workgraph's transitions and their effects on its transformations. All need the exclusive gate."""

from tsworkers.db import feeders, takeovers, wakeups, workgraphs
from tsworkers.engine.changes import feeder_control, succession
from tsworkers.engine.transitions import move_transformation, move_workgraph
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Transformation, Transformations
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import Closing, Pauser, Role, Stopper
from tsworkers.model.statuses import TransformationStatus as T
from tsworkers.model.statuses import WorkgraphStatus as W


def start(batch: Batch, transformations: Transformations) -> None:
    workgraph = transformations[0].workgraph
    scouts = workgraph.definition.scouts
    move_workgraph(batch, workgraph, W.SCOUTING if scouts else W.ACTIVE, "started")
    for transformation in transformations:
        held = transformation.definition.held
        if held is Pauser.DOCUMENT or (held and scouts):
            move_transformation(batch, transformation, T.PAUSED, "held back", paused_by=held)
        else:
            resume(batch, transformation, "started")
    batch.wake(Role.STEER, batch.key)


def pause(batch: Batch, transformation: Transformation, by: Pauser, why: str) -> None:
    move_transformation(batch, transformation, T.PAUSED, why, paused_by=by)
    batch.wake(Role.STEER, batch.key)


def resume(batch: Batch, transformation: Transformation, why: str) -> None:
    move_transformation(batch, transformation, T.ACTIVE, why)
    batch.wake_transformation(transformation)


def accept_scout(batch: Batch, transformations: Transformations, why: str) -> None:
    move_workgraph(batch, transformations[0].workgraph, W.APPROVING, why)
    batch.wake(Role.STEER, batch.key)


def extend_scout(batch: Batch, transformations: Transformations, sample: float) -> None:
    workgraph = transformations[0].workgraph
    if workgraph.status is not W.SCOUTING:
        move_workgraph(batch, workgraph, W.SCOUTING, "the scout was extended")
    for transformation in transformations:
        if argument := feeder_control.sample_of(transformation):
            feeder_control.set_args(batch, transformation, {argument[0]: sample})
    batch.wake(Role.STEER, batch.key)


def activate(batch: Batch, transformations: Transformations) -> None:
    """Make an approved workgraph Active, and start the transformations that waited for approval.

    The feeders continue beyond the sample. Nothing that the scout made is redone.
    """
    move_workgraph(batch, transformations[0].workgraph, W.ACTIVE, "approved")
    # This also fences any feed that is still running in scouting mode.
    feeders.revive(
        batch.db, (transformation.id for transformation in transformations), [Stopper.EXHAUSTION]
    )
    for transformation in transformations:
        if transformation.paused_by is Pauser.APPROVAL:
            resume(batch, transformation, "started on approval")
        batch.wake_transformation(transformation)


def drain(batch: Batch, transformations: Transformations) -> None:
    workgraphs.update(batch.db, batch.key, closing=Closing.DRAIN, guard_suspended=False)
    batch.log("draining")
    for transformation in transformations:
        if not (transformation.external and transformation.feeder.enabled):
            continue
        if feeder_control.watches(transformation):
            feeder_control.revive(batch, transformation)
        else:
            feeder_control.disable(batch, transformation, Stopper.OPERATOR)
    batch.wake(Role.STEER, batch.key)


def halt(batch: Batch, transformations: Transformations) -> None:
    workgraphs.update(batch.db, batch.key, closing=Closing.HALT, guard_suspended=False)
    batch.log("halting")
    _stop_transformations(batch, transformations)


def reopen(batch: Batch, transformations: Transformations) -> None:
    """Return a workgraph to Active, and resume its transformations.

    The guard that finalizes a drained workgraph is suspended, or it would fire again at once.
    """
    workgraphs.update(batch.db, batch.key, closing=None, guard_suspended=True)
    move_workgraph(batch, transformations[0].workgraph, W.ACTIVE, "reopened")
    for transformation in transformations:
        resume(batch, transformation, "reopened")


def cancel(batch: Batch, transformations: Transformations) -> None:
    enter_phase(batch, transformations, W.CANCELLING, "cancelled")
    _stop_transformations(batch, transformations)
    if transformations[0].workgraph.revision:
        succession.step_down(batch, transformations[0].workgraph)


def end_scout(batch: Batch, transformations: Transformations) -> None:
    accept_scout(batch, transformations, "the scout was ended")


def archive(batch: Batch, transformations: Transformations) -> None:
    enter_phase(batch, transformations, W.ARCHIVING, "archived")


def enter_phase(batch: Batch, transformations: Transformations, status: W, why: str) -> None:
    """Move to Finalizing, Archiving or Cancelling, and start each transformation's action list."""
    move_workgraph(batch, transformations[0].workgraph, status, why)
    for transformation in transformations:
        move_transformation(batch, transformation, PHASES[status].running, why)
        if transformation.taking_over:
            takeovers.drop(batch.db, transformation.id)
    if transformations[0].workgraph.planning:
        workgraphs.update(batch.db, batch.key, planning=False)
    batch.wake(Role.STEER, batch.key)


def leave_phase(batch: Batch, transformations: Transformations) -> None:
    """Move a workgraph on, once every transformation has finished its action list."""
    workgraph = transformations[0].workgraph
    if workgraph.status is W.FINALIZING:
        move_workgraph(batch, workgraph, W.COMPLETED, "every transformation is Finalized")
        for transformation in transformations:
            move_transformation(batch, transformation, T.COMPLETED, "the workgraph is Completed")
        if workgraph.revision:
            succession.hold_takers(batch, workgraph.line)
        batch.wake(Role.STEER, batch.key)
    else:
        end = W.ARCHIVED if workgraph.status is W.ARCHIVING else W.CANCELLED
        move_workgraph(batch, workgraph, end, f"every transformation is {end}")
        wakeups.delete(batch.db, batch.key)


def _stop_transformations(batch: Batch, transformations: Transformations) -> None:
    """Disable every feeder. The complete role then cancels parcels and writes off inputs."""
    for transformation in transformations:
        if transformation.feeder.enabled:
            feeders.switch(batch.db, transformation.id, Stopper.HALT)
        batch.wake_transformation(transformation)
