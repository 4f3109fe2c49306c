"""Checking that a file is still the version on record, before anything relies on it."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from tsworkers.model.errors import Refused, Unavailable
from tsworkers.model.jobs import WORKGRAPHS_DIRECTORY
from tsworkers.model.naming import secondary_name
from tsworkers.model.values import objects_in
from tsworkers.model.versions import Location, Restamp, Version
from tsworkers.storage import Storage, lfn_in_place
from tsworkers.storage.element import Element, Entry

MISSING = "is missing from its storage"
CHANGED = "has changed since it was recorded"
DAMAGED = "is damaged: its bytes have changed since they were stored"
NO_REPLICA = "has no replica in the catalogue"


class Changed(Refused):
    """A replica is gone, or holds other bytes. The message goes after the file's name."""


class Found(NamedTuple):
    """A replica that holds a version's bytes."""

    version: Version
    location: Location
    element: Element
    entry: Entry

    @property
    def restamp(self) -> Restamp | None:
        """Return the new stamp to record, if any, so that a `stat` is enough next time."""
        version, location, entry = self.version, self.location, self.entry
        if version.outdated or location.stamp == entry.stamp:
            return None
        return Restamp(
            version.lfn, entry.size, version.checksum, location.storage, location.stamp, entry.stamp
        )

    def check_again(self) -> None:
        """Check the replica again after it was used, and raise Changed if it differs."""
        seen = self.version.model_copy(update={"size": self.entry.size})
        check(self.element, seen, self.location._replace(stamp=self.entry.stamp))


def check(element: Element, version: Version, location: Location, *, read: bool = False) -> Found:
    """Check that a replica holds a version, and raise Changed if not.

    A matching `stat` is enough. If it differs, or with `read`, the recorded checksum decides.

    A file with neither a stamp nor a checksum on record is taken as it is.
    """
    if (entry := element.examine(location.path)) is None:
        raise Changed(MISSING)
    if version.checksum is None:
        same = location.stamp is None or (
            entry.size == version.size and entry.has_stamp(location.stamp)
        )
    elif entry.size != version.size:
        same = False
    elif read:
        same = element.checksum(entry.path) == version.checksum
    else:
        same = entry.has_stamp(location.stamp) or _checksum(element, entry) == version.checksum
    if not same:
        raise other_bytes(version, location)
    return Found(version, location, element, entry)


def other_bytes(version: Version, location: Location) -> Changed:
    """Build the error for wrong bytes: "changed" for a user's original, "damaged" for a file we stored."""
    ours = location.copied or version.lfn.startswith(WORKGRAPHS_DIRECTORY)
    return Changed(DAMAGED if ours else CHANGED)


@lru_cache(256)
def _checksum(element: Element, entry: Entry) -> str:
    """Compute a checksum, cached so that a touched constant is not read again for each job."""
    return element.checksum(entry.path)


def find(
    storage: Storage, version: Version, preferred: Collection[str] = (), *, read: bool = False
) -> Found:
    """Find a replica that holds the version, trying preferred ones first, then mounted disks."""
    replicas = [replica for replica in version.replicas if replica.storage in storage]
    if len(replicas) > 1:
        replicas.sort(
            key=lambda r: (
                r.storage not in preferred,
                not storage[r.storage].local_path(r.path),
                r.copied,
            )
        )
    outage, faults = None, []
    for replica in replicas:
        try:
            return check(storage[replica.storage], version, replica, read=read)
        except Unavailable as error:
            outage = error
        except Changed as error:
            faults.append(str(error))
    # A replica that could not be reached may be a sound one.
    absent = MISSING if version.replicas else NO_REPLICA
    raise outage or Changed(next((fault for fault in faults if fault != MISSING), absent))


def find_beside(storage: Storage, primary: Location, name: str) -> Found | None:
    """Find the current version of a secondary file that is not on record, beside its primary."""
    path = posixpath.join(posixpath.dirname(primary.path), name)
    element = storage[primary.storage]
    if (entry := element.examine(path) or element.examine(f"{path}/")) is None:
        return None
    location = Location(primary.storage, entry.path, entry.stamp)
    lfn = lfn_in_place(primary.storage, entry.path)
    return Found(Version(lfn=lfn, size=entry.size, replicas=[location]), location, element, entry)


def secondary_names(primary: Location | None, patterns: Iterable[str]) -> set[str]:
    name = primary and posixpath.basename(primary.path)
    return {secondary_name(name, pattern) for pattern in patterns} if name else set()


def stored_constant(value: dict[str, Any]) -> Version | None:
    """Return a constant's LFN, and a Directory's location, or None if it is not on a storage element."""
    if value.get("class") in ("File", "URL") and "lfn" in value:
        return Version(lfn=value["lfn"])
    if value.get("class") == "Directory" and "replicas" in value:
        storage, path = value["replicas"][0]
        folder = Location(storage, f"{path.rstrip('/')}/")
        return Version(lfn=lfn_in_place(storage, folder.path), replicas=[folder])
    return None


def stored_constants(constants: object) -> Iterator[Version]:
    return filter(None, map(stored_constant, objects_in(constants)))


def names_of(storage: Storage, version: Version) -> list[str]:
    """List a file's LFN, and the LFNs under which its replicas could have been registered in place."""
    names = {version.lfn}
    for name, path, *_ in version.replicas:
        local = storage[name].local_path(path) if name in storage else None
        names.update([lfn_in_place(name, path), *([str(local)] if local else [])])
    return list(names)
