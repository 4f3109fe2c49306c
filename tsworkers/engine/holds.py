"""Holding a transformation whose fault is its own and not its inputs'. It probes, and goes on unaided."""

from tsworkers.db import workgraphs
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Member
from tsworkers.model.identity import storable
from tsworkers.model.statuses import Role


def set_hold(batch: Batch, member: Member, role: Role, cause: str | None) -> None:
    """With no cause, it is released."""
    if workgraphs.set_hold(batch.db, member.id, role, cause and storable(cause)):
        batch.log(f"held: {cause}" if cause else "no longer held", member.id)
        batch.wake(Role.STEER, batch.key)


def follow_probe(work: Work, member: Member, role: Role, cause: str | None) -> None:
    if member.holds.get(role) != cause:
        with work.batch(member.workgraph.key) as batch:
            set_hold(batch, member, role, cause)


def probe_now(batch: Batch, member: Member) -> None:
    for role in member.holds:
        batch.wake(role, member.id)
