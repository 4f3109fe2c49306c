"""Marking each new storage element, so that its empty mount point is never taken for it."""

from contextlib import suppress

from tsworkers.db import storage_elements
from tsworkers.db.session import Session
from tsworkers.model.errors import Unavailable
from tsworkers.settings import HOST
from tsworkers.storage import Storage
from tsworkers.storage.disk import Disk


def mark_new(db: Session, storage: Storage) -> None:
    """Only once: an element that has lost its mark, and all else, is not mounted."""
    marked = storage_elements.marked(db)
    for disk in storage:
        if (
            isinstance(disk, Disk)
            and disk.name != HOST
            and (disk.name, disk.url("/")) not in marked
        ):
            with suppress(Unavailable):
                if storage_elements.holds_replicas(db, disk.name):
                    disk.check_reachable()
                disk.mark()
                storage_elements.record(db, disk.name, disk.url("/"))
