"""Holding a transformation for a fault of its own, rather than of its inputs.

A held transformation keeps checking the fault, and continues by itself once it is gone.
"""

from tsworkers.db import workgraphs
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import storable
from tsworkers.model.statuses import Role


def set_hold(batch: Batch, transformation: Transformation, role: Role, cause: str | None) -> None:
    """Put one role of a transformation on hold, or release it if `cause` is None."""
    if workgraphs.set_hold(batch.db, transformation.id, role, cause and storable(cause)):
        batch.log(f"held: {cause}" if cause else "no longer held", transformation.id)
        batch.wake(Role.STEER, batch.key)


def follow_probe(work: Work, transformation: Transformation, role: Role, cause: str | None) -> None:
    if transformation.holds.get(role) != cause:
        with work.batch(transformation.workgraph.key) as batch:
            set_hold(batch, transformation, role, cause)


def probe_now(batch: Batch, transformation: Transformation) -> None:
    for role in transformation.holds:
        batch.wake(role, transformation.id)
