"""Checking that a file is still the version on record. Whatever trusts a file comes here."""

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
        """What to record, if anything, so that a `stat` will do next time."""
        version, location, entry = self.version, self.location, self.entry
        if version.outdated or location.stamp == entry.stamp:
            return None
        return Restamp(
            version.lfn, entry.size, version.checksum, location.storage, location.stamp, entry.stamp
        )

    def check_again(self) -> None:
        """After the file was used. Raises Changed."""
        seen = self.version.model_copy(update={"size": self.entry.size})
        check(self.element, seen, self.location._replace(stamp=self.entry.stamp))


def check(element: Element, version: Version, location: Location, *, read: bool = False) -> Found:
    """A `stat` is enough while it agrees. When it does not, or with `read`, a known checksum decides.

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
    """An original is its owner's to change. What we stored should never."""
    ours = location.copied or version.lfn.startswith(WORKGRAPHS_DIRECTORY)
    return Changed(DAMAGED if ours else CHANGED)


@lru_cache(256)
def _checksum(element: Element, entry: Entry) -> str:
    """So that a constant that was only touched is not read again for each job."""
    return element.checksum(entry.path)


def find(
    storage: Storage, version: Version, preferred: Collection[str] = (), *, read: bool = False
) -> Found:
    """The first replica that holds the version: a preferred one, or else one on a mounted disk."""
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
    """A secondary file that is not on record, as it is now."""
    path = posixpath.join(posixpath.dirname(primary.path), name)
    element = storage[primary.storage]
    if (entry := element.examine(path) or element.examine(f"{path}/")) is None:
        return None
    location = Location(primary.storage, entry.path, entry.stamp)
    lfn = lfn_in_place(primary.storage, entry.path)
    return Found(Version(lfn=lfn, size=entry.size, replicas=[location]), location, element, entry)


def secondary_files(
    storage: Storage, primary: Location, patterns: Iterable[str]
) -> dict[str, Version]:
    names = {secondary_name(posixpath.basename(primary.path), pattern) for pattern in patterns}
    found = {name: find_beside(storage, primary, name) for name in sorted(names)}
    return {name: file.version for name, file in found.items() if file}


def stored_constant(value: dict[str, Any]) -> Version | None:
    """The name of a constant that is on a storage element, and for a Directory its place."""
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
    """Its LFN, and those under which its replicas could have been registered in place."""
    names = {version.lfn}
    for name, path, *_ in version.replicas:
        local = storage[name].local_path(path) if name in storage else None
        names.update([lfn_in_place(name, path), *([str(local)] if local else [])])
    return list(names)
