"""Packers whose groups mean something only when whole, such as all the files of a sample."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import ClassVar

from pydantic import Field

from tsworkers.model import limits
from tsworkers.model.entities import Member
from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json
from tsworkers.model.proposals import PackerProposal, Parcel, PooledInput, Reject
from tsworkers.ports import WorkgraphView


class AllArgs(Strict):
    divisible: ClassVar[bool] = False
    max_inputs: ClassVar[int] = limits.PARCEL_INPUTS


class ByKeyArgs(AllArgs):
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
    member: Member,
    view: WorkgraphView,
) -> Iterator[PackerProposal]:
    """One parcel for each value of some descriptor keys, once that group is complete."""
    ended = not (feeder_active or member.workgraph.scouting)
    if not (ended or packer_args.size_key):
        return
    gathered: dict[str, list[int]] = defaultdict(list)
    expected: dict[str, object] = {}
    for input_ in inputs:
        if (key := _key(packer_args.keys, input_.descriptor)) is None:
            yield Reject(input_.id, f"its descriptor lacks one of {packer_args.keys}")
            continue
        gathered[key].append(input_.id)
        expected[key] = input_.descriptor.get(packer_args.size_key or "")
        if len(gathered[key]) == expected[key]:
            yield Parcel(gathered.pop(key))
    if not (ended and gathered):
        return
    # At the end, a flush is an operator's word that a group will do as it is.
    missing = () if flush else view.set_aside(member)
    short = {_key(packer_args.keys, descriptor) for descriptor in missing}
    for key, ids in gathered.items():
        if flush or (expected[key] is None and short.isdisjoint((key, None))):
            yield from _whole(ids)


def all_inputs(
    *,
    packer_args: AllArgs,
    inputs: Iterable[PooledInput],
    flush: bool,
    feeder_active: bool,
    member: Member,
    view: WorkgraphView,
) -> Iterator[PackerProposal]:
    """One parcel of everything, once upstream has finally ended."""
    ended = not (feeder_active or member.workgraph.scouting)
    if ended and (flush or next(view.set_aside(member), None) is None):
        yield from _whole([input_.id for input_ in inputs])


def _whole(ids: list[int]) -> Iterator[PackerProposal]:
    if len(ids) > limits.PARCEL_INPUTS:
        reason = f"its group has more than {limits.PARCEL_INPUTS} inputs. Merge in a step before this one"
        yield from (Reject(id_, reason) for id_ in ids)
    elif ids:
        yield Parcel(ids)


def _key(keys: list[str], descriptor: Json) -> str | None:
    if any(key not in descriptor for key in keys):
        return None
    return json.dumps([descriptor[key] for key in keys], sort_keys=True)
