"""CWL values, which nest Files and Directories in lists and records."""

from collections.abc import Iterator
from typing import Any


def objects_in(value: object) -> Iterator[dict[str, Any]]:
    """Every File, Directory and record in a value, each before those inside it."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
