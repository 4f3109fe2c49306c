"""The feed role: run a transformation's feeder, and add the inputs that it proposes to the pool.

The feeder runs from its bookmark, and its proposals are read in chunks. For each chunk, the files
are registered, and then the new inputs, their pinned versions and the bookmark are committed in one
transaction, so that no input is fed twice. New inputs wake the pack role. A feeder that reports
exhaustion is disabled, or held if it found fewer inputs than expected.

If the transformation works on ranges, each file is cut here, and all its ranges are added at once.
"""

from collections.abc import Sequence

from tsworkers.db import feeders, inputs, pins, streams, takeovers, workgraphs
from tsworkers.engine import transitions
from tsworkers.engine.activity import awaits_scouting_hook
from tsworkers.engine.changes.input_rows import cut, input_row
from tsworkers.engine.feed import known_files
from tsworkers.engine.feed.exhaustion import end_or_hold
from tsworkers.engine.files import in_place
from tsworkers.engine.plugins.call import Call
from tsworkers.engine.plugins.feeder_chunks import Chunk, chunks
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work
from tsworkers.model import places
from tsworkers.model.definition import shared_stream
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.statuses import InputStatus, Role

# How often a drain looks again at the files that are still settling.
DRAINING_POLL_SECONDS = 2


def feed(work: Work, transformation_id: int) -> Again:
    transformation = workgraphs.transformation(work.db, transformation_id)
    if awaits_scouting_hook(transformation.workgraph) or not (
        transformation.runs and transformation.feeder.enabled
    ):
        return None

    state, feeder = (
        transformation.feeder.state,
        Call(work, transformation, "feeder", transformation.feeder),
    )
    if not _feed_carried(work, transformation, feeder):
        return AT_ONCE
    for chunk in chunks(work, transformation, feeder, state):
        has_changes = chunk.rows or chunk.files or chunk.exhausted or chunk.state != state
        if has_changes and not _commit(work, transformation, feeder, chunk):
            return AT_ONCE
        state = chunk.state
        if chunk.flush:
            work.runtime.waker.flush(transformation.id)
        if chunk.exhausted:
            held = workgraphs.transformation(work.db, transformation_id).holds.get(Role.FEED)
            return work.settings.feeder_poll_seconds if held else None
        if chunk.at_bookmark and state != transformation.feeder.state and work.out_of_time:
            return AT_ONCE
    if transformation.definition.counts and state != transformation.feeder.state:
        return AT_ONCE
    if transformation.workgraph.closing and transformation.external:
        return min(work.settings.feeder_poll_seconds, DRAINING_POLL_SECONDS)
    return work.settings.feeder_poll_seconds if transformation.external else None


def _feed_carried(work: Work, transformation: Transformation, feeder: Call) -> bool:
    """Feed the inputs whose files an earlier workgraph of the line removed. Returns whether all are fed."""
    workgraph = transformation.workgraph
    if not workgraph.revision or workgraph.scouting or not transformation.definition.evaluates:
        return True
    while page := takeovers.carried(work.db, transformation.id, work.settings.batch_size):
        rows = [input_row(i.lfn, i.lfn_size, i.descriptor, i.place) for i in page.values()]
        if not _commit(work, transformation, feeder, Chunk(transformation.feeder.state, rows)):
            return False
        takeovers.forget_carried(work.db, transformation.id, max(page))
        if work.out_of_time:
            return False
    return True


def _commit(work: Work, transformation: Transformation, feeder: Call, chunk: Chunk) -> bool:
    """Commit a chunk's inputs together with the feeder's bookmark.

    Returns False, and feeds nothing, if the transformation or its feeder was changed meanwhile.
    """
    in_place.register(work, chunk.files)
    rows = _input_rows(work, transformation, chunk)
    lfns = {file.lfn for file in chunk.files}
    if transformation.definition.evaluates:
        lfns.update(row["lfn"] for row in chunk.rows if row["lfn"])
    new_pins, outdated = (
        in_place.missing_pins(work, transformation.workgraph, lfns) if lfns else ([], set())
    )
    with work.batch(
        transformation.workgraph.key, exclusive=chunk.exhausted or bool(outdated)
    ) as batch:
        if not batch.transformation(transformation.id).runs or not feeders.advance_if_epoch(
            batch.db, transformation.id, transformation.feeder.epoch, chunk.state
        ):
            return False
        if lfns:
            pins.add(batch.db, batch.key, new_pins)
            pins.mark_fed(batch.db, batch.key, transformation.id, lfns)
        new = known_files.take_over_added(batch, transformation, rows)
        new |= transitions.add_inputs(batch, transformation, InputStatus.UNASSIGNED, rows)
        if new:
            work.tally["fed {} inputs"] += len(new)
            batch.wake(Role.PACK, transformation.id)
            _share(batch, transformation, chunk, new)
        if outdated:
            known_files.quarantine_remade(
                batch, transformation, [r for r in chunk.rows if r["lfn"] in outdated]
            )
        if chunk.exhausted:
            end_or_hold(batch, batch.transformation(transformation.id), feeder)
    return True


def _input_rows(work: Work, transformation: Transformation, chunk: Chunk) -> Sequence[Json]:
    if ranges := transformation.definition.ranges:
        # An input's place is by default its id, but a file's ranges must have one root.
        unplaced = [row for row in chunk.rows if row["place"] is None]
        for row, number in zip(unplaced, inputs.new_ids(work.db, len(unplaced)), strict=True):
            row["place"] = places.of_number(number)
    return cut(ranges, chunk.rows)


def _share(batch: Batch, transformation: Transformation, chunk: Chunk, new: set[str]) -> None:
    """Pass the new inputs on to the other transformations that read the same workgraph input."""
    if transformation.definition.shares and transformation.definition.workgraph_input:
        name = shared_stream(transformation.definition.workgraph_input)
        # The others get each file whole. One that was cut is new if its first range is.
        ranges = transformation.definition.ranges
        firsts = ((cut(ranges, [row])[0]["hash"], row) for row in chunk.rows)
        entries = {hash_: row for hash_, row in firsts if hash_ in new}
        unplaced = [hash_ for hash_, row in entries.items() if not row["place"]]
        placed = inputs.places_by_hash(batch.db, transformation.id, unplaced) if unplaced else {}
        rows = [row | {"place": row["place"] or placed[hash_]} for hash_, row in entries.items()]
        streams.share(batch.db, transformation.id, name, rows)
        batch.wake(Role.FEED, *transformation.consumers)
        batch.wake(Role.PACK, *transformation.waiters)
