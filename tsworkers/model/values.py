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
