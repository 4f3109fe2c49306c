"""The rows of new inputs: fed ones, their ranges, and the children of a split."""

from collections.abc import Sequence

from tsworkers.db.inputs import InputRow
from tsworkers.model import places
from tsworkers.model.cells import count_in
from tsworkers.model.identity import Json, input_hash
from tsworkers.model.jobs import Portion
from tsworkers.model.ranges import RANGE_KEY, Ranges

_LARGEST = 2**53
# In the descriptor of a file that came again under a name that had been fed, with other bytes.
VERSION_KEY = "file_version"


def input_row(
    lfn: str | None, lfn_size: int, descriptor: Json | None, place: str | None = None
) -> Json:
    """Build the row of a new input. Raises ValueError or TypeError if it cannot be stored."""
    if not (isinstance(lfn_size, int) and 0 <= lfn_size < _LARGEST):
        raise ValueError(f"lfn_size must be a number of bytes, not {lfn_size!r}")
    if not (isinstance(lfn, str | None) and isinstance(descriptor, dict | None)):
        raise TypeError("an input's lfn must be text, and its descriptor a dict")
    if place is not None and not (isinstance(place, str) and place.isprintable()):
        raise TypeError("an input's place must be printable text")
    if lfn is None and not descriptor:
        raise ValueError("an input needs an LFN or a descriptor")
    return {
        "hash": input_hash(lfn, descriptor),
        "lfn": lfn,
        "lfn_size": lfn_size,
        "events": _stated_events(descriptor or {}) or 0,
        "descriptor": descriptor or {},
        "place": place,
    }


def cut(ranges: Ranges | None, rows: Sequence[Json]) -> Sequence[Json]:
    """Turn the rows that a feeder gave into a transformation's inputs: their ranges, if it has any.

    One that cannot be cut stays whole, for its packer to reject.
    """
    return [part for row in rows for part in _ranges_of(ranges, row)] if ranges else rows


def _ranges_of(ranges: Ranges, row: Json) -> list[Json]:
    if not (bounds := ranges.of(row["descriptor"])):
        return [row | {"mask": row.get("mask")}]
    total, parts = bounds[-1][1], []

    def share(amount: int, start: int, stop: int) -> int:
        return amount * stop // total - amount * start // total if total else amount

    for at, (start, stop) in enumerate(bounds):
        part = input_row(
            row["lfn"],
            share(row["lfn_size"], start, stop),
            row["descriptor"] | {RANGE_KEY: [start, stop]},
            row["place"] and places.of_part(row["place"], at, len(bounds)),
        )
        mask = sorted([*(row.get("mask") or ()), RANGE_KEY])
        parts.append(part | {"events": share(row["events"], start, stop), "mask": mask})
    return parts


def child_rows(parent: InputRow, portions: Sequence[Portion]) -> list[Json]:
    """Build the rows of a split input's children.

    Portions that do not state their bytes or events share what the others leave.
    """
    sizes = _shared_out(parent.lfn_size, [portion.lfn_size for portion in portions])
    events = _shared_out(parent.events, [_stated_events(portion.data) for portion in portions])
    rows = []
    for at, (portion, size, count) in enumerate(zip(portions, sizes, events, strict=True)):
        if portion.lfn not in (None, parent.lfn):
            raise ValueError("a portion names a file other than its parent's")
        place = places.of_part(parent.place, at, len(portions))
        row = input_row(parent.lfn, size, parent.descriptor | portion.data, place)
        mask = sorted({*(parent.mask or ()), *portion.data})
        rows.append(row | {"events": count, "mask": mask, "parent_id": parent.id})
    return rows


def _stated_events(descriptor: Json) -> int | None:
    return count_in(descriptor.get("events"))


def _shared_out(total: int, stated: list[int | None]) -> list[int]:
    left, takers = max(total - sum(filter(None, stated)), 0), stated.count(None)
    shares = []
    for share in stated:
        if share is None:
            shares.append(left // takers)
            left, takers = left - shares[-1], takers - 1
        else:
            shares.append(share)
    return shares
