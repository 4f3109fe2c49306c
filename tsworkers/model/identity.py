"""What makes two inputs the same input, and what text the database can hold."""

from collections.abc import Mapping
from typing import Any

import rfc8785
import xxhash
from pydantic_core import to_json

from tsworkers.model import limits

Json = dict[str, Any]


def input_hash(lfn: str | None, descriptor: Mapping[str, Any] | None) -> str:
    """XXH3-128 of an input's canonical form. Raises ValueError for one that cannot be stored."""
    if lfn is not None and not 0 < len(lfn.encode()) <= limits.LFN_BYTES:
        raise ValueError(f"an LFN must have 1 to {limits.LFN_BYTES} bytes: {lfn[:80]!r}")
    canonical = _canonical(lfn, descriptor or {})
    if len(canonical) > limits.DESCRIPTOR_BYTES:
        raise ValueError(f"a descriptor may take at most {limits.DESCRIPTOR_BYTES} bytes as JSON")
    if holds_nul(canonical):
        raise ValueError("an LFN or a descriptor may not hold the NUL character")
    return xxhash.xxh3_128_hexdigest(canonical)


def _canonical(lfn: str | None, descriptor: Mapping[str, Any]) -> bytes:
    """Serialise an input as in RFC 8785. Sorted JSON usually does, at a tenth of the cost."""
    for key, value in descriptor.items():
        plain = type(value) is str or (type(value) is int and abs(value) < 2**53)
        if not (plain and type(key) is str and key.isascii()):
            return rfc8785.dumps({"Descriptor": dict(descriptor), "LFN": lfn})
    return to_json({"Descriptor": dict(sorted(descriptor.items())), "LFN": lfn})


def storable(text: str, limit: int = limits.REASON_CHARACTERS) -> str:
    """Truncate outside text, such as an exception's, and make it safe to store in PostgreSQL."""
    return text[:limit].replace("\0", "\ufffd").encode(errors="replace").decode()


def file_key(text: str) -> int:
    """A short key for an LFN, or for whatever else an input waits for."""
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


def key_of(lfn: str | None, descriptor: Mapping[str, Any]) -> int:
    """Return a key that is the same for every portion of one file, or of one seed."""
    return file_key(lfn or f"seed {seed_of(descriptor)}")


def seed_of(descriptor: Mapping[str, Any]) -> Any:
    return descriptor.get("Seed", descriptor.get("seed"))


def holds_nul(json_text: bytes) -> bool:
    """Whether JSON text contains a NUL, which PostgreSQL would store and then fail to read back."""
    return b"\\u0000" in json_text.replace(b"\\\\", b"")


def short_id(workgraph_id: str) -> str:
    # The start of a UUIDv7 is the time, which neighbours share.
    return workgraph_id[-8:]
