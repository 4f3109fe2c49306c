"""Whether a workgraph's members will move with nobody's help."""

from tsworkers.model.entities import Member, Workgraph
from tsworkers.model.statuses import (
    PARCELS_IN_FLIGHT,
    InputStatus,
    ParcelStatus,
    Role,
    WorkgraphStatus,
)

SCOUTING_HOOK = "ScoutingToApproving"


def moves_by_itself(member: Member, timed_delays: int) -> bool:
    """Whether time alone will bring a member more work, even with no wake-up owed."""
    if member.parcels.count(*PARCELS_IN_FLIGHT):
        return True
    if not member.runs or Role.DISPATCH in member.holds:
        return False
    # A feeder that counts has nothing more to say until its own inputs move.
    feeds = member.external and member.feeder.enabled and Role.FEED not in member.holds
    may_feed = not member.definition.counts or member.inputs.count(InputStatus.UNASSIGNED)
    return bool(
        timed_delays or member.parcels.count(ParcelStatus.UNASSIGNED) or (feeds and may_feed)
    )


def too_soon(workgraph: Workgraph) -> bool:
    """Nothing is fed until the scouting hook has had the first word on the size of the sample."""
    return (
        workgraph.status is WorkgraphStatus.SCOUTING and SCOUTING_HOOK not in workgraph.hook_state
    )
