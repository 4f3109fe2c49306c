"""What every storage element can do. Paths start with `/` and are relative to its root."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tsworkers.checksums import blocks_of, checksum_of
from tsworkers.model.errors import BadRequest, Unavailable
from tsworkers.model.limits import MIB

BLOCK_BYTES = 8 * MIB


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    size: int
    modified_ns: int
    # Unlike the time of modification, a copy cannot set this back.
    changed_ns: int
    # An object store's, or a digest of a folder's parts.
    tag: str | None = None
    executable: bool = False
    link: bool = False
    # Of a folder: all that is in it, at any depth. The path of a folder ends in `/`.
    parts: tuple["Entry", ...] = field(default=(), compare=False, repr=False)

    @property
    def stamp(self) -> str:
        return self.tag or str(self.modified_ns)

    def has_stamp(self, stamp: str | None) -> bool:
        if self.tag and stamp and stamp.isdigit():
            # An object that is on record by its time, which S3 gives to the second.
            return int(stamp) // 10**9 == self.modified_ns // 10**9
        return stamp == self.stamp


class Element(ABC):
    """Every method raises Unavailable if the element cannot be used."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def url(self, path: str) -> str: ...

    def local_path(self, path: str) -> Path | None:
        """Where a file is on this machine, if the element is mounted here."""
        return None

    @abstractmethod
    def check_reachable(self) -> None: ...

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """Describe a file, or return None if the element is reachable but the file does not exist."""

    @abstractmethod
    def tree(self, directory: str) -> list[Entry] | None:
        """All in a folder, dot files and folders too, sorted by path. None if there is no folder."""

    def examine(self, path: str) -> Entry | None:
        """As `stat`, but a path that ends in `/` means a folder with all that is in it."""
        if not path.endswith("/"):
            return self.stat(path)
        if (parts := self.tree(path)) is None:
            return None
        tag = _digest((part.path.removeprefix(path), part.size, part.stamp) for part in parts)
        return Entry(path, sum(part.size for part in parts), 0, 0, tag, parts=tuple(parts))

    def size(self, path: str) -> int | None:
        entry = self.stat(path)
        return None if entry is None else entry.size

    @abstractmethod
    def glob(self, directory: str, pattern: str) -> list[Entry]:
        """The files that match a pattern, which is relative to a directory, sorted by path.

        It gives all of them, or raises.
        """

    @abstractmethod
    def read(self, path: str) -> Iterator[bytes]: ...

    def checksum(self, path: str) -> str:
        if path.endswith("/"):
            return folder_checksum(self.checksums(path))
        return checksum_of(self.read(path))

    def checksums(self, folder: str) -> dict[str, str | None]:
        """The checksum of each file in a folder, by its relative name. A folder in it has None."""
        return {
            part.path.removeprefix(folder): None
            if part.path.endswith("/")
            else self.checksum(part.path)
            for part in self.tree(folder) or ()
        }

    @abstractmethod
    def write(self, path: str, blocks: Iterable[bytes], *, executable: bool = False) -> None:
        """Store a file durably. It appears whole, or if `blocks` raises, not at all."""

    def put(self, source: Path, path: str, *, may_link: bool) -> str:
        """Store a file of this machine. Returns its stamp there."""
        self.write(path, blocks_of(source))
        return self.written(path, source.stat().st_size).stamp

    def written(self, path: str, size: int) -> Entry:
        entry = self.examine(path)
        if entry is None or entry.size != size:
            raise Unavailable(f"Storage element '{self.name}' did not keep a file whole.")
        return entry

    @abstractmethod
    def remove(self, path: str) -> None: ...

    @abstractmethod
    def remove_directory(self, path: str) -> None: ...

    @abstractmethod
    def make_folder(self, path: str) -> None:
        """An object store has no empty folders, and does nothing."""

    def discard(self, path: str) -> None:
        """Remove a file, or with a path that ends in `/`, a Directory."""
        (self.remove_directory if path.endswith("/") else self.remove)(path)

    def _relative(self, path: str) -> str:
        if ".." in path.split("/"):
            raise BadRequest(f"A path on storage element '{self.name}' may not hold '..': {path}")
        return path.strip("/")


def folder_checksum(checksums: Mapping[str, str | None]) -> str:
    return _digest((name, checksum or True) for name, checksum in checksums.items())


def _digest(parts: Iterable[object]) -> str:
    return f"tree:{hashlib.sha256(ascii(list(parts)).encode()).hexdigest()}"
