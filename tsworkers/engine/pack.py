"""The pack role: the packer groups pooled inputs into parcels, rejects them or delays them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tsworkers.db import inputs, parcels, workgraphs
from tsworkers.engine import transitions
from tsworkers.engine.plugins import Call, Nonsense, stored_seconds
from tsworkers.engine.work import AT_ONCE, Again, Work
from tsworkers.model import limits
from tsworkers.model.entities import Member
from tsworkers.model.identity import Json, storable
from tsworkers.model.proposals import Delay, Parcel, PooledInput, Reject
from tsworkers.model.statuses import InputStatus, ParcelStatus, Role

# Keeps "a delay is about to end" apart from "there is more to do now".
_SHORTEST_WAIT = 0.001


class _Stale(Exception):
    """An operator changed the member or its pool meanwhile. Roll back, and look again."""


@dataclass
class _Chunk:
    parcels: list[list[int]] = field(default_factory=list)
    rejections: list[Json] = field(default_factory=list)
    delays: list[Json] = field(default_factory=list)
    size: int = 0


def pack(work: Work, member_id: int, flush: Json | None = None) -> Again:
    """With `flush`, also pack what is held back among the inputs that have these descriptor values."""
    member = workgraphs.member(work.db, member_id)
    if not (member.runs and member.inputs.count(InputStatus.UNASSIGNED)):
        return None
    began = work.db.now()
    packer = Call(work, member, "packer", member.definition.packer)
    proposals = _all_proposals(work, member, packer, flush)
    while True:
        with packer.guarded():
            chunk = _next_chunk(work, proposals)
        if not chunk.size:
            break
        try:
            _commit(work, member, chunk)
        except _Stale:
            return AT_ONCE
        if work.out_of_time:
            return AT_ONCE
    wait = inputs.next_delay_end(work.db, member.id, began)
    return None if wait is None else max(wait, _SHORTEST_WAIT)


def _all_proposals(
    work: Work, member: Member, packer: Call, flush: Json | None
) -> Iterator[object]:
    # Those that were offered and that no proposal has claimed yet.
    free: set[int] = set()

    def offered(pool: Iterable[PooledInput]) -> Iterator[PooledInput]:
        for input_ in pool:
            free.add(input_.id)
            yield input_

    def offer(pool: Iterable[PooledInput], *, flush: bool) -> Iterator[object]:
        for proposal in packer.proposals(
            inputs=offered(pool),
            flush=flush,
            feeder_active=member.feeder.enabled,
            input_overview=member.inputs,
        ):
            _claim(free, proposal)
            yield proposal

    after = 0
    while groups := inputs.retry_groups(work.db, member.id, after, work.settings.batch_size):
        for group in groups.values():
            yield from offer(group, flush=True)
            free.clear()
        after = max(groups)
    yield from offer(_pool(work, member), flush=flush == {})
    if flush:
        held = (
            i for i in _pool(work, member) if i.id in free and i.descriptor | flush == i.descriptor
        )
        yield from offer(held, flush=True)


def _pool(work: Work, member: Member) -> Iterator[PooledInput]:
    after, size = 0, work.settings.batch_size
    while page := inputs.pool(work.db, member.id, after, size):
        yield from page
        if len(page) < size:
            return
        after = page[-1].id


def _claim(free: set[int], proposal: object) -> None:
    match proposal:
        case Parcel(input_ids=ids):
            if not 0 < len(ids) <= limits.PARCEL_INPUTS:
                raise Nonsense(
                    f"proposed a parcel of {len(ids)} inputs, not 1 to {limits.PARCEL_INPUTS}"
                )
        case Reject(input_id=id_) | Delay(input_id=id_):
            ids = [id_]
        case _:
            raise Nonsense(f"yielded {proposal!r:.80}, which is not a packer's proposal")
    for id_ in ids:
        if id_ not in free:
            raise Nonsense(f"proposed input {id_!r}, which it was not offered or has already used")
        free.remove(id_)


def _next_chunk(work: Work, proposals: Iterator[object]) -> _Chunk:
    chunk = _Chunk()
    for proposal in proposals:
        chunk.size += 1
        match proposal:
            case Parcel():
                chunk.parcels.append(list(map(int, proposal.input_ids)))
                chunk.size += len(proposal.input_ids) - 1
            case Reject():
                chunk.rejections.append(
                    {"id": proposal.input_id, "reason": storable(proposal.reason)}
                )
            case Delay():
                delay = {"id": proposal.input_id, "seconds": stored_seconds(proposal.seconds)}
                chunk.delays.append(delay | {"reason": storable(proposal.reason)})
        if chunk.size >= work.settings.batch_size or work.out_of_time:
            break
    return chunk


def _commit(work: Work, member: Member, chunk: _Chunk) -> None:
    with work.batch(member.workgraph.key) as batch:
        if not batch.member(member.id).runs:
            raise _Stale
        if chunk.parcels:
            made = dict(
                zip(parcels.new_ids(batch.db, len(chunk.parcels)), chunk.parcels, strict=True)
            )
            claims = [
                {"id": id_, "parcel_id": parcel} for parcel, ids in made.items() for id_ in ids
            ]
            moved = transitions.move_inputs_if(
                batch, InputStatus.UNASSIGNED, InputStatus.ASSIGNED, claims
            )
            if len(moved) < len(claims):
                raise _Stale
            rows = [{"id": parcel, "input_ids": ids} for parcel, ids in made.items()]
            transitions.add_parcels(batch, member, ParcelStatus.UNASSIGNED, rows)
            batch.wake(Role.DISPATCH, member.id)
        if transitions.move_inputs_if(
            batch, InputStatus.UNASSIGNED, InputStatus.PROBLEMATIC, chunk.rejections
        ):
            batch.wake_followers(member)
        if chunk.delays:
            inputs.delay_if_unassigned(batch.db, chunk.delays)
    work.tally.update(
        {
            "packed {} parcels": len(chunk.parcels),
            "rejected {} inputs": len(chunk.rejections),
            "delayed {} inputs": len(chunk.delays),
        }
    )
