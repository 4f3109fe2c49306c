"""Whether a workgraph's transformations can make progress without an operator."""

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
    """Whether a transformation will get more work as time passes, even with no wake-up pending."""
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
    """Whether feeding must wait for the scouting hook's first run, which may set the sample size."""
    return (
        workgraph.status is WorkgraphStatus.SCOUTING and SCOUTING_HOOK not in workgraph.hook_state
    )


def ready_to_act(transformations: Sequence[Transformation]) -> list[Transformation]:
    """Return the transformations that may run their action list: their producers have finished it."""
    phase = PHASES.get(transformations[0].workgraph.status)
    if phase is None:
        return []
    unfinished = {
        transformation.id
        for transformation in transformations
        if transformation.status is not phase.finished
    }
    return [
        transformation
        for transformation in transformations
        if transformation.status is phase.running
        and unfinished.isdisjoint(transformation.producers)
    ]
