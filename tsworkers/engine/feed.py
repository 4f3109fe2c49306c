"""The feed role: the feeder proposes inputs, and they join the pool."""

from tsworkers.db import feeders, pins, streams, workgraphs
from tsworkers.engine import holds, in_place, known_files, transitions
from tsworkers.engine.activity import too_soon
from tsworkers.engine.feeding import Chunk, chunks
from tsworkers.engine.plugins import Call
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work
from tsworkers.model.definition import shared_stream
from tsworkers.model.entities import Member
from tsworkers.model.statuses import InputStatus, Role, Stopper
from tsworkers.model.wording import plural

# How often a drain looks again at the files that are still settling.
DRAINING_POLL_SECONDS = 2


def feed(work: Work, member_id: int) -> Again:
    member = workgraphs.member(work.db, member_id)
    if too_soon(member.workgraph) or not (member.runs and member.feeder.enabled):
        return None

    state, feeder = member.feeder.state, Call(work, member, "feeder", member.feeder)
    for chunk in chunks(work, member, feeder, state):
        news = chunk.rows or chunk.files or chunk.exhausted or chunk.state != state
        if news and not _commit(work, member, feeder, chunk):
            return AT_ONCE
        state = chunk.state
        if chunk.flush:
            work.runtime.waker.flush(member.id)
        if chunk.exhausted:
            held = workgraphs.member(work.db, member_id).holds.get(Role.FEED)
            return work.settings.feeder_poll_seconds if held else None
        if chunk.at_bookmark and state != member.feeder.state and work.out_of_time:
            return AT_ONCE
    if member.definition.counts and state != member.feeder.state:
        return AT_ONCE
    if member.workgraph.closing and member.external:
        return min(work.settings.feeder_poll_seconds, DRAINING_POLL_SECONDS)
    return work.settings.feeder_poll_seconds if member.external else None


def _commit(work: Work, member: Member, feeder: Call, chunk: Chunk) -> bool:
    """False if the member or its feeder was changed meanwhile, and nothing was fed."""
    in_place.register(work, chunk.files)
    lfns = {file.lfn for file in chunk.files}
    if member.definition.evaluates:
        lfns.update(row["lfn"] for row in chunk.rows if row["lfn"])
    new_pins, outdated = (
        in_place.missing_pins(work, member.workgraph, lfns) if lfns else ([], set())
    )
    with work.batch(member.workgraph.key, exclusive=chunk.exhausted or bool(outdated)) as batch:
        if not batch.member(member.id).runs or not feeders.advance_if_epoch(
            batch.db, member.id, member.feeder.epoch, chunk.state
        ):
            return False
        if lfns:
            pins.add(batch.db, batch.key, new_pins)
            pins.mark_fed(batch.db, batch.key, member.id, lfns)
        new = known_files.take_over_added(batch, member, chunk.rows)
        new |= transitions.add_inputs(batch, member, InputStatus.UNASSIGNED, chunk.rows)
        if new:
            work.tally["fed {} inputs"] += len(new)
            batch.wake(Role.PACK, member.id)
            _share(batch, member, chunk, new)
        if outdated:
            known_files.quarantine_remade(
                batch, member, [r for r in chunk.rows if r["lfn"] in outdated]
            )
        if chunk.exhausted:
            _end(batch, batch.member(member.id), feeder)
    return True


def _end(batch: Batch, member: Member, feeder: Call) -> None:
    """The feeder has no more. It is turned off, unless it has found less than it should have."""
    draining = member.external and member.workgraph.closing is not None
    lack = None if draining or not member.external else _lack(batch, member, feeder)
    holds.set_hold(batch, member, Role.FEED, lack)
    if lack:
        # The next probe starts over, since what comes back may lie behind the bookmark.
        workgraphs.update_member(batch.db, member.id, feeder_state={})
        return
    feeders.switch(batch.db, member.id, Stopper.OPERATOR if draining else Stopper.EXHAUSTION)
    batch.log("feeder drained" if draining else "feeder reported exhaustion, disabled", member.id)
    batch.wake(Role.PACK, member.id)
    batch.wake_followers(member)


def _lack(batch: Batch, member: Member, feeder: Call) -> str | None:
    # A scout feeds only its sample.
    sampled = member.workgraph.scouting and member.inputs.count()
    gone, example = (0, None) if sampled else pins.awaited(batch.db, member.id)
    if gone:
        return (
            f"its feeder no longer finds {plural(gone, 'file')} that it found at submission, such "
            f"as {example}. Put back what is missing, or drain the workgraph to go on without"
        )
    may_be_empty = getattr(feeder.args, "allow_empty", True) or member.definition.remainder_of
    if not (member.inputs.count() or may_be_empty or member.workgraph.scouting):
        return (
            f"its feeder, {member.feeder.name}, finds no input. Correct it with `feeder set`, or if "
            "none is expected, give it `allow_empty: true`"
        )
    return None


def _share(batch: Batch, member: Member, chunk: Chunk, new: set[str]) -> None:
    """Pass the very same inputs on to the members that follow this evaluation."""
    if member.definition.shares and member.definition.workgraph_input:
        entries = {row["hash"]: row for row in chunk.rows if row["hash"] in new}
        name = shared_stream(member.definition.workgraph_input)
        streams.share(batch.db, member.id, name, list(entries.values()))
        batch.wake(Role.FEED, *member.consumers)
        batch.wake(Role.PACK, *member.waiters)
