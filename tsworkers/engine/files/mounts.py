"""Writing a marker file on each new disk, to tell the disk from its empty mount point."""

from contextlib import suppress

from tsworkers.db import storage_elements
from tsworkers.db.session import Session
from tsworkers.model.errors import Unavailable
from tsworkers.settings import HOST
from tsworkers.storage import Storage
from tsworkers.storage.disk import Disk


def mark_new(db: Session, storage: Storage) -> None:
    """Write the marker on each disk that has never had one.

    It is written only once: a disk that is later found empty is taken to be unmounted.
    """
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
