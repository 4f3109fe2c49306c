"""The packer that reduces any number of files to one, in rounds.

A round starts when the pool is all that is left of the step's work. It merges neighbours, so each partial
result stands for an unbroken run of the inputs, and the last job sees them all in order.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from pydantic import Field

from tsworkers.plugins import (
    LEVEL_KEY,
    InputStatus,
    PackerProposal,
    Parcel,
    PooledInput,
    Reduces,
    Reject,
    Transformation,
    WorkgraphView,
    count_in,
)
from tsworkers.plugins.packers.grouping import Keyed, groups, key_of


class TreeArgs(Reduces, Keyed):
    keys: list[str] = []
    eager: bool = Field(False, description="Merge files as they come, which gives up their order.")

    def partial_jobs(self, count: int) -> int:
        """How many jobs come before the last, for a group of so many inputs."""
        jobs = 0
        while count > self.fan_in:
            full, rest = divmod(count, self.fan_in)
            jobs, count = jobs + full + (rest > 1), full + (rest > 0)
        return jobs


def tree(
    *,
    packer_args: TreeArgs,
    inputs: Iterable[PooledInput],
    flush: bool,
    feeder_active: bool,
    transformation: Transformation,
    view: WorkgraphView,
) -> Iterator[PackerProposal]:
    """Reduce the files of each key to one, by jobs of at most fan_in inputs."""
    args, counts = packer_args, transformation.inputs
    ended = not (feeder_active or transformation.workgraph.scouting)
    at_rest = ended and not counts.count(InputStatus.ASSIGNED, InputStatus.FAILED)
    if not (at_rest or args.eager):
        return
    # Read before the pool, so that an input that is reset meanwhile is in one or the other.
    quarantined = {key_of(args.keys, d) for d in view.quarantined(transformation) if at_rest}
    pools: dict[str | None, list[PooledInput]] = defaultdict(list)
    for input_ in inputs:
        pools[key_of(args.keys, input_.descriptor)].append(input_)
    for input_ in pools.pop(None, ()):
        yield Reject(input_.id, f"its descriptor lacks one of {args.keys}")
    # An input that was not offered, such as one that waits for a retry, could belong to any key.
    at_rest = at_rest and sum(map(len, pools.values())) == counts.count(InputStatus.UNASSIGNED)
    # A flush is an operator's word that a group will do without what was written off.
    missing = view.set_aside(transformation) if at_rest and not flush else ()
    short = {key_of(args.keys, descriptor) for descriptor in missing}
    for key, pool in pools.items():
        if not (at_rest and quarantined.isdisjoint((key, None))):
            full = groups(pool if args.eager else (), args.fan_in, remainder=False, key=_level)
            yield from (Parcel(ids, partial=True) for ids in full)
        elif len(pool) > args.fan_in:
            yield from (Parcel(ids, partial=True) for ids in _round(pool, args.fan_in))
        elif short.isdisjoint((key, None)):
            yield Parcel([input_.id for input_ in pool])


def _round(pool: list[PooledInput], fan_in: int) -> list[list[int]]:
    """Group the neighbours of the lowest level that has any, which keeps the tree balanced."""
    pool = sorted(pool, key=attrgetter("place"))
    for level in sorted(set(map(_level, pool))):
        runs = (run for low, run in groupby(pool, lambda each: _level(each) <= level) if low)  # noqa: B023
        found = (ids for run in runs for ids in groups(run, fan_in, remainder=True))
        if merges := [ids for ids in found if len(ids) > 1]:
            break
    return merges


def _level(input_: PooledInput) -> int:
    return count_in(input_.descriptor.get(LEVEL_KEY)) or 0
