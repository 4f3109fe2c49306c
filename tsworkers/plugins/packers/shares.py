"""The packer that shares inputs out among storage elements."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import accumulate

from pydantic import Field, PositiveFloat

from tsworkers.plugins import Parcel, PooledInput, Strict
from tsworkers.plugins.packers.grouping import FileCount, groups

# 2**64 over the golden ratio. Its multiples spread more evenly than any dice.
_GOLDEN = 0x9E3779B97F4A7C15


class ByShareArgs(Strict):
    destinations: dict[str, PositiveFloat] = Field(
        min_length=1, description="Weights, by storage element."
    )
    group_size: FileCount = 1

    @property
    def max_inputs(self) -> int:
        return self.group_size


def by_share(
    *, packer_args: ByShareArgs, inputs: Iterable[PooledInput], flush: bool, feeder_active: bool
) -> Iterator[Parcel]:
    """Send inputs to destinations in proportion to their weights. A retry keeps its destination."""
    names = list(packer_args.destinations)
    bounds = list(accumulate(packer_args.destinations.values()))

    def destination(input_id: int) -> str:
        fraction = input_id * _GOLDEN % 2**64 / 2**64
        return names[bisect(bounds, fraction * bounds[-1], hi=len(names) - 1)]

    found = groups(
        inputs,
        packer_args.group_size,
        remainder=flush or not feeder_active,
        key=lambda i: destination(i.id),
    )
    return (Parcel(ids, destination=destination(ids[0])) for ids in found)
