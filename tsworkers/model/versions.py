"""A file's version: which bytes a name stands for, and how to tell that they are still there."""

from typing import NamedTuple

from pydantic import BaseModel, Field

from tsworkers.model.proposals import Replica


class Location(NamedTuple):
    """One replica. The path of a Directory ends in `/`."""

    storage: str
    path: str
    # Its modification time, or an object store's tag, when it last held the right bytes.
    stamp: str | None = None
    # Whether a data transformation copied it there.
    copied: bool = False


class Version(BaseModel):
    """What a file must hold to be trusted, and where to look for it."""

    lfn: str
    size: int = 0
    checksum: str | None = None
    # None if nobody has looked.
    executable: bool | None = None
    # An output's CWL format, if it has one.
    format: str | None = Field(None, exclude_if=lambda value: value is None)
    replicas: list[Location] = Field(default_factory=list)
    # By their names beside it. They are part of its version.
    secondary: dict[str, "Version"] = Field(default_factory=dict)
    # Whether the catalogue has since recorded other bytes under this name.
    outdated: bool = False

    @property
    def original(self) -> Location | None:
        """The replica where the file was found or made, or None if that has been removed."""
        return next((replica for replica in self.replicas if not replica.copied), None)


class Restamp(NamedTuple):
    """A replica that holds the right bytes, under another stamp than the one on record."""

    lfn: str
    size: int
    checksum: str | None
    storage: str
    old: str | None
    new: str


class Existing(NamedTuple):
    """A file that is to be registered where it is."""

    lfn: str
    size: int
    storage: str
    path: str
    stamp: str | None
    checksum: str | None = None


def existing(lfn: str, size: int, replica: Replica) -> Existing:
    stamp = replica.tag or (None if replica.modified_ns is None else str(replica.modified_ns))
    return Existing(lfn, size, replica.storage, replica.path, stamp)
