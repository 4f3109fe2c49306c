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


def files_in(value: object) -> Iterator[dict[str, Any]]:
    return (node for node in objects_in(value) if node.get("class") in ("File", "Directory"))


def located_in(value: object, folder_uri: str) -> object:
    """Give the files of a stored value, which are named within its folder, their whole locations."""
    for file in files_in(value):
        file["location"] = f"{folder_uri}/{file['location']}"
    return value


def joined(entries: list[tuple[object, bool]]) -> object:
    """Put an array together from its entries. One that is marked as whole is not an element."""
    if len(entries) == 1 and entries[0][1]:
        return entries[0][0]
    # Among several, it is an empty row of a cross product.
    return [value for value, whole in entries if not whole]
