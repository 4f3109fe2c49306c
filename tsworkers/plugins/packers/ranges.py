"""The packer of a step whose files are cut into ranges. The core does the cutting, as it feeds."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from tsworkers.plugins import RANGE_KEY, CutsRanges, PackerProposal, Parcel, PooledInput, Reject


class ByRangeArgs(CutsRanges):
    max_inputs: ClassVar[int] = 1
    # An input that is added by hand is not cut.
    required_keys: ClassVar[list[str]] = [RANGE_KEY]


def by_range(
    *, packer_args: ByRangeArgs, inputs: Iterable[PooledInput]
) -> Iterator[PackerProposal]:
    """One parcel for each range of `size` events of each file."""
    for input_ in inputs:
        match input_.descriptor.get(RANGE_KEY):
            case [int(), int()]:
                yield Parcel([input_.id])
            case _:
                yield Reject(
                    input_.id,
                    f"it cannot be cut into ranges: {packer_args.ranges.fault(input_.descriptor)}. "
                    "Correct that in its list or its metadata, or change the packer, and run again",
                )
