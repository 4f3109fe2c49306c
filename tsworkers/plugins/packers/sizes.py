"""Packers that group inputs by how many they are, or how large."""

from collections.abc import Iterable, Iterator

from pydantic import ByteSize, Field, TypeAdapter, field_validator

from tsworkers.plugins import Parcel, PooledInput, Strict
from tsworkers.plugins.packers.grouping import FileCount, groups

GB = 10**9


def per_input(*, inputs: Iterable[PooledInput]) -> Iterator[Parcel]:
    """One parcel for each input."""
    return (Parcel([input_.id]) for input_ in inputs)


class GroupSizeArgs(Strict):
    group_size: FileCount

    @property
    def max_inputs(self) -> int:
        return self.group_size


class FixedSizeArgs(GroupSizeArgs):
    @property
    def full_size(self) -> int:
        return self.group_size


def fixed_size(
    *, packer_args: FixedSizeArgs, inputs: Iterable[PooledInput], flush: bool, feeder_active: bool
) -> Iterator[Parcel]:
    """Parcels of group_size inputs."""
    return map(Parcel, groups(inputs, packer_args.group_size, remainder=flush or not feeder_active))


class BySizeArgs(Strict):
    group_size: float | str = Field(description='In GB, or with a unit: "500 MB".')
    max_files: FileCount = 100

    @field_validator("group_size")
    @classmethod
    def _a_size(cls, size: float | str) -> float | str:
        if _bytes(size) < 1:
            raise ValueError('must be a positive number of GB, or have a unit, as in "500 MB"')
        return size

    @property
    def max_inputs(self) -> int:
        return self.max_files

    @property
    def max_bytes(self) -> int:
        return _bytes(self.group_size)


def by_size(
    *, packer_args: BySizeArgs, inputs: Iterable[PooledInput], flush: bool, feeder_active: bool
) -> Iterator[Parcel]:
    """Parcels of at most group_size GB and max_files inputs; a larger file goes alone."""
    remainder = flush or not feeder_active
    return map(
        Parcel, groups(inputs, packer_args.max_files, packer_args.max_bytes, remainder=remainder)
    )


def _bytes(size: float | str) -> int:
    try:
        return round(float(size) * GB)
    except (ValueError, OverflowError):
        return int(TypeAdapter(ByteSize).validate_python(size))
