"""Adding existing files to the catalogue, where they are."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from tsworkers.db import catalogue
from tsworkers.engine.files import in_place, mounts
from tsworkers.engine.work import Work
from tsworkers.model.errors import BadRequest, Refused
from tsworkers.model.identity import Json, input_hash
from tsworkers.model.paging import pages
from tsworkers.model.reports import Changed
from tsworkers.model.requests import NewFiles
from tsworkers.model.versions import Existing
from tsworkers.model.wording import plural
from tsworkers.storage import lfn_in_place
from tsworkers.storage.element import Element, Entry
from tsworkers.storage.lists import read_list_at, with_decimals_as_numbers

# In a table, the LFN of the file that this one was made from.
PARENT_COLUMN = "parent"


@dataclass(frozen=True)
class _New:
    entry: Entry
    metadata: Json
    parents: list[str]


def add(work: Work, request: NewFiles) -> Changed:
    """Everything is checked before the first file is registered."""
    element = work.runtime.storage[request.storage]
    mounts.mark_new(work.db, work.runtime.storage)
    work.db.allow_idling()
    new: dict[str, _New] = {}
    for file in _found(element, request):
        lfn = lfn_in_place(element.name, file.entry.path)
        try:
            input_hash(lfn, file.metadata)
        except ValueError as error:
            raise BadRequest(f"Cannot register {lfn!a}: {error}. Nothing was added.") from None
        if new.setdefault(lfn, file) != file:
            raise BadRequest(f"{lfn} is given twice, with different metadata. Nothing was added.")
    known = _check_against_catalogue(work, new)
    for page in pages(new.items()):
        files = [
            Existing(
                lfn,
                file.entry.size,
                element.name,
                file.entry.path,
                file.entry.stamp,
                element.checksum(file.entry.path) if request.checksum else None,
            )
            for lfn, file in page
        ]
        rows = [
            {"lfn": lfn, "metadata": known.get(lfn) or file.metadata, "parents": file.parents}
            for lfn, file in page
        ]
        unknown = in_place.update_known(work, files)
        # Together, so that no query sees a file without its metadata or its parents.
        with work.db.transaction():
            catalogue.add_in_place(work.db, unknown)
            catalogue.describe(work.db, rows)
    return Changed(
        message=f"Registered {plural(len(new) - len(known), 'file')}, besides {len(known):,} already known.",
        count=len(new),
    )


def _found(element: Element, request: NewFiles) -> Iterator[_New]:
    for written in request.paths:
        path = posixpath.normpath(f"/{written.lstrip('/')}")
        if not (entries := list(filter(None, [element.stat(path)])) or element.glob(path, "**/*")):
            raise BadRequest(
                f"There is no file at or under {path} on '{element.name}'. Nothing was added."
            )
        yield from (_New(entry, request.metadata, request.parents) for entry in entries)
    if request.table:
        for entry, values in read_list_at(element, request.table, request.file_column):
            parent = values.pop(PARENT_COLUMN, None)
            yield _New(
                entry,
                request.metadata | values,
                [*request.parents, *([str(parent)] if parent else [])],
            )


def _check_against_catalogue(work: Work, new: dict[str, _New]) -> dict[str, Json]:
    """Check new files against the catalogue, and return the metadata of those already in it."""
    known: dict[str, Json] = {}
    for page in pages(new):
        for lfn, row in catalogue.by_lfn(work.db, page).items():
            known[lfn] = row.metadata
            # Metadata is part of an input's identity: changed, the file would be processed again.
            given = new[lfn].metadata
            same = not given or row.metadata in ({}, given, with_decimals_as_numbers(given))
            if row.stream_id or not same:
                raise Refused(
                    f"{lfn} already has other metadata, "
                    f"which cannot change: {row.metadata}. Nothing was added."
                )
        parents = {parent for lfn in page for parent in new[lfn].parents}
        for parent in parents - catalogue.ids_by_lfn(work.db, parents).keys():
            raise BadRequest(
                f"The parent {parent} is not in the catalogue. Add it first. Nothing was added."
            )
    return known
