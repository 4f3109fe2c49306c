"""Reading a feeder's proposals in chunks that can each be committed."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from tsworkers.engine.plugins import Call, Nonsense, stored_state
from tsworkers.engine.rows import input_row
from tsworkers.engine.work import Work
from tsworkers.model.entities import Member
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Flush, Input, NoMoreInputs, SetFeederState


@dataclass
class Chunk:
    # The newest bookmark, which never runs ahead of the rows.
    state: Json
    rows: list[Json] = field(default_factory=list)
    files: list[Json] = field(default_factory=list)
    at_bookmark: bool = False
    flush: bool = False
    exhausted: bool = False
    last: bool = False


def chunks(
    work: Work, member: Member, feeder: Call, state: Json, replay_to: Json | None = None
) -> Iterator[Chunk]:
    """Run a feeder from a bookmark. Between two chunks, none of its code is running."""
    proposals = feeder.proposals(
        feeder_state=copy.deepcopy(state),
        scouting=member.workgraph.scouting,
        input_overview=member.inputs,
        replay_to=replay_to,
    )
    started: float | None = time.monotonic()
    while True:
        with feeder.guarded():
            chunk = _next_chunk(work, proposals, state)
        if started is not None:
            # A feeder that is slow to start, as on a huge glob, should not start again each second.
            work.start_slice(at_least=5 * (time.monotonic() - started))
            started = None
        yield chunk
        if chunk.last:
            return
        state = chunk.state


def _next_chunk(work: Work, proposals: Iterator[object], state: Json) -> Chunk:
    chunk = Chunk(state)
    full, overdue = work.settings.batch_size, time.monotonic() + work.settings.deadline_seconds / 10
    for proposal in proposals:
        chunk.at_bookmark = isinstance(proposal, SetFeederState)
        match proposal:
            case Input():
                _add(chunk, proposal)
            case SetFeederState():
                chunk.state = stored_state(proposal.state)
            case Flush():
                chunk.flush = True
            case NoMoreInputs():
                chunk.exhausted = True
                break
            case _:
                raise Nonsense(f"yielded {proposal!r:.80}, which is not a feeder's proposal")
        # A slice can end only at a bookmark, so a chunk stretches to reach one.
        if chunk.at_bookmark and (len(chunk.rows) >= full or work.out_of_time):
            return chunk
        if len(chunk.rows) >= 2 * full or time.monotonic() > overdue:
            return chunk
    chunk.last = True
    return chunk


def _add(chunk: Chunk, input_: Input) -> None:
    try:
        chunk.rows.append(input_row(input_.lfn, input_.lfn_size, input_.descriptor))
    except (ValueError, TypeError) as error:
        raise Nonsense(f"proposed an input that cannot be stored: {error}") from None
    if replica := input_.replica:
        if input_.lfn is None:
            raise Nonsense("proposed a replica without an LFN")
        file = {"lfn": input_.lfn, "size": input_.lfn_size}
        chunk.files.append(file | {"storage": replica.storage, "path": replica.path})
