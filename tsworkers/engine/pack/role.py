"""The pack role: the packer groups pooled inputs into parcels, rejects them or delays them.

A revision first takes over the earlier jobs whose inputs have come. Inputs whose wait is over are
released. Once every shared output is made, the packer is offered the Unassigned inputs, except those
that must wait for another transformation or for their pair, and is told whether more may come. Its
proposals are checked and committed in chunks: a new parcel is Unassigned and its inputs become
Assigned, a rejected input becomes Problematic, and a delayed one stays Unassigned. New parcels wake
the dispatch role.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from tsworkers.db import inputs, parcels, workgraphs
from tsworkers.engine import transitions
from tsworkers.engine.pack import takeover
from tsworkers.engine.pack.after import Dependencies, Obstacle, release_waiting
from tsworkers.engine.pack.joins import Joins
from tsworkers.engine.pack.proposals import PackerRun
from tsworkers.engine.pack.takeover import Stale
from tsworkers.engine.plugins.call import stored_seconds
from tsworkers.engine.work import AT_ONCE, Again, Batch, Work
from tsworkers.model.definition import Join
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json, file_key, storable
from tsworkers.model.proposals import Delay, PackerProposal, Parcel, PooledInput, Reject
from tsworkers.model.statuses import InputStatus, ParcelStatus, Role

# Keeps "a delay is about to end" apart from "there is more to do now".
_SHORTEST_WAIT = 0.001


@dataclass
class _Chunk:
    parcels: list[Parcel] = field(default_factory=list)
    withheld: dict[int, Obstacle] = field(default_factory=dict)
    # The inputs of the parcels that the packer made once it had seen the whole pool.
    packed_last: set[int] = field(default_factory=set)


def pack(work: Work, transformation_id: int, flush: Json | None = None) -> Again:
    """Run the packer over the pool, and commit its proposals.

    With `flush`, also pack the held-back inputs that have those descriptor values.
    """
    transformation = workgraphs.transformation(work.db, transformation_id)
    if not (transformation.runs and transformation.inputs.count(InputStatus.UNASSIGNED)):
        return None
    try:
        if transformation.taking_over and not takeover.take_over_arrived(
            work, transformation, flush=flush is not None
        ):
            return AT_ONCE
        return _run_packer(work, transformation, flush)
    except Stale:
        return AT_ONCE


def _run_packer(work: Work, transformation: Transformation, flush: Json | None) -> Again:
    began, dependencies = work.db.now(), Dependencies(work, transformation)
    joins = Joins(work, transformation)
    # Read before the release: once it is false, whatever waited is let go by that release.
    more_to_come = transformation.feeder.enabled or dependencies.expecting() or joins.expecting()
    release_waiting(work, transformation)
    if not joins.catch_up():
        return None
    packing = PackerRun(
        work,
        transformation,
        partial(_admit, work, transformation, dependencies, joins),
        feeder_active=more_to_come,
    )
    proposals = work.slow_to_start(packing.proposals(flush))
    while True:
        with packing.packer.guarded():
            chunk = _next_chunk(work, proposals, packing)
        if not (chunk.parcels or chunk.withheld):
            break
        joins.add_pairs(chunk.parcels, packing.packed)
        _hold_for_partners(transformation, dependencies, chunk)
        joins.add_gathered(chunk.parcels, packing.packed)
        packing.packed.clear()
        _commit(work, transformation, chunk)
        if work.out_of_time:
            return AT_ONCE
    wait = inputs.next_delay_end(work.db, transformation.id, began)
    return None if wait is None else max(wait, _SHORTEST_WAIT)


def _admit(
    work: Work,
    transformation: Transformation,
    dependencies: Dependencies,
    joins: Joins,
    page: list[PooledInput],
) -> list[PooledInput]:
    if not (obstacles := joins.obstacles(page) | dependencies.of_inputs(page)):
        return page
    with work.batch(transformation.workgraph.key) as batch:
        if batch.transformation(transformation.id).runs:
            by_id = {page[at].id: obstacle for at, obstacle in obstacles.items()}
            _withhold(work, batch, transformation, by_id)
    return [input_ for at, input_ in enumerate(page) if at not in obstacles]


def _next_chunk(work: Work, proposals: Iterator[PackerProposal], packing: PackerRun) -> _Chunk:
    chunk, size = _Chunk(), 0
    for proposal in proposals:
        size += len(proposal.input_ids) if isinstance(proposal, Parcel) else 1
        match proposal:
            case Parcel():
                chunk.parcels.append(proposal)
                chunk.packed_last.update(proposal.input_ids if packing.offered_all else ())
            case Reject():
                chunk.withheld[proposal.input_id] = Obstacle(
                    storable(proposal.reason), seconds=None
                )
            case Delay():
                awaits = None if proposal.awaits is None else file_key(proposal.awaits)
                chunk.withheld[proposal.input_id] = Obstacle(
                    storable(proposal.reason), stored_seconds(proposal.seconds), awaits
                )
        if size >= work.settings.batch_size or work.out_of_time:
            break
    return chunk


def _hold_for_partners(
    transformation: Transformation, dependencies: Dependencies, chunk: _Chunk
) -> None:
    """Remove from the parcels any input whose partner is not ready, such as one not yet staged."""
    parameters = {name for wait in transformation.definition.after for name in wait.partners}
    parameters &= set(transformation.definition.joined(None, Join.PAIR))
    if not parameters:
        return
    ids = [id_ for parcel in chunk.parcels for id_ in parcel.input_ids]
    for name in parameters:
        partners = [
            partner for parcel in chunk.parcels for partner in (parcel.partners or {})[name]
        ]
        chunk.withheld.update(
            (ids[at], obstacle) for at, obstacle in dependencies.of_partners(name, partners).items()
        )
    for parcel in chunk.parcels:
        kept = [at for at, id_ in enumerate(parcel.input_ids) if id_ not in chunk.withheld]
        parcel.input_ids = [parcel.input_ids[at] for at in kept]
        parcel.partners = {
            name: [found[at] for at in kept] for name, found in (parcel.partners or {}).items()
        }
    chunk.parcels = [parcel for parcel in chunk.parcels if parcel.input_ids]


def _commit(work: Work, transformation: Transformation, chunk: _Chunk) -> None:
    with work.batch(transformation.workgraph.key) as batch:
        if not batch.transformation(transformation.id).runs:
            raise Stale
        # An earlier tree is taken over whole or not at all, so no parcel of this one stands for it.
        if transformation.taking_over and not transformation.definition.reduces:
            chunk.parcels = takeover.take_over_same(batch, transformation, chunk.parcels)
        made = dict(zip(parcels.new_ids(batch.db, len(chunk.parcels)), chunk.parcels, strict=True))
        claims = [
            {"id": id_, "parcel_id": key}
            for key, parcel in made.items()
            for id_ in parcel.input_ids
        ]
        moved = transitions.move_inputs_if(
            batch, InputStatus.UNASSIGNED, InputStatus.ASSIGNED, claims
        )
        if len(moved) < len(claims):
            raise Stale
        rows = [
            {
                "id": key,
                "input_ids": parcel.input_ids,
                "plan": _plan(parcel),
                "group_key": parcel.group and file_key(parcel.group),
                "packed_last": parcel.input_ids[0] in chunk.packed_last,
            }
            for key, parcel in made.items()
        ]
        transitions.add_parcels(batch, transformation, ParcelStatus.UNASSIGNED, rows)
        if made:
            batch.wake(Role.DISPATCH, transformation.id)
        _withhold(work, batch, transformation, chunk.withheld)
    work.tally["packed {} parcels"] += len(made)


def _plan(parcel: Parcel) -> Json | None:
    if not (parcel.partners or parcel.destination or parcel.partial):
        return None
    plan: Json = {"partners": takeover.partners_of(parcel), "destination": parcel.destination}
    return plan | {"partial": True} if parcel.partial else plan


def _withhold(
    work: Work, batch: Batch, transformation: Transformation, obstacles: dict[int, Obstacle]
) -> None:
    rejections = [
        {"id": id_, "reason": o.reason} for id_, o in obstacles.items() if o.seconds is None
    ]
    if transitions.move_inputs_if(
        batch, InputStatus.UNASSIGNED, InputStatus.PROBLEMATIC, rejections
    ):
        batch.wake_followers(transformation)
    if delays := [{"id": id_, **vars(o)} for id_, o in obstacles.items() if o.seconds is not None]:
        inputs.delay_if_unassigned(batch.db, delays)
    work.tally.update({"rejected {} inputs": len(rejections), "delayed {} inputs": len(delays)})
