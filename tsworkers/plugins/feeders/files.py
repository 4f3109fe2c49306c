"""The feeder for files that already exist, which are registered where they are."""

import hashlib
import json
import posixpath
import re
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, ValidationInfo, model_validator

from tsworkers.model.errors import BadRequest
from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json, storable
from tsworkers.model.paging import PAGE
from tsworkers.model.proposals import FeederProposal, Input, NoMoreInputs, Replica, SetFeederState
from tsworkers.settings import HOST
from tsworkers.storage import Storage, lfn_in_place
from tsworkers.storage.element import Entry
from tsworkers.storage.lists import read_list_at


class Found(NamedTuple):
    entry: Entry
    descriptor: Json
    # The two as text, by which files are ordered.
    order: str


class FilesArgs(Strict):
    glob: str | None = Field(None, min_length=1)
    listing: str | None = Field(None, alias="list", min_length=1)
    file_column: str | None = None
    storage: str = HOST
    directory: str = Field(
        "/", description="What `glob` or `list` is relative to: the document's folder."
    )
    watch: bool = False
    settle_seconds: NonNegativeFloat = Field(
        60, description="A watched file must stay unchanged this long."
    )
    scouting_files: NonNegativeInt = 10

    @model_validator(mode="after")
    def _beside_the_document(self, info: ValidationInfo) -> Self:
        if (self.glob is None) == (self.listing is None):
            raise ValueError("needs either `glob` or `list`")
        document_directory = (info.context or {}).get("directory")
        if document_directory and self.storage == HOST:
            given = self.directory if "directory" in self.model_fields_set else ""
            self.directory = _path(document_directory, given)
        return self

    def find(self, storage: Storage) -> list[Found]:
        if self.glob is None:
            return self._listed(storage, _path(self.directory, self.listing or ""))
        # The part before the first wildcard is a plain path, and may climb with `..`.
        fixed = "".join(re.split(r"[*?[]", self.glob, maxsplit=1)[0].rpartition("/")[:2])
        if ".." in (pattern := self.glob[len(fixed) :]).split("/"):
            raise BadRequest(f"the glob '{self.glob}' may not have '..' after a wildcard.")
        return [
            Found(entry, {}, entry.path)
            for entry in storage[self.storage].glob(_path(self.directory, fixed), pattern)
        ]

    def _listed(self, storage: Storage, path: str) -> list[Found]:
        found = {}
        for entry, values in read_list_at(
            storage[self.storage], path, self.file_column, skip_missing=self.watch
        ):
            order = f"{entry.path} {json.dumps(values, sort_keys=True)}"
            found[order] = Found(entry, values, order)
        return [found[order] for order in sorted(found)]

    def survey(self, storage: Storage) -> str:
        found = self.find(storage)
        if not (found or self.watch):
            nothing = (
                f"the glob '{self.glob}' matches no file in {self.directory}"
                if self.glob
                else f"the list '{self.listing}' names no file"
            )
            raise BadRequest(
                f"{nothing}. Correct it; in a glob, `**/` searches folders at any depth."
            )
        digest = hashlib.sha256()
        for entry, _, order in found:
            if storable(entry.path, len(entry.path)) != entry.path:
                raise BadRequest(f"the name {entry.path!a} is not UTF-8. Rename the file.")
            digest.update(f"{order}\0{entry.size}\0{entry.modified_ns}\0".encode())
        # A watched folder is meant to change between one `run` and the next.
        return "watched" if self.watch else digest.hexdigest()


def files(
    *,
    feeder_args: FilesArgs,
    feeder_state: Json,
    scouting: bool,
    replay_to: Json | None,
    storage: Storage,
) -> Iterator[FeederProposal]:
    """The files that match a glob or stand in a list, in the order of their paths."""
    watch = feeder_args.watch
    settled = time.time_ns() - int(feeder_args.settle_seconds * 1e9)
    found = feeder_args.find(storage)
    if watch:
        until = settled if replay_to is None else replay_to.get("settled", 0)
        found = [file for file in found if file.entry.changed_ns <= until]
    elif replay_to is not None:
        found = [file for file in found if file.order <= replay_to.get("last", "")]
    sampled = scouting and (len(found) >= feeder_args.scouting_files or not watch)
    if scouting:
        del found[feeder_args.scouting_files :]
    found = [file for file in found if file.order > feeder_state.get("last", "")]
    for count, (entry, descriptor, order) in enumerate(found, 1):
        replica = Replica(feeder_args.storage, entry.path, entry.modified_ns)
        yield Input(lfn_in_place(feeder_args.storage, entry.path), descriptor, entry.size, replica)
        if count % PAGE == 0 or (count == len(found) and not watch):
            yield SetFeederState(feeder_state | {"last": order})
    if watch and replay_to is None:
        # A new file may sort anywhere, so each pass starts over. Only a whole one vouches for a time.
        whole = not (scouting or "last" in feeder_state)
        yield SetFeederState({"settled": settled if whole else feeder_state.get("settled", 0)})
    if sampled or replay_to is not None or not watch:
        yield NoMoreInputs()


def _path(directory: str, name: str) -> str:
    return posixpath.normpath(posixpath.join("/", directory, name))
