"""Who may steer a workgraph."""

from tsworkers.model.access import Caller, Rank
from tsworkers.model.entities import Workgraph


def require_control(caller: Caller, workgraph: Workgraph) -> None:
    """Refuse a caller who may not steer this workgraph. Operators may steer any, submitters their own."""
    rank = Rank.SUBMITTER if workgraph.owner == caller.name else Rank.OPERATOR
    caller.require(rank, f"Steering workgraph {workgraph.short_id} of {workgraph.owner}")
