"""The node's side of the `data` backend: copies and removals, each recorded as it happens.

A replica is on record as unavailable before its bytes are written or deleted, so whenever this
process dies, the catalogue promises no file that is not there and knows of every one that is.
"""

import time
from collections.abc import Iterator
from threading import Event

from tsworkers.checksums import Corrupt, Verified
from tsworkers.db import catalogue, dependents, locks, pins, replicas, workgraphs
from tsworkers.db.catalogue import FileRow
from tsworkers.db.session import Database, Session
from tsworkers.model.definition import Transfer
from tsworkers.model.errors import Refused, TsworkersError
from tsworkers.model.identity import storable
from tsworkers.model.jobs import (
    Ending,
    InPortions,
    Job,
    Outcome,
    StatusReport,
    Usage,
    Whole,
)
from tsworkers.model.versions import Location
from tsworkers.storage import Storage, replica_path, versions
from tsworkers.storage.element import Element
from tsworkers.storage.versions import CHANGED, Changed, Found

_NEEDED = "another live workgraph needs the file"


class _Cancelled(TsworkersError):
    pass


class TransferRunner:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def run(self, job: Job, stop: Event) -> Outcome:
        started = time.monotonic()
        entries: dict[int, Whole | InPortions] = {
            i.id: Whole(action="NOT_TRIED") for i in job.inputs
        }
        ending, reason = Ending.FAILED, ""
        try:
            with self._database.session() as db:
                db.allow_idling()
                for input_ in job.inputs:
                    try:
                        self._transfer(db, job, input_.lfn, stop)
                        entries[input_.id] = Whole(action="SUCCESS")
                    except Refused as error:
                        subject = "the file " if isinstance(error, Changed) else ""
                        reason = storable(f"{subject}{error}")
                        entries[input_.id] = Whole(action="FAILURE", reason=reason)
        except TsworkersError as error:
            # An outage is no fault of the files, and has the larger budget of a lost job.
            ending = Ending.CANCELLED if isinstance(error, _Cancelled) else Ending.LOST
            reason = storable(str(error))
        usage = Usage(wall_seconds=time.monotonic() - started)
        if any(entry.action == "SUCCESS" for entry in entries.values()):
            return Outcome(ending=Ending.SUCCEEDED, usage=usage, report=StatusReport(entries))
        return Outcome(ending=ending, reason=reason, usage=usage)

    def discard(self, job: Job) -> None:
        """Do nothing: a finished copy or removal is not undone, whatever becomes of its parcel."""

    def _transfer(self, db: Session, job: Job, lfn: str | None, stop: Event) -> None:
        transfer = job.transfer
        if transfer is None or transfer.operation == "index":
            return
        if lfn is None or not (family := catalogue.family(db, lfn)):
            raise Refused("the file is not in the catalogue")
        key = workgraphs.key_of_transformation(db, job.transformation_id) or 0
        for file_id in family:
            with locks.file(db, file_id):
                file = catalogue.by_id(db, file_id)
                if pins.versions(db, key, job.transformation_id, [file.lfn])[file.lfn].outdated:
                    raise Changed(CHANGED)
                if transfer.operation == "remove":
                    self._remove(db, job, transfer, file)
                else:
                    for storage in transfer.storages:
                        self._replicate(db, job, file, self._storage[storage], stop)

    def _replicate(
        self, db: Session, job: Job, file: FileRow, target: Element, stop: Event
    ) -> None:
        sources = [replica for replica in file.replicas if replica.storage != target.name]
        for there in set(file.replicas) - set(sources):
            try:
                pins.restamp(
                    db, filter(None, [versions.check(target, file.version, there).restamp])
                )
                return
            except Changed:
                # An original is never replaced: it may hold somebody's newer work.
                if not (there.copied and sources):
                    raise
        replicas.expect(db, file.id, target.name, path := replica_path(file.lfn))
        while True:
            found = versions.find(
                self._storage, file.version.model_copy(update={"replicas": sources})
            )
            executable = bool(file.executable or found.entry.executable)
            try:
                checksum = _copy(found, target, path, stop, executable=executable)
                break
            except (Corrupt, Changed):
                sources.remove(found.location)
                if not sources:
                    raise versions.other_bytes(file.version, found.location) from None
        copy = Location(target.name, path, target.written(path, found.entry.size).stamp)
        pins.restamp(db, filter(None, [found.restamp]))
        if not replicas.record_arrived(
            db, job.transformation_id, file, copy, checksum, executable=executable
        ):
            raise Refused("the file was registered anew while it was being copied")

    def _remove(self, db: Session, job: Job, transfer: Transfer, file: FileRow) -> None:
        storages, known = transfer.storages or None, replicas.on_record(db, file.id)
        going = [replica for replica in known if not storages or replica.storage in storages]
        staying = [replica for replica in known if replica not in going]
        # A user's file that has changed holds bytes that nobody has processed. An output is only damaged.
        theirs = [replica for replica in going if not replica.copied and file.stream_id is None]
        originals = list(filter(None, (self._unchanged(file, replica) for replica in theirs)))
        if staying and (originals or set(going) & set(file.replicas)):
            self._require_sound(file, [replica for replica in staying if replica in file.replicas])
        elif file.replicas and not staying:
            self._require_dispensable(db, job, transfer, file)
        # The reading may have taken hours.
        for original in originals:
            original.check_again()
        with db.transaction():
            locks.sharing(db, exclusive=False)
            holders = [] if staying else dependents.holders(db, job.transformation_id, [file.id])
            if any(holder.needs_it for holder in holders):
                raise Refused(_NEEDED)
            # It goes with the last workgraph that has it.
            if any(holder.delivers for holder in holders):
                return
            places = replicas.mark_going(db, [file.id], storages)
        for name, path, *_ in places:
            self._storage[name].discard(path)
        replicas.record_removed(db, [file.id], storages, counted_for=job.transformation_id)

    def _unchanged(self, file: FileRow, original: Location) -> Found | None:
        """Check the original's bytes. Return None if it is gone, and raise Changed if they differ."""
        element = self._storage[original.storage]
        if element.examine(original.path) is None:
            return None
        return versions.check(element, file.version, original, read=True)

    def _require_sound(self, file: FileRow, staying: list[Location]) -> None:
        """Refuse a removal unless a remaining replica is intact, judged by reading its bytes."""
        try:
            rest = file.version.model_copy(update={"replicas": staying})
            versions.find(self._storage, rest, read=True)
        except Changed:
            raise Refused(
                "it is the file's last replica that is sound: the others are missing, damaged or "
                "of another version. Copy it again, or write this removal off"
            ) from None

    def _require_dispensable(
        self, db: Session, job: Job, transfer: Transfer, file: FileRow
    ) -> None:
        if not transfer.last_replica:
            raise Refused(
                "it is the file's last replica. Copy it elsewhere, or set `allow_last_replica`"
            )
        names = {file.lfn: versions.names_of(self._storage, file.version)}
        if dependents.needed_elsewhere(db, job.transformation_id, names):
            raise Refused(_NEEDED)


def _copy(found: Found, target: Element, path: str, stop: Event, *, executable: bool) -> str:
    """Copy a file or a Directory, and return its checksum. It must be the one on record."""
    source, expected = found.location.path, found.version.checksum
    if not path.endswith("/"):
        blocks = Verified(_read(found, source, stop), found.entry.size, expected)
        target.write(path, blocks, executable=executable)
        return blocks.checksum
    target.remove_directory(path)
    target.make_folder(path)
    for part in found.entry.parts:
        if (copy := path + part.path.removeprefix(source)).endswith("/"):
            target.make_folder(copy)
        else:
            target.write(copy, _read(found, part.path, stop), executable=part.executable)
    if (checksum := target.checksum(path)) != expected:
        found.check_again()
        raise Refused(
            f"'{target.name}' did not keep the Directory whole; it may not hold empty folders"
        )
    return checksum


def _read(found: Found, path: str, stop: Event) -> Iterator[bytes]:
    for block in found.element.read(path):
        if stop.is_set():
            raise _Cancelled("cancelled")
        yield block
    if path == found.location.path:
        found.check_again()
