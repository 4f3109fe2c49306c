"""The feeder for files that already exist, which are registered where they are."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from typing import Self

from pydantic import Field, NonNegativeInt, ValidationInfo, model_validator

from tsworkers.model.errors import BadRequest
from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json, storable
from tsworkers.model.proposals import FeederProposal, Input, NoMoreInputs, Replica, SetFeederState
from tsworkers.settings import HOST
from tsworkers.storage import Storage, lfn_in_place
from tsworkers.storage.disk import Entry

BOOKMARK_EVERY = 1000


class FilesArgs(Strict):
    glob: str = Field(min_length=1)
    storage: str = HOST
    directory: str = Field("/", description="What `glob` is relative to: the document's folder.")
    scouting_files: NonNegativeInt = 10

    @model_validator(mode="after")
    def _beside_the_document(self, info: ValidationInfo) -> Self:
        document_directory = (info.context or {}).get("directory")
        if document_directory and self.storage == HOST:
            given = self.directory if "directory" in self.model_fields_set else ""
            self.directory = posixpath.normpath(posixpath.join(document_directory, given))
        return self

    def find(self, storage: Storage) -> list[Entry]:
        # The part before the first wildcard is a plain path, and may climb with `..`.
        fixed = re.split(r"[*?[]", self.glob, maxsplit=1)[0].rpartition("/")
        directory = posixpath.normpath(posixpath.join("/", self.directory, fixed[0] + fixed[1]))
        pattern = self.glob[len(fixed[0] + fixed[1]) :]
        if ".." in pattern.split("/"):
            raise BadRequest(f"the glob '{self.glob}' may not have '..' after a wildcard.")
        return storage[self.storage].glob(directory, pattern)

    def survey(self, storage: Storage) -> str:
        entries = self.find(storage)
        if not entries:
            raise BadRequest(
                f"the glob '{self.glob}' matches no file in {self.directory}. "
                "Correct the pattern; `**/` searches folders at any depth."
            )
        digest = hashlib.sha256()
        for entry in entries:
            if storable(entry.path, len(entry.path)) != entry.path:
                raise BadRequest(f"the name {entry.path!a} is not UTF-8. Rename the file.")
            digest.update(f"{entry.path}\0{entry.size}\0{entry.modified_ns}\0".encode())
        return digest.hexdigest()


def files(
    *,
    feeder_args: FilesArgs,
    feeder_state: Json,
    scouting: bool,
    replay_to: Json | None,
    storage: Storage,
) -> Iterator[FeederProposal]:
    """The files that match a glob, in the order of their paths."""
    entries = feeder_args.find(storage)
    if scouting:
        entries = entries[: feeder_args.scouting_files]
    if replay_to is not None:
        entries = [entry for entry in entries if entry.path <= replay_to.get("last", "")]
    entries = [entry for entry in entries if entry.path > feeder_state.get("last", "")]
    for count, entry in enumerate(entries, 1):
        yield Input(
            lfn=lfn_in_place(feeder_args.storage, entry.path),
            lfn_size=entry.size,
            replica=Replica(feeder_args.storage, entry.path),
        )
        if count % BOOKMARK_EVERY == 0 or count == len(entries):
            yield SetFeederState({"last": entry.path})
    yield NoMoreInputs()
