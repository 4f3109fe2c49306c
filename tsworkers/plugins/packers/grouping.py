"""Grouping a stream of inputs by key, and within limits on files and bytes."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from tsworkers.plugins import Json, PooledInput, limits, value_of

FileCount = Annotated[int, Field(gt=0, le=limits.PARCEL_INPUTS)]


@dataclass
class _Open:
    ids: list[int] = field(default_factory=list)
    size: int = 0


def groups(
    inputs: Iterable[PooledInput],
    max_files: int,
    max_bytes: int | None = None,
    *,
    remainder: bool,
    key: Callable[[PooledInput], Hashable] = lambda _: None,
) -> Iterator[list[int]]:
    """Yield full groups of inputs with the same key, and then, if asked, the incomplete groups."""
    filling: dict[Hashable, _Open] = {}
    for input_ in inputs:
        which = key(input_)
        if max_bytes and input_.lfn_size >= max_bytes:
            yield [input_.id]
            continue
        if max_bytes and which in filling and filling[which].size + input_.lfn_size > max_bytes:
            yield filling.pop(which).ids
        group = filling.get(which) or filling.setdefault(which, _Open())
        group.ids.append(input_.id)
        group.size += input_.lfn_size
        if len(group.ids) == max_files or group.size == max_bytes:
            yield filling.pop(which).ids
    if remainder:
        yield from (group.ids for group in filling.values())


class Keyed:
    """For the arguments of a packer whose groups share the values of its `keys`."""

    keys: list[str]

    @property
    def required_keys(self) -> list[str]:
        return self.keys

    @property
    def group_keys(self) -> list[str]:
        return self.keys


def key_of(keys: list[str], descriptor: Json) -> str | None:
    """Name the group that has a descriptor's values of these keys. None if it lacks one."""
    values = [value_of(descriptor, key) for key in keys]
    return None if None in values else json.dumps(values, sort_keys=True)
