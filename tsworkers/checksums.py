"""SHA-256, as the catalogue writes it."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from tsworkers.model.errors import Refused
from tsworkers.model.limits import MIB


class Corrupt(Refused):
    """The bytes that were read are not those on record."""


class Verified:
    """Passes blocks through, and raises before the end of the stream if the checksum is wrong."""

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


def checksum_of(blocks: Iterable[bytes]) -> str:
    verified = Verified(blocks)
    for _ in verified:
        pass
    return verified.checksum
