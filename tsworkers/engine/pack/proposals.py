"""Offering the pool to a packer, and checking each thing that it proposes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tsworkers.db import inputs, parcels
from tsworkers.engine.pack.partners import PartnerIndex
from tsworkers.engine.plugins.call import BadProposal, Call
from tsworkers.engine.work import Work
from tsworkers.model import limits
from tsworkers.model.cells import value_of
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Delay, Input, PackerProposal, Parcel, PooledInput, Reject
from tsworkers.ports import Partners

Admit = Callable[[list[PooledInput]], list[PooledInput]]


class PackerRun:
    def __init__(
        self, work: Work, transformation: Transformation, admit: Admit, *, feeder_active: bool
    ) -> None:
        """`admit` filters each page of the pool, removing the inputs that must still wait."""
        self._work = work
        self._transformation = transformation
        self._admit = admit
        self._feeder_active = feeder_active
        self.packer = Call(
            work,
            transformation,
            "packer",
            transformation.definition.packer,
            {Partners: PartnerIndex(work, transformation)},
        )
        # Those that were offered and that no proposal has claimed yet.
        self._free: dict[int, PooledInput] = {}
        # Those of the parcels that have been proposed, until the caller has done with them.
        self.packed: dict[int, PooledInput] = {}
        # Whether the packer has read all that it is now being offered.
        self.offered_all = False

    def proposals(self, flush: Json | None) -> Iterator[PackerProposal]:
        after, size = 0, self._work.settings.batch_size
        while groups := inputs.retry_groups(self._work.db, self._transformation.id, after, size):
            for group in groups.values():
                if self._transformation.definition.reduces:
                    yield self._as_before(group)
                else:
                    yield from self._offer(group, flush=True)
                    self._free.clear()
            after = max(groups)
        yield from self._offer(self._pool(), flush=flush == {})
        if flush:
            yield from self._flush_some(flush)

    def _flush_some(self, where: Json) -> Iterator[PackerProposal]:
        def meant(input_: PooledInput) -> bool:
            return all(value_of(input_.descriptor, key) == value for key, value in where.items())

        held = (input_ for input_ in self._pool() if input_.id in self._free)
        if not self._transformation.definition.reduces:
            yield from self._offer(filter(meant, held), flush=True)
            return
        # A tree can tell that a group is whole only from the whole pool.
        for proposal in self._offer(held, flush=True):
            if isinstance(proposal, Parcel) and all(
                meant(self.packed[i]) for i in proposal.input_ids
            ):
                yield proposal

    def _as_before(self, group: list[PooledInput]) -> Parcel:
        """Retry a tree's parcel. Offered alone, its inputs would pass for all that is left of their key."""
        db, ids = self._work.db, [input_.id for input_ in group]
        tried = parcels.by_id(db, {row.parcel_id or 0 for row in inputs.by_id(db, ids).values()})
        last = any(not p.partial and sorted(p.input_ids) == ids for p in tried.values())
        self.packed.update(zip(ids, group, strict=True))
        return self._in_order(Parcel(ids, partial=not last))

    def _pool(self) -> Iterator[PooledInput]:
        after, size = 0, self._work.settings.batch_size
        id_, taking_over = self._transformation.id, self._transformation.taking_over
        while page := inputs.pool(self._work.db, id_, after, size, taking_over=taking_over):
            yield from self._admit(page)
            if len(page) < size:
                return
            after = page[-1].id

    def _offer(self, pool: Iterable[PooledInput], *, flush: bool) -> Iterator[PackerProposal]:
        def offered() -> Iterator[PooledInput]:
            for input_ in pool:
                self._free[input_.id] = input_
                yield input_
            self.offered_all = True

        self.offered_all = False
        state = {
            "flush": flush,
            "feeder_active": self._feeder_active,
            "input_overview": self._transformation.inputs,
        }
        for proposal in self.packer.proposals(inputs=offered(), **state):
            for id_ in self._claimed_by(proposal):
                if id_ not in self._free:
                    raise BadProposal(
                        f"proposed input {id_!r}, which it was not offered or has already used"
                    )
                self.packed[id_] = self._free.pop(id_)
            yield self._in_order(proposal) if isinstance(proposal, Parcel) else proposal

    def _in_order(self, parcel: Parcel) -> Parcel:
        """Sort a parcel's inputs by place, unless its packer has chosen an order other than the pool's."""
        ids = list(map(int, parcel.input_ids))
        if len(ids) == 1 or ids != sorted(ids):
            return replace(parcel, input_ids=ids)
        order = sorted(range(len(ids)), key=lambda at: self.packed[ids[at]].place)
        partners = {
            name: [found[at] for at in order] for name, found in (parcel.partners or {}).items()
        }
        return replace(parcel, input_ids=[ids[at] for at in order], partners=partners)

    def _claimed_by(self, proposal: object) -> Iterable[int]:
        if isinstance(proposal, Reject | Delay):
            return [proposal.input_id]
        if not isinstance(proposal, Parcel):
            raise BadProposal(f"yielded {proposal!r:.80}, which is not a packer's proposal")
        count, partners = len(proposal.input_ids), proposal.partners or {}
        if not 0 < count <= limits.PARCEL_INPUTS:
            raise BadProposal(
                f"proposed a parcel of {count} inputs, not 1 to {limits.PARCEL_INPUTS}"
            )
        if proposal.partial and not self._transformation.definition.reduces:
            raise BadProposal("proposed a partial parcel, but its arguments are not `Reduces`")
        expected = set(self._transformation.definition.joined(None))
        matched = all(
            len(p) == count and all(isinstance(i, Input) for i in p) for p in partners.values()
        )
        if partners.keys() != expected or not matched:
            raise BadProposal(
                f"proposed a parcel without one partner per input for each of {list(expected)}"
            )
        known = (
            self._transformation.workgraph.simulated
            or proposal.destination in self._work.settings.storage
        )
        if proposal.destination is not None and not known:
            raise BadProposal(
                f"proposed the destination {proposal.destination!r}, which is no storage element"
            )
        return proposal.input_ids
