"""Packers that give each input a partner, for a transformation with several fed inputs."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence

from pydantic import Field

from tsworkers.plugins import (
    Catalogue,
    Delay,
    Input,
    PackerProposal,
    Parcel,
    Partners,
    PooledInput,
    Reject,
    Strict,
    pages,
    value_of,
)
from tsworkers.plugins.feeders.ancestors import ancestors_of_type
from tsworkers.plugins.packers.grouping import FileCount

# Only a safety net: a partner's arrival, or its producer's end, cuts the delay short.
RECHECK_SECONDS = 3600
Match = dict[str, Input] | Reject | Delay


class JoinArgs(Strict):
    group_size: FileCount = 1

    @property
    def max_inputs(self) -> int:
        return self.group_size


class ByPartnerArgs(JoinArgs):
    partner_input: str | list[str]
    on: list[str] = Field(
        [], description="Descriptor keys. Default: coming from the same input files."
    )

    @property
    def required_keys(self) -> list[str]:
        return self.on

    @property
    def partner_keys(self) -> list[str]:
        return self.on


def by_partner(
    *,
    packer_args: ByPartnerArgs,
    inputs: Iterable[PooledInput],
    flush: bool,
    feeder_active: bool,
    partners: Partners,
    catalogue: Catalogue,
) -> Iterator[PackerProposal]:
    """Pair each input with its match in the transformation's other fed inputs."""

    def identify(files: Sequence[Input] | Sequence[PooledInput]) -> list[str]:
        if packer_args.on:
            return [
                json.dumps(
                    [value_of(f.descriptor or {}, key) for key in packer_args.on], sort_keys=True
                )
                for f in files
            ]
        roots = catalogue.ancestors((file.lfn for file in files), roots_only=True)
        origins = (
            {str(root.metadata.get("Seed", root.lfn)) for root in roots.get(f.lfn or "", ())}
            for f in files
        )
        return [hashlib.sha256(repr(sorted(found)).encode()).hexdigest() for found in origins]

    named = packer_args.partner_input
    ended = {
        name: partners.update(name, identify)
        for name in ([named] if isinstance(named, str) else named)
    }

    def match(page: list[PooledInput]) -> Iterator[Match]:
        identities = identify(page)
        found = {name: partners.find(name, identities) for name in ended}
        for input_, identity in zip(page, identities, strict=True):
            candidates = {name: found[name].get(identity, []) for name in ended}
            if any(value_of(input_.descriptor, key) is None for key in packer_args.on):
                yield Reject(input_.id, f"its descriptor lacks one of {packer_args.on}")
            elif coming := [name for name in ended if not (candidates[name] or ended[name])]:
                yield Delay(
                    input_.id,
                    RECHECK_SECONDS,
                    f"waiting for its partner in {coming[0]}",
                    awaits=identity,
                )
            else:
                yield _only(input_, candidates)

    yield from _joined(
        inputs,
        match,
        packer_args.group_size,
        remainder=flush or (not feeder_active and all(ended.values())),
    )


class AncestorLookupArgs(JoinArgs):
    partner_input: str
    file_type: str | None = Field(None, description="Default: the file that it first came from.")


def ancestor_lookup(
    *,
    packer_args: AncestorLookupArgs,
    inputs: Iterable[PooledInput],
    flush: bool,
    feeder_active: bool,
    catalogue: Catalogue,
) -> Iterator[PackerProposal]:
    """Pair each input with its ancestor of one file type."""

    def match(page: list[PooledInput]) -> Iterator[Match]:
        found = ancestors_of_type(catalogue, [input_.lfn for input_ in page], packer_args.file_type)
        return (_only(i, {packer_args.partner_input: found.get(i.lfn or "", [])}) for i in page)

    return _joined(inputs, match, packer_args.group_size, remainder=flush or not feeder_active)


def _only(input_: PooledInput, candidates: dict[str, list[Input]]) -> Match:
    for name, found in candidates.items():
        if len(found) != 1:
            return Reject(
                input_.id, f"it has {'several partners' if found else 'no partner'} in {name}"
            )
    return {name: found[0] for name, found in candidates.items()}


def _joined(
    inputs: Iterable[PooledInput],
    match: Callable[[list[PooledInput]], Iterator[Match]],
    size: int,
    *,
    remainder: bool,
) -> Iterator[PackerProposal]:
    def parcel(pairs: dict[int, dict[str, Input]]) -> Parcel:
        names = next(iter(pairs.values()))
        return Parcel(
            list(pairs), {name: [found[name] for found in pairs.values()] for name in names}
        )

    filling: dict[int, dict[str, Input]] = {}
    for page in pages(inputs):
        for input_, matched in zip(page, match(page), strict=True):
            if not isinstance(matched, dict):
                yield matched
                continue
            filling[input_.id] = matched
            if len(filling) == size:
                yield parcel(filling)
                filling = {}
    if filling and remainder:
        yield parcel(filling)
