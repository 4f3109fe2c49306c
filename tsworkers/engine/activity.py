"""Whether a workgraph's transformations will move with nobody's help."""

from collections.abc import Sequence

from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import (
    PARCELS_IN_FLIGHT,
    InputStatus,
    ParcelStatus,
    Role,
    WorkgraphStatus,
)

SCOUTING_HOOK = "ScoutingToApproving"


def moves_by_itself(transformation: Transformation, timed_delays: int) -> bool:
    """Whether time alone will bring a transformation more work, even with no wake-up owed."""
    if transformation.parcels.count(*PARCELS_IN_FLIGHT):
        return True
    if not transformation.runs or Role.DISPATCH in transformation.holds:
        return False
    # A feeder that counts has nothing more to say until its own inputs move.
    feeds = (
        transformation.external
        and transformation.feeder.enabled
        and Role.FEED not in transformation.holds
    )
    may_feed = not transformation.definition.counts or transformation.inputs.count(
        InputStatus.UNASSIGNED
    )
    return bool(
        timed_delays
        or transformation.parcels.count(ParcelStatus.UNASSIGNED)
        or (feeds and may_feed)
    )


def awaits_scouting_hook(workgraph: Workgraph) -> bool:
    """Nothing is fed until the scouting hook has had the first word on the size of the sample."""
    return (
        workgraph.status is WorkgraphStatus.SCOUTING and SCOUTING_HOOK not in workgraph.hook_state
    )


def ready_to_act(transformations: Sequence[Transformation]) -> list[Transformation]:
    """Upstream first: those whose producers have all finished the same list."""
    phase = PHASES.get(transformations[0].workgraph.status)
    if phase is None:
        return []
    unfinished = {
        transformation.id
        for transformation in transformations
        if transformation.status is not phase.finished
    }
    return [
        m
        for m in transformations
        if m.status is phase.running and unfinished.isdisjoint(m.producers)
    ]
