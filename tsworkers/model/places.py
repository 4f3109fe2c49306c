"""Places: text that sorts inputs as their feeder gave them, and says which fed input each came from.

A fed input's place is its *root*. A job's output has the place of the job's first input. Where that would
give several files one place, as for portions or a job's many files, each gets a suffix.
"""

from collections.abc import Iterable

from tsworkers.model.identity import file_key

SUFFIX = "/"


def of_number(number: int) -> str:
    return f"{number:012x}"


def of_row(line: int, cells: Iterable[object]) -> str:
    """The place of a sheet's row. Its cells are part of it, so that a row that moves pairs with no other."""
    return f"{of_number(line)}.{file_key(repr(sorted(map(str, cells)))):016x}"


def of_source(position: int, place: str) -> str:
    """The place of an entry in a union of streams, which has them source by source."""
    return f"{position:02x}.{place}"


def of_part(place: str, position: int, count: int) -> str:
    """The place of one of several things that came from one."""
    return place if count == 1 else f"{place}{SUFFIX}{position:06x}-{count:x}"


def root(place: str) -> str:
    return place.partition(SUFFIX)[0]


def covers(place: str, other: str) -> bool:
    """Whether `other` is `place` itself, or a part of it."""
    return other == place or other.startswith(place + SUFFIX)
