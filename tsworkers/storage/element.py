"""What every storage element can do. Paths start with `/` and are relative to its root."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tsworkers.model.errors import BadRequest, Refused
from tsworkers.model.limits import MIB

BLOCK_BYTES = 8 * MIB


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    size: int
    modified_ns: int
    # Unlike the time of modification, a copy cannot set this back.
    changed_ns: int


class Corrupt(Refused):
    """The bytes that were read are not those on record."""


class Verified:
    """Passes blocks on, and raises before the end is seen if they are not the expected ones."""

    def __init__(
        self, blocks: Iterable[bytes], size: int | None = None, checksum: str | None = None
    ) -> None:
        self._blocks = blocks
        self._expected = (size, checksum)
        self.checksum = ""

    def __iter__(self) -> Iterator[bytes]:
        digest, size = hashlib.sha256(), 0
        for block in self._blocks:
            digest.update(block)
            size += len(block)
            yield block
        self.checksum = f"sha256:{digest.hexdigest()}"
        if self._expected[0] not in (None, size) or self._expected[1] not in (None, self.checksum):
            raise Corrupt("its size or checksum is not the one in the catalogue")


def blocks_of(file: Path) -> Iterator[bytes]:
    with file.open("rb", buffering=0) as stream:
        while block := stream.read(MIB):
            yield block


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
        """None if the element is there and the file is not."""

    def size(self, path: str) -> int | None:
        entry = self.stat(path)
        return None if entry is None else entry.size

    @abstractmethod
    def glob(self, directory: str, pattern: str) -> list[Entry]:
        """The files that match a pattern, which is relative to a directory, sorted by path."""

    @abstractmethod
    def read(self, path: str) -> Iterator[bytes]: ...

    def checksum(self, path: str) -> str:
        verified = Verified(self.read(path))
        for _ in verified:
            pass
        return verified.checksum

    @abstractmethod
    def write(self, path: str, blocks: Iterable[bytes]) -> None:
        """Store a file durably. It appears whole, or if `blocks` raises, not at all."""

    def put(self, source: Path, path: str, *, may_link: bool) -> None:
        self.write(path, blocks_of(source))

    @abstractmethod
    def remove(self, path: str) -> None: ...

    @abstractmethod
    def remove_directory(self, path: str) -> None: ...

    def _relative(self, path: str) -> str:
        if ".." in path.split("/"):
            raise BadRequest(f"A path on storage element '{self.name}' may not hold '..': {path}")
        return path.strip("/")
