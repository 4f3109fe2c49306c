"""The feed role: the feeder proposes inputs, and they join the pool."""

from tsworkers.db import catalogue, feeders, streams, workgraphs
from tsworkers.engine import transitions
from tsworkers.engine.activity import too_soon
from tsworkers.engine.feeding import Chunk, chunks
from tsworkers.engine.plugins import Call
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work
from tsworkers.model.definition import shared_stream
from tsworkers.model.entities import Member
from tsworkers.model.statuses import InputStatus, Role, Stopper


def feed(work: Work, member_id: int) -> Again:
    member = workgraphs.member(work.db, member_id)
    if too_soon(member.workgraph) or not (member.runs and member.feeder.enabled):
        return None

    state = member.feeder.state
    for chunk in chunks(work, member, Call(work, member, "feeder", member.feeder), state):
        news = chunk.rows or chunk.exhausted or chunk.state != state
        if news and not _commit(work, member, chunk):
            return AT_ONCE
        state = chunk.state
        if chunk.flush:
            work.runtime.waker.flush(member.id)
        if chunk.exhausted:
            return None
        if chunk.at_bookmark and state != member.feeder.state and work.out_of_time:
            return AT_ONCE
    if member.definition.counts and state != member.feeder.state:
        return AT_ONCE
    return work.settings.feeder_poll_seconds if member.external else None


def _commit(work: Work, member: Member, chunk: Chunk) -> bool:
    """False if the member or its feeder was changed meanwhile, and nothing was fed."""
    if chunk.files:
        catalogue.register_in_place(work.db, chunk.files)
    with work.batch(member.workgraph.key, exclusive=chunk.exhausted) as batch:
        if not batch.member(member.id).runs or not feeders.advance_if_epoch(
            batch.db, member.id, member.feeder.epoch, chunk.state
        ):
            return False
        new = transitions.add_inputs(batch, member, InputStatus.UNASSIGNED, chunk.rows)
        if new:
            work.tally["fed {} inputs"] += len(new)
            batch.wake(Role.PACK, member.id)
            _share(batch, member, chunk, new)
        if chunk.exhausted:
            feeders.switch(batch.db, member.id, Stopper.EXHAUSTION)
            batch.log("feeder reported exhaustion, disabled", member.id)
            batch.wake(Role.PACK, member.id)
            batch.wake_followers(member)
    return True


def _share(batch: Batch, member: Member, chunk: Chunk, new: set[str]) -> None:
    """Pass the very same inputs on to the members that follow this evaluation."""
    if member.definition.shares and member.definition.workgraph_input:
        entries = {row["hash"]: row for row in chunk.rows if row["hash"] in new}
        name = shared_stream(member.definition.workgraph_input)
        streams.share(batch.db, member.id, name, list(entries.values()))
        batch.wake(Role.FEED, *member.consumers)
        batch.wake(Role.PACK, *member.waiters)
