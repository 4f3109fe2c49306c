"""The feeder for files that already exist, which are registered where they are."""

import hashlib
import json
import posixpath
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, ValidationInfo, model_validator

from tsworkers.plugins import (
    HOST,
    PAGE,
    BadRequest,
    Entry,
    FeederProposal,
    Input,
    Json,
    NoInput,
    NoMoreInputs,
    Replica,
    SetFeederState,
    Storage,
    Strict,
    file_key,
    lfn_in_place,
    read_rows_at,
    storable,
    with_decimals_as_numbers,
)

# A drain waits for this many files that are being written at once. The state has room for their keys.
MOST_STILL_WRITTEN = 10_000


class Found(NamedTuple):
    entry: Entry
    descriptor: Json
    # The two as text.
    identity: str
    # Set for a list's row.
    place: str | None = None

    @property
    def order(self) -> str:
        return self.place or self.identity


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
    allow_empty: bool = False
    decimals_as_numbers: bool = Field(
        False, description="Read a list's `3.0` as 3, and `1.10` as 1.1."
    )
    _found: list[Found] | None = None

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
        """List the matching files. The result is cached, so the storage is listed only once."""
        if self._found is None:
            self._found = self._search(storage)
        return self._found

    def _search(self, storage: Storage) -> list[Found]:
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
        found: dict[str, Found] = {}
        for entry, row in read_rows_at(
            storage[self.storage], path, self.file_column, skip_missing=self.watch
        ):
            values = (
                with_decimals_as_numbers(row.values) if self.decimals_as_numbers else row.values
            )
            identity = f"{entry.path} {json.dumps(values, sort_keys=True)}"
            found.setdefault(identity, Found(entry, values, identity, row.place))
        return list(found.values())

    def survey(self, storage: Storage) -> str:
        found = self.find(storage)
        if not (found or self.watch or self.allow_empty):
            nothing = (
                f"the glob '{self.glob}' matches no file in {self.directory}"
                if self.glob
                else f"the list '{self.listing}' names no file"
            )
            raise NoInput(f"{nothing}. Correct it; in a glob, `**/` searches folders at any depth.")
        digest = hashlib.sha256()
        for entry, _, identity, _ in found:
            if storable(entry.path, len(entry.path)) != entry.path:
                raise BadRequest(f"the name {entry.path!a} is not UTF-8. Rename the file.")
            digest.update(f"{identity}\0{entry.size}\0{entry.modified_ns}\0".encode())
        # A watched folder is meant to change between one `run` and the next.
        return "watched" if self.watch else digest.hexdigest()

    @property
    def sheet(self) -> str | None:
        """The same for two feeders that read columns of one list, whose files pair by row."""
        return self.listing and f"{self.storage}:{_path(self.directory, self.listing)}"

    def expected(self, storage: Storage) -> Iterator[Input]:
        return map(self.as_input, [] if self.watch else self.find(storage))

    def as_input(self, file: Found) -> Input:
        entry = file.entry
        replica = Replica(self.storage, entry.path, entry.modified_ns, entry.tag)
        return Input(
            lfn_in_place(self.storage, entry.path), file.descriptor, entry.size, replica, file.place
        )


def files(
    *,
    feeder_args: FilesArgs,
    feeder_state: Json,
    scouting: bool,
    replay_to: Json | None,
    draining: bool,
    storage: Storage,
) -> Iterator[FeederProposal]:
    """The files that match a glob, in the order of their paths, or those of a list, row by row."""
    watch = feeder_args.watch
    now = time.time_ns()
    settled, found = now - int(feeder_args.settle_seconds * 1e9), feeder_args.find(storage)
    found = _as_begun(found, replay_to or feeder_state)
    drain, unsettled = dict[str, Any](), False
    if watch and draining:
        drain = {"drain": feeder_state.get("drain") or _note_drain(found, now)}
        found = _there_at(drain["drain"], found)
        # An earlier slice of this pass may have left out a file, which then takes another pass.
        resumed = "last" in feeder_state and feeder_state.get("unsettled", True)
        unsettled = resumed or any(file.entry.changed_ns > settled for file in found)
        drain["unsettled"] = unsettled
    if watch:
        until = settled if replay_to is None else replay_to.get("settled", 0)
        found = [file for file in found if file.entry.changed_ns <= until]
    elif replay_to is not None:
        found = [file for file in found if file.order <= replay_to.get("last", "")]
    sampled = scouting and (len(found) >= feeder_args.scouting_files or not watch)
    if scouting:
        found = found[: feeder_args.scouting_files]
    found = [file for file in found if file.order > feeder_state.get("last", "")]
    for count, file in enumerate(found, 1):
        yield feeder_args.as_input(file)
        if count % PAGE == 0 or (count == len(found) and not watch):
            yield SetFeederState(feeder_state | drain | {"last": file.order})
    # A new file may sort anywhere, so each pass starts over. Only a whole one vouches for a time.
    whole = not (scouting or "last" in feeder_state)
    if watch and replay_to is None:
        vouched = min(settled, drain["drain"]["at"]) if drain else settled
        yield SetFeederState(
            drain | {"settled": vouched if whole else feeder_state.get("settled", 0)}
        )
    if sampled or (drain and not unsettled) or replay_to is not None or not watch:
        yield NoMoreInputs()


def _as_begun(found: list[Found], state: Json) -> list[Found]:
    """0.1.0 fed a list in the order of its paths. One that it began, whose bookmark is a path, goes on so."""
    if not state.get("last", "").startswith("/"):
        return found
    return sorted((file._replace(place=None) for file in found), key=lambda file: file.order)


def _note_drain(found: list[Found], now: int) -> Json:
    """Record when a drain began, and which files were newest then.

    A file that is still being written will later seem newer than the drain, but must still be fed.
    """
    newest = sorted(found, key=lambda file: -file.entry.changed_ns)[:MOST_STILL_WRITTEN]
    return {"at": now, "newest": [file_key(file.entry.path) for file in newest]}


def _there_at(drain: Json, found: list[Found]) -> list[Found]:
    newest = set(drain["newest"])
    return [
        f for f in found if f.entry.changed_ns <= drain["at"] or file_key(f.entry.path) in newest
    ]


def _path(directory: str, name: str) -> str:
    return posixpath.normpath(posixpath.join("/", directory, name))
