"""A workgraph's transitions, each with its fan-out to the members. All need the exclusive gate."""

from tsworkers.db import feeders, wakeups, workgraphs
from tsworkers.engine import feeder_control
from tsworkers.engine.transitions import move_member, move_workgraph
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Member, Members
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import Closing, Pauser, Role, Stopper
from tsworkers.model.statuses import TransformationStatus as T
from tsworkers.model.statuses import WorkgraphStatus as W


def start(batch: Batch, members: Members) -> None:
    workgraph = members[0].workgraph
    scouts = workgraph.definition.scouts
    move_workgraph(batch, workgraph, W.SCOUTING if scouts else W.ACTIVE, "started")
    for member in members:
        held = member.definition.held
        if held is Pauser.DOCUMENT or (held and scouts):
            move_member(batch, member, T.PAUSED, "held back", paused_by=held)
        else:
            resume(batch, member, "started")
    batch.wake(Role.STEER, batch.key)


def pause(batch: Batch, member: Member, by: Pauser, why: str) -> None:
    move_member(batch, member, T.PAUSED, why, paused_by=by)
    batch.wake(Role.STEER, batch.key)


def resume(batch: Batch, member: Member, why: str) -> None:
    move_member(batch, member, T.ACTIVE, why)
    batch.wake_member(member)


def accept_scout(batch: Batch, members: Members, why: str) -> None:
    move_workgraph(batch, members[0].workgraph, W.APPROVING, why)
    batch.wake(Role.STEER, batch.key)


def extend_scout(batch: Batch, members: Members, sample: float) -> None:
    workgraph = members[0].workgraph
    if workgraph.status is not W.SCOUTING:
        move_workgraph(batch, workgraph, W.SCOUTING, "the scout was extended")
    for member in members:
        if argument := feeder_control.sample_of(member):
            feeder_control.set_args(batch, member, {argument[0]: sample})
    batch.wake(Role.STEER, batch.key)


def approve(batch: Batch, members: Members) -> None:
    """Lift the feeders' limits and start what was held. Nothing that the scout made is redone."""
    move_workgraph(batch, members[0].workgraph, W.ACTIVE, "approved")
    # This also fences any feed that is still running in scouting mode.
    feeders.revive(batch.db, (member.id for member in members), [Stopper.EXHAUSTION])
    for member in members:
        if member.paused_by is Pauser.APPROVAL:
            resume(batch, member, "started on approval")
        batch.wake_member(member)


def drain(batch: Batch, members: Members) -> None:
    workgraphs.update(batch.db, batch.key, closing=Closing.DRAIN, guard_suspended=False)
    batch.log("draining")
    for member in members:
        if not (member.external and member.feeder.enabled):
            continue
        if feeder_control.watches(member):
            feeder_control.revive(batch, member)
        else:
            feeder_control.disable(batch, member, Stopper.OPERATOR)
    batch.wake(Role.STEER, batch.key)


def halt(batch: Batch, members: Members) -> None:
    workgraphs.update(batch.db, batch.key, closing=Closing.HALT, guard_suspended=False)
    batch.log("halting")
    _stop_members(batch, members)


def reopen(batch: Batch, members: Members) -> None:
    """Without the suspension, the guard would at once send a drained workgraph back."""
    workgraphs.update(batch.db, batch.key, closing=None, guard_suspended=True)
    move_workgraph(batch, members[0].workgraph, W.ACTIVE, "reopened")
    for member in members:
        resume(batch, member, "reopened")


def cancel(batch: Batch, members: Members) -> None:
    enter_phase(batch, members, W.CANCELLING, "cancelled")
    _stop_members(batch, members)


def enter_phase(batch: Batch, members: Members, status: W, why: str) -> None:
    """Finalizing, Archiving or Cancelling: every member starts on that state's action list."""
    move_workgraph(batch, members[0].workgraph, status, why)
    for member in members:
        move_member(batch, member, PHASES[status].running, why)
    batch.wake(Role.STEER, batch.key)


def leave_phase(batch: Batch, members: Members) -> None:
    """The last member has finished its action list."""
    workgraph = members[0].workgraph
    if workgraph.status is W.FINALIZING:
        move_workgraph(batch, workgraph, W.COMPLETED, "every member is Finalized")
        for member in members:
            move_member(batch, member, T.COMPLETED, "the workgraph is Completed")
        batch.wake(Role.STEER, batch.key)
    else:
        end = W.ARCHIVED if workgraph.status is W.ARCHIVING else W.CANCELLED
        move_workgraph(batch, workgraph, end, f"every member is {end}")
        wakeups.delete(batch.db, batch.key)


def _stop_members(batch: Batch, members: Members) -> None:
    """`complete` then cancels the parcels and writes off the inputs, in batches."""
    for member in members:
        if member.feeder.enabled:
            feeders.switch(batch.db, member.id, Stopper.HALT)
        batch.wake_member(member)
