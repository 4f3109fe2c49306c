"""The node's side of the `data` backend: copies and removals, each recorded as it happens.

A replica is on record as unavailable before its bytes are written or deleted, so whenever this
process dies, the catalogue promises no file that is not there and knows of every one that is.
"""

import time
from collections.abc import Iterable, Iterator
from threading import Event

from tsworkers.db import catalogue, loans, locks, replicas
from tsworkers.db.session import Database, Record, Session
from tsworkers.model.definition import Transfer
from tsworkers.model.errors import Refused, TsworkersError, Unavailable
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
from tsworkers.storage import Storage, replica_path
from tsworkers.storage.element import Corrupt, Element, Verified


class _Cancelled(TsworkersError):
    pass


class Mover:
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
                        reason = storable(str(error))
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
        """A transfer's effect stands, whatever becomes of its parcel."""

    def _transfer(self, db: Session, job: Job, lfn: str | None, stop: Event) -> None:
        transfer = job.transfer
        if transfer is None or transfer.operation == "index":
            return
        if lfn is None or not (family := catalogue.family(db, lfn)):
            raise Refused("the file is not in the catalogue")
        for file_id in family:
            with locks.file(db, file_id):
                if transfer.operation == "remove":
                    self._remove(db, job, transfer, file_id)
                else:
                    for storage in transfer.storages:
                        self._replicate(db, job, catalogue.by_id(db, file_id), storage, stop)

    def _replicate(self, db: Session, job: Job, file: Record, storage: str, stop: Event) -> None:
        sources = dict(file.replicas or ())
        if (own := sources.pop(storage, None)) is not None:
            if self._storage[storage].size(own) == file.size:
                return
            if not sources:
                raise Refused("its only replica is damaged")
        replicas.expect(db, file.id, storage, replica_path(file.lfn))
        outage, damage = None, "the file has no replica to copy"
        for source, path in sources.items():
            try:
                checksum = _copy(file, self._storage[source], path, self._storage[storage], stop)
            except Unavailable as error:
                outage = error
            except Corrupt as error:
                damage = f"the replica on {source} is damaged: {error}"
            else:
                replicas.record_arrived(db, job.transformation_id, file.id, storage, checksum)
                return
        # A replica that could not be reached may be a sound one.
        raise outage or Refused(damage)

    def _remove(self, db: Session, job: Job, transfer: Transfer, file_id: int) -> None:
        file = catalogue.by_id(db, file_id)
        storages = transfer.storages or None
        kept = [
            (name, path) for name, path in file.replicas or () if storages and name not in storages
        ]
        # The catalogue's word is not enough: the bytes that are to remain must be there.
        if file.replicas and not any(
            self._storage[name].size(path) == file.size for name, path in kept
        ):
            if not transfer.last_replica:
                raise Refused(
                    "it is the file's last replica. Copy it elsewhere, or set `allow_last_replica`"
                )
            if loans.needed_elsewhere(db, job.transformation_id, [file.lfn]):
                raise Refused("another live workgraph needs the file")
        for name, path in replicas.mark_going(db, [file.id], storages):
            self._storage[name].remove(path)
        replicas.record_removed(db, [file.id], storages, counted_for=job.transformation_id)


def _copy(file: Record, source: Element, path: str, target: Element, stop: Event) -> str:
    """Returns the checksum of what was copied."""
    if source.stat(path) is None:
        raise Corrupt("it is missing")
    blocks = Verified(_until(stop, source.read(path)), file.size, file.checksum)
    target.write(copy := replica_path(file.lfn), blocks)
    if target.size(copy) != file.size:
        raise Unavailable(f"Storage element '{target.name}' did not keep the copy whole.")
    return blocks.checksum


def _until(stop: Event, blocks: Iterable[bytes]) -> Iterator[bytes]:
    for block in blocks:
        if stop.is_set():
            raise _Cancelled("cancelled")
        yield block
