"""Taking a long stream a page at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
# Enough to spread the cost of a bulk look-up or a bookmark, and little to hold in memory.
PAGE = 1000


def pages(items: Iterable[T], size: int = PAGE) -> Iterator[list[T]]:
    stream = iter(items)
    while page := list(islice(stream, size)):
        yield page
