"""Reading a feeder's proposals in chunks that can each be committed."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from tsworkers.db import withdrawals
from tsworkers.engine.changes.input_rows import input_row
from tsworkers.engine.plugins.call import BadProposal, Call, stored_state
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Flush, Input, NoMoreInputs, SetFeederState
from tsworkers.model.ranges import Ranges
from tsworkers.model.statuses import Closing
from tsworkers.model.versions import Existing, existing


@dataclass
class Chunk:
    # The newest bookmark, which never runs ahead of the rows.
    state: Json
    rows: list[Json] = field(default_factory=list)
    files: list[Existing] = field(default_factory=list)
    at_bookmark: bool = False
    flush: bool = False
    exhausted: bool = False
    last: bool = False


def chunks(
    work: Work,
    transformation: Transformation,
    feeder: Call,
    state: Json,
    replay_to: Json | None = None,
) -> Iterator[Chunk]:
    """Run a feeder from a bookmark, and yield its proposals in chunks. It is paused between chunks.

    Withdrawn files are left out.
    """
    proposals = feeder.proposals(
        feeder_state=copy.deepcopy(state),
        scouting=transformation.workgraph.scouting,
        input_overview=transformation.inputs,
        replay_to=replay_to,
        draining=transformation.workgraph.closing is Closing.DRAIN and replay_to is None,
    )
    proposals = work.slow_to_start(proposals)
    while True:
        with feeder.guarded():
            chunk = _next_chunk(work, proposals, state, transformation.definition.ranges)
        if transformation.definition.evaluates and chunk.rows:
            withdrawn = withdrawals.among(work.db, (row["lfn"] for row in chunk.rows))
            chunk.rows = [row for row in chunk.rows if row["lfn"] not in withdrawn]
        yield chunk
        if chunk.last:
            return
        state = chunk.state


def _next_chunk(
    work: Work, proposals: Iterator[object], state: Json, ranges: Ranges | None
) -> Chunk:
    # `size` is the number of inputs that its rows will make.
    chunk, size = Chunk(state), 0
    full, overdue = work.settings.batch_size, time.monotonic() + work.settings.deadline_seconds / 10
    for proposal in proposals:
        chunk.at_bookmark = isinstance(proposal, SetFeederState)
        match proposal:
            case Input():
                _add(work, chunk, proposal)
                size += max(len(ranges.of(proposal.descriptor or {})), 1) if ranges else 1
            case SetFeederState():
                chunk.state = stored_state(proposal.state)
            case Flush():
                chunk.flush = True
            case NoMoreInputs():
                chunk.exhausted = True
                break
            case _:
                raise BadProposal(f"yielded {proposal!r:.80}, which is not a feeder's proposal")
        # A slice can end only at a bookmark, so a chunk stretches to reach one.
        if chunk.at_bookmark and (size >= full or work.out_of_time):
            return chunk
        if size >= 2 * full or time.monotonic() > overdue:
            return chunk
    chunk.last = True
    return chunk


def _add(work: Work, chunk: Chunk, input_: Input) -> None:
    if replica := input_.replica:
        if input_.lfn is None:
            raise BadProposal("proposed a replica without an LFN")
        file = existing(input_.lfn, input_.lfn_size, replica)
        storage = work.runtime.storage
        if file.stamp is None and file.storage in storage:
            entry = storage[file.storage].stat(file.path)
            file = file._replace(size=entry.size, stamp=entry.stamp) if entry else file
        chunk.files.append(file)
    try:
        chunk.rows.append(input_row(input_.lfn, input_.lfn_size, input_.descriptor, input_.place))
    except (ValueError, TypeError) as error:
        raise BadProposal(f"proposed an input that cannot be stored: {error}") from None
