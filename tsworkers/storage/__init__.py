"""Storage elements: where the bytes of files are."""

from collections.abc import Iterator
from pathlib import Path

from tsworkers.model.errors import BadRequest, suggest
from tsworkers.model.jobs import WORKGRAPHS_DIRECTORY
from tsworkers.settings import HOST, Settings
from tsworkers.storage.disk import Disk
from tsworkers.storage.element import Element
from tsworkers.storage.remote import Remote


class Storage:
    """The installation's storage elements, by name."""

    def __init__(self, settings: Settings) -> None:
        self._elements: dict[str, Element] = {
            name: Disk(name, Path(element.url), confined=not settings.local)
            if element.url.startswith("/")
            else Remote(name, element)
            for name, element in settings.storage.items()
        }
        if settings.local:
            self._elements[HOST] = Disk(HOST, Path("/"))

    def __contains__(self, name: str) -> bool:
        return name in self._elements

    def __iter__(self) -> Iterator[Element]:
        return iter(self._elements.values())

    def __getitem__(self, name: str) -> Element:
        if name == HOST and name not in self:
            raise BadRequest(
                "This server reads files only from its storage elements. Put the files on one, "
                f"and name it with `storage`. {suggest('', self._elements)}"
            )
        if name not in self:
            raise BadRequest(
                f"No storage element is named '{name}'. {suggest(name, self._elements)}"
            )
        return self._elements[name]


def lfn_in_place(storage: str, path: str) -> str:
    """The name under which a file is registered where it already is."""
    return path if storage == HOST else f"/{storage}{path}"


def replica_path(lfn: str) -> str:
    """Return the path for a file's copy, chosen so that it cannot overwrite somebody else's file."""
    return lfn if lfn.startswith(WORKGRAPHS_DIRECTORY) else f"/replicas{lfn}"
