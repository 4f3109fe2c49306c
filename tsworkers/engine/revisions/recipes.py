"""Whether two transformations do the same with an input: same tool, constants and packer."""

import posixpath
from functools import cache, partial

from tsworkers.compiler.essence import Essence, essence_of
from tsworkers.db import catalogue, pins, workgraphs
from tsworkers.db.pins import Pin
from tsworkers.engine.files import in_place
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.revisions import Reason
from tsworkers.storage.versions import stored_constant, stored_constants


class Recipes:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._process = cache(partial(workgraphs.process, work.db))
        self._essence = cache(self._read_essence)

    def difference(self, new: Transformation, old: Transformation) -> Reason | None:
        """What keeps the new transformation from taking over any job of the old one, if anything."""
        ours, theirs = new.definition, old.definition
        if (
            (ours.transfer, ours.driving_input) != (theirs.transfer, theirs.driving_input)
            or ours.partners.keys() != theirs.partners.keys()
            or (ours.joins, ours.flattened) != (theirs.joins, theirs.flattened)
            or not set(ours.outputs) <= set(theirs.outputs)
            or not self._same_tool(ours.process, theirs.process)
        ):
            return Reason.TOOL
        if not self._same_constants(new, old):
            return Reason.CONSTANTS
        return None if ours.packer == theirs.packer else Reason.PACKER

    def reusable(self, transformation: Transformation) -> bool:
        digest = transformation.definition.process
        return not self._mentions(digest, b"WorkReuse") or self._essence(digest).reusable

    def takes_secondary_files(self, transformation: Transformation) -> bool:
        real = not transformation.workgraph.simulated
        return real and self._mentions(transformation.definition.process, b"secondaryFiles")

    def _mentions(self, digest: str, word: bytes) -> bool:
        return bool(digest) and any(word in file for file in self._process(digest).files.values())

    def _read_essence(self, digest: str) -> Essence:
        return essence_of(self._process(digest))

    def _same_tool(self, one: str, other: str) -> bool:
        return one == other or bool(
            one and other and self._essence(one).digest == self._essence(other).digest
        )

    def _same_constants(self, new: Transformation, old: Transformation) -> bool:
        ours, theirs = (_sorted(each.definition.constants) for each in (new, old))
        if _unplaced(ours) != _unplaced(theirs):
            return False
        pairs = [
            (one.lfn, other.lfn)
            for one, other in zip(stored_constants(ours), stored_constants(theirs), strict=True)
        ]
        if new.workgraph.simulated:
            pairs = [pair for pair in pairs if not pair[0].endswith("/")]
        now = pins.vouching(self._work.db, new.workgraph.key, (lfn for lfn, _ in pairs))
        then = pins.vouching(self._work.db, old.workgraph.key, (lfn for _, lfn in pairs))
        return all(
            one in now and other in then and self._same_file(new, now[one], then[other])
            for one, other in pairs
        )

    def _same_file(self, new: Transformation, now: Pin, then: Pin) -> bool:
        if now.checksum and then.checksum:
            same = now.checksum == then.checksum
        else:
            same = now.stamp is not None and (now.size, now.stamp) == (then.size, then.stamp)
        if not (same and self.takes_secondary_files(new)):
            return same
        beside, earlier = dict(now.secondary or {}), then.secondary or {}
        # One that an expression names is on record only once a job has read it.
        if unseen := earlier.keys() - beside.keys():
            for file in catalogue.by_lfn(self._work.db, [now.lfn]).values():
                found = in_place.named_beside(self._work, file.version.original, unseen)
                pins.add_secondary(self._work.db, new.workgraph.key, new.id, {now.lfn: found})
                beside |= found
        return in_place.stamps(beside) == in_place.stamps(earlier)


def _sorted(value: object) -> object:
    if isinstance(value, list):
        return list(map(_sorted, value))
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


def _unplaced(value: object) -> object:
    """A constant's value as its job sees it: a stored file has a name, but no place."""
    if isinstance(value, list):
        return list(map(_unplaced, value))
    if not isinstance(value, dict):
        return value
    rest = {key: _unplaced(item) for key, item in value.items()}
    if (stored := stored_constant(value)) is None or value["class"] == "URL":
        return rest
    return rest | {"lfn": None, "replicas": posixpath.basename(stored.lfn.rstrip("/"))}
