"""Choosing what a payload may not write to."""

import os
from collections.abc import Iterable
from pathlib import Path

from tsworkers.settings import HOST
from tsworkers.storage.element import Element, Entry

# Where programs expect to write, wherever their inputs are.
SYSTEM_FOLDERS = ("/dev", "/dev/shm", "/proc", "/tmp", "/var/tmp")


class Protection:
    """Paths are text here, which is several times as quick as pathlib for a large merge."""

    def __init__(self, job_directory: Path, writable: Iterable[Path]) -> None:
        self.writable = [str(job_directory), *SYSTEM_FOLDERS, *map(os.path.realpath, writable)]
        self._read_only: set[str] = set()

    @property
    def read_only(self) -> list[str]:
        """Without those that lie within another."""
        kept: list[str] = []
        for path in sorted(self._read_only, key=lambda path: f"{path}/"):
            if not (kept and _within(path, kept[-1])):
                kept.append(path)
        return kept

    def cover(self, element: Element, entry: Entry, *, with_folder: bool) -> None:
        """A stored file or Directory, with its whole storage element. On `host`, at most its folder.

        Tools that work in place leave files beside their input, or replace it.
        """
        if (local := element.local_path(entry.path)) is None:
            return
        if element.name != HOST:
            self.cover_storage(element, entry.path)
        if with_folder:
            self._cover_highest(local.parent, local)
        self.cover_path(local)
        for part in entry.parts:
            if part.link and (link := element.local_path(part.path)):
                self.cover_path(link)

    def cover_storage(self, element: Element, path: str) -> None:
        if (root := element.local_path("/")) and (local := element.local_path(path)):
            self._cover_highest(root, local)

    def cover_path(self, path: Path) -> None:
        self._read_only.add(os.path.realpath(path))

    def _cover_highest(self, top: Path, bottom: Path) -> None:
        """The highest folder from `top` down to `bottom` that holds nothing writable."""
        folder = os.path.realpath(top)
        for part in bottom.parts[len(top.parts) :]:
            if not any(_within(path, folder) for path in self.writable):
                if folder in self._read_only or os.path.isdir(folder):  # noqa: PTH112
                    self._read_only.add(folder)
                return
            folder = os.path.realpath(f"{folder}/{part}")


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
