"""Packers that never mix runs. Files with no run number count as one run."""

from collections.abc import Hashable, Iterable, Iterator
from typing import ClassVar

from tsworkers.plugins import Catalogue, Parcel, PooledInput, pages
from tsworkers.plugins.packers.grouping import groups
from tsworkers.plugins.packers.sizes import BySizeArgs, GroupSizeArgs


def _run(input_: PooledInput) -> Hashable:
    return str(input_.descriptor.get("run"))


class ByRunArgs(GroupSizeArgs):
    group_keys: ClassVar[list[str]] = ["run"]


def by_run(
    *, packer_args: ByRunArgs, inputs: Iterable[PooledInput], flush: bool, feeder_active: bool
) -> Iterator[Parcel]:
    """Parcels of group_size files of one run."""
    return map(
        Parcel,
        groups(inputs, packer_args.group_size, remainder=flush or not feeder_active, key=_run),
    )


class ByGroupSizeRunArgs(BySizeArgs):
    group_keys: ClassVar[list[str]] = ["run"]
    keep_storage_together: bool = False


def by_group_size_run(
    *,
    packer_args: ByGroupSizeRunArgs,
    inputs: Iterable[PooledInput],
    flush: bool,
    feeder_active: bool,
    catalogue: Catalogue,
) -> Iterator[Parcel]:
    """As BySize, within a run, and if asked within one set of storage elements."""
    storages: dict[str | None, tuple[str, ...]] = {}

    def located() -> Iterator[PooledInput]:
        for page in pages(inputs):
            storages.clear()
            storages.update(
                (lfn, tuple(file.storages))
                for lfn, file in catalogue.files(i.lfn for i in page).items()
            )
            yield from page

    found = groups(
        located() if packer_args.keep_storage_together else inputs,
        packer_args.max_files,
        packer_args.max_bytes,
        remainder=flush or not feeder_active,
        key=lambda input_: (_run(input_), storages.get(input_.lfn)),
    )
    return map(Parcel, found)
