"""Registering files where they are, and pinning the versions that a workgraph works with."""

from collections.abc import Iterable, Mapping, Sequence

from tsworkers.db import catalogue, pins
from tsworkers.db.catalogue import FileRow
from tsworkers.db.pins import Pin
from tsworkers.engine.work import Work
from tsworkers.model.entities import Workgraph
from tsworkers.model.versions import Existing, Location, Version
from tsworkers.storage import versions
from tsworkers.storage.versions import Changed


def register(work: Work, files: Sequence[Existing]) -> None:
    if new := update_known(work, files):
        catalogue.add_in_place(work.db, new)


def update_known(work: Work, files: Sequence[Existing]) -> list[Existing]:
    """Update the records of the files that are already in the catalogue, and return the others."""
    known = catalogue.by_lfn(work.db, (file.lfn for file in files))
    for file in files:
        row = known.get(file.lfn)
        if row and row.stream_id is None and not _on_record(row, file):
            _update(work, row, file)
    return [file for file in files if file.lfn not in known]


def _on_record(row: FileRow, file: Existing) -> bool:
    return (
        row.size == file.size
        and file.checksum in (None, row.checksum)
        and Location(file.storage, file.path, file.stamp) in row.replicas
    )


def _update(work: Work, row: FileRow, file: Existing) -> None:
    element = work.runtime.storage[file.storage]
    # It may have been removed or changed since it was listed; the next listing will tell.
    if (entry := element.stat(file.path)) is None or not entry.has_stamp(file.stamp):
        return
    if file.checksum and row.checksum:
        same = file.checksum == row.checksum
    else:
        try:
            versions.check(element, row.version, Location(file.storage, file.path, row.stamp))
            same = True
        except Changed:
            same = False
    catalogue.record_in_place(work.db, row.id, file, same_bytes=same)


def pins_for(work: Work, patterns: Sequence[str], files: Iterable[Existing | FileRow]) -> list[Pin]:
    """Build a pin for each file's given version, with the secondary files that are beside it now."""
    return [
        Pin(
            file.lfn, file.size, file.stamp, file.checksum, _secondary(work, patterns, file) or None
        )
        for file in files
    ]


def _secondary(work: Work, patterns: Sequence[str], file: Existing | FileRow) -> dict[str, Version]:
    if not patterns:
        return {}
    if isinstance(file, Existing):
        original: Location | None = Location(file.storage, file.path)
    else:
        # An output's are in the catalogue.
        original = file.version.original if file.stream_id is None else None
    return named_beside(work, original, versions.secondary_names(original, patterns))


def named_beside(work: Work, original: Location | None, names: Iterable[str]) -> dict[str, Version]:
    """The present versions of those of these secondary files that are beside a file."""
    storage = work.runtime.storage
    if original is None or original.storage not in storage:
        return {}
    found = {name: versions.find_beside(storage, original, name) for name in sorted(names)}
    return {name: file.version for name, file in found.items() if file}


def stamps(secondary: Mapping[str, Version]) -> dict[str, tuple[int, str | None]]:
    """What tells the versions of some secondary files apart, wherever they are."""
    return {name: (file.size, file.replicas[0].stamp) for name, file in secondary.items()}


def missing_pins(
    work: Work, workgraph: Workgraph, lfns: Iterable[str]
) -> tuple[list[Pin], set[str]]:
    """Return new pins for the files that lack one, and the LFNs whose pin is of another version."""
    standing = pins.standing(work.db, workgraph.key, lfns)
    new = [file for file in standing if not file.pinned]
    outdated = {file.lfn for file in standing if file.outdated}
    if patterns := workgraph.secondary_patterns:
        rows = catalogue.by_lfn(work.db, (file.lfn for file in new))
        return pins_for(work, patterns, rows.values()), outdated
    return [Pin(file.lfn, file.size, file.stamp, file.checksum) for file in new], outdated
