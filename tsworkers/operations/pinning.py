"""Pinning the file versions that a workgraph uses: at submission, and when inputs are reset."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from tsworkers.db import catalogue, parcels, pins, replicas, waits, workgraphs
from tsworkers.db.catalogue import FileRow
from tsworkers.db.inputs import InputRow
from tsworkers.db.pins import Pin
from tsworkers.engine.files import in_place
from tsworkers.engine.work import Work
from tsworkers.model import limits
from tsworkers.model.definition import CompiledWorkgraph
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import BadRequest
from tsworkers.model.identity import file_key
from tsworkers.model.statuses import InputStatus
from tsworkers.model.versions import Existing, Location, Version
from tsworkers.storage import versions


@dataclass
class SubmittedVersions:
    constants: list[Pin] = field(default_factory=list)
    # The files that each fed input is to bring.
    expected: dict[str, list[Pin]] = field(default_factory=dict)


def at_submission(work: Work, compiled: CompiledWorkgraph, *, simulated: bool) -> SubmittedVersions:
    patterns = [] if simulated else compiled.definition.secondary_patterns
    in_place.register(work, compiled.files)
    values = [transformation.definition.constants for transformation in compiled.transformations]
    named = {constant.lfn: constant for constant in versions.stored_constants(values)}
    folders = [constant for constant in named.values() if constant.replicas and not simulated]
    files = catalogue.by_lfn(work.db, named)
    budget = 0 if simulated else limits.CHECKSUMMED_CONSTANT_BYTES
    # With a checksum, a constant that was touched, or changed and put back, is known to be the same.
    for file in sorted(files.values(), key=lambda file: file.size):
        if file.checksum is None and (budget := budget - file.size) > 0:
            _record_checksum(work, file.version)
    constants = in_place.pins_for(work, patterns, catalogue.by_lfn(work.db, files).values())
    for folder in folders:
        constants.append(pin := _folder_pin(work, folder, budget))
        budget -= pin.size
    expected = {
        name: in_place.pins_for(work, patterns, found) for name, found in compiled.expected.items()
    }
    return SubmittedVersions(constants, expected)


def _record_checksum(work: Work, version: Version) -> None:
    with suppress(versions.Changed):
        found = versions.find(work.runtime.storage, version)
        (storage, path, *_), entry = found.location, found.entry
        checksum = found.element.checksum(path)
        in_place.register(
            work, [Existing(version.lfn, entry.size, storage, path, entry.stamp, checksum)]
        )


def _folder_pin(work: Work, folder: Version, budget: int) -> Pin:
    storage, path, *_ = folder.replicas[0]
    element = work.runtime.storage[storage]
    if (entry := element.examine(path)) is None:
        raise BadRequest(f"There is no Directory {path} on '{storage}'. Correct its location.")
    checksum = element.checksum(path) if entry.size < budget else None
    return Pin(folder.lfn, entry.size, entry.stamp, checksum, location=(storage, path))


def as_they_are_now(
    work: Work, transformation: Transformation, inputs: Iterable[InputRow]
) -> list[Pin]:
    """Register the present version of these inputs' files and partners, and return pins for them.

    An output is left out: only what its job made counts.
    """
    if transformation.workgraph.simulated:
        return []
    rows = list(inputs)
    lfns = {row.lfn for row in rows} | _partners(work, transformation, rows)
    found = []
    for file in catalogue.by_lfn(work.db, lfns).values():
        now = as_it_is_now(work, file)
        if now and _may_accept(
            work, transformation, file.lfn, Location(now.storage, now.path, file.stamp)
        ):
            found.append(now)
    in_place.register(work, found)
    return in_place.pins_for(work, transformation.workgraph.secondary_patterns, found)


def as_it_is_now(work: Work, file: FileRow) -> Existing | None:
    """What is where a file was registered. None if nothing is, and for an output."""
    original = next((r for r in replicas.on_record(work.db, file.id) if not r.copied), None)
    if file.stream_id or not original:
        return None
    if (entry := work.runtime.storage[original.storage].stat(original.path)) is None:
        return None
    return Existing(file.lfn, entry.size, original.storage, entry.path, entry.stamp)


def _partners(
    work: Work, transformation: Transformation, inputs: list[InputRow]
) -> set[str | None]:
    """Return the LFNs of the partners that these inputs had in their last parcels."""
    if not transformation.definition.partners:
        return set()
    ids = {row.id for row in inputs}
    return {
        partner["lfn"]
        for parcel in parcels.by_id(
            work.db, filter(None, (row.parcel_id for row in inputs))
        ).values()
        for found in parcel.partners.values()
        for id_, partner in zip(parcel.input_ids, found, strict=False)
        if id_ in ids
    }


def _may_accept(work: Work, transformation: Transformation, lfn: str, original: Location) -> bool:
    """Whether a file's current version may be pinned for this transformation.

    A removal may accept it only if each transformation that it waits for has pinned the same bytes,
    or still has the file in quarantine.
    """
    if not transformation.definition.removes:
        return True
    awaited = {wait.member for wait in transformation.definition.after}
    for other in workgraphs.transformations(work.db, transformation.workgraph.key):
        quarantined = waits.statuses(work.db, other.id, [file_key(lfn)]).get(file_key(lfn), ())
        if other.name in awaited and InputStatus.PROBLEMATIC not in quarantined:
            version = pins.versions(work.db, transformation.workgraph.key, other.id, [lfn])[lfn]
            try:
                versions.check(
                    work.runtime.storage[original.storage], version, version.original or original
                )
            except versions.Changed:
                return False
    return True
