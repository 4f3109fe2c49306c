"""Packers that wait for a group to be complete, such as all the files of a sample."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import ClassVar

from pydantic import Field

from tsworkers.plugins import (
    PackerProposal,
    Parcel,
    PooledInput,
    Reject,
    Strict,
    Transformation,
    WorkgraphView,
    count_in,
    limits,
    value_of,
)
from tsworkers.plugins.packers.grouping import Keyed, key_of


class AllArgs(Strict):
    divisible: ClassVar[bool] = False
    max_inputs: ClassVar[int] = limits.PARCEL_INPUTS


class ByKeyArgs(AllArgs, Keyed):
    keys: list[str] = Field(min_length=1)
    size_key: str | None = Field(
        None, description="The descriptor key that holds a group's expected count."
    )


def by_key(
    *,
    packer_args: ByKeyArgs,
    inputs: Iterable[PooledInput],
    flush: bool,
    feeder_active: bool,
    transformation: Transformation,
    view: WorkgraphView,
) -> Iterator[PackerProposal]:
    """One parcel for each value of some descriptor keys, once that group is complete."""
    ended = not (feeder_active or transformation.workgraph.scouting)
    if not (ended or packer_args.size_key):
        return
    # The whole pool first: a group that seems complete may have more inputs further on.
    gathered: dict[str, list[int]] = defaultdict(list)
    sizes: dict[str, set[int | None]] = defaultdict(set)
    for input_ in inputs:
        stated = value_of(input_.descriptor, packer_args.size_key or "")
        if (key := key_of(packer_args.keys, input_.descriptor)) is None:
            yield Reject(input_.id, f"its descriptor lacks one of {packer_args.keys}")
        elif stated is not None and not count_in(stated):
            yield Reject(input_.id, f"its '{packer_args.size_key}' is not a count")
        else:
            gathered[key].append(input_.id)
            sizes[key].add(count_in(stated))
    packed = view.packed_groups(transformation, gathered) if packer_args.size_key else set()
    # At the end, a flush is an operator's word that a group will do as it is.
    missing = view.set_aside(transformation) if ended and gathered and not flush else ()
    short = {key_of(packer_args.keys, descriptor) for descriptor in missing}
    for key, ids in gathered.items():
        size = min(filter(None, sizes[key]), default=None)
        if fault := _miscounted(packer_args, len(ids), sizes[key], packed=key in packed):
            yield from (Reject(id_, fault) for id_ in ids)
        elif len(ids) == size or (
            ended and (flush or (not size and short.isdisjoint((key, None))))
        ):
            yield from _whole(ids, key if size else None)


def _miscounted(args: ByKeyArgs, count: int, sizes: set[int | None], *, packed: bool) -> str | None:
    stated = set(filter(None, sizes))
    if len(stated) > 1:
        return f"the inputs of its group differ in '{args.size_key}'. Correct that, and run anew"
    if packed:
        return f"its group has more inputs than its '{args.size_key}', and was packed without it"
    if stated and count > stated.pop():
        return (
            f"its group has more inputs than its '{args.size_key}'. "
            "Write off those that do not belong, and reset the rest"
        )
    return None


def all_inputs(
    *,
    packer_args: AllArgs,
    inputs: Iterable[PooledInput],
    flush: bool,
    feeder_active: bool,
    transformation: Transformation,
    view: WorkgraphView,
) -> Iterator[PackerProposal]:
    """One parcel of everything, once upstream has finally ended."""
    ended = not (feeder_active or transformation.workgraph.scouting)
    if ended and (flush or next(view.set_aside(transformation), None) is None):
        yield from _whole([input_.id for input_ in inputs])


def _whole(ids: list[int], group: str | None = None) -> Iterator[PackerProposal]:
    if len(ids) > limits.PARCEL_INPUTS:
        reason = f"its group has more than {limits.PARCEL_INPUTS} inputs. Merge in a step before this one"
        yield from (Reject(id_, reason) for id_ in ids)
    elif ids:
        yield Parcel(ids, group=group)
