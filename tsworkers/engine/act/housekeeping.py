"""Removing a transformation's files and rows, in resumable batches and never by pattern."""

from collections.abc import Collection, Sequence

from tsworkers.db import (
    cleanup,
    counters,
    dependents,
    locks,
    parcels,
    records,
    replicas,
    workgraphs,
)
from tsworkers.db.catalogue import FileRow
from tsworkers.db.cleanup import Rows
from tsworkers.engine.files.stored import needed_elsewhere, output_pages
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.jobs import SANDBOX, job_directory
from tsworkers.model.statuses import ParcelStatus, WorkgraphStatus
from tsworkers.ports import Progress

# What a terminal parcel leaves in its own directory that nothing has registered.
_LEFTOVERS = {
    ParcelStatus.DONE: f"/{SANDBOX}",
    ParcelStatus.PARTIALLY_DONE: f"/{SANDBOX}",
    ParcelStatus.FAILED: "",
    ParcelStatus.CANCELLED: "",
}
# Deleting a row costs a small fraction of any other work on one.
_DELETE_FACTOR = 10


class Housekeeper:
    def __init__(self, work: Work, transformation: Transformation) -> None:
        self._work = work
        self._transformation = transformation

    @property
    def _keeps_its_job(self) -> bool:
        """Whether to keep a finished user job's parcel and sandbox when it is archived.

        Its Directory and plain outputs are in the sandbox, which the parcel lists.
        """
        workgraph = self._transformation.workgraph
        archiving = workgraph.status is WorkgraphStatus.ARCHIVING and not workgraph.simulated
        done = self._transformation.parcels.count(ParcelStatus.DONE)
        return bool(workgraph.definition.user_job and archiving and done and not workgraph.deletion)

    def remove_files(self, outputs: Collection[str], resume: Json) -> Progress:
        work, transformation, db = self._work, self._transformation, self._work.db
        # Every file is checked before the first goes, so that a blocked removal has removed nothing.
        if "removed" not in resume:
            for files, bookmark in output_pages(
                work, transformation, outputs, resume.get("checked", {})
            ):
                if needs := self.needs_of_others(files):
                    return Progress(None, needs)
                if work.out_of_time:
                    return Progress({"checked": bookmark})
        for files, bookmark in output_pages(
            work, transformation, outputs, resume.get("removed", {})
        ):
            with db.transaction():
                locks.sharing(db, exclusive=False)
                ids = [file.id for file in self._ours_alone(files)]
                going = replicas.mark_going(db, ids)
            for storage, path, *_ in going:
                work.runtime.storage[storage].discard(path)
            replicas.record_removed(db, ids)
            if work.out_of_time:
                return Progress({"removed": bookmark})
        return Progress(None)

    def needs_of_others(self, files: Sequence[FileRow]) -> list[str]:
        """Say which of these files cannot go yet, since another workgraph reads them."""
        needed = needed_elsewhere(self._work, self._transformation, self._ours_alone(files))
        return [f"workgraph {user} needs {lfn}" for lfn, user in needed.items()]

    def _ours_alone(self, files: Sequence[FileRow]) -> list[FileRow]:
        """A shared file goes with the last workgraph that has it."""
        holders = dependents.holders(self._work.db, self._transformation.id, (f.id for f in files))
        shared = {holder.file_id for holder in holders}
        return [file for file in files if file.id not in shared]

    def remove_leftovers(self, resume: Json) -> Progress:
        work, transformation, bookmark = self._work, self._transformation, dict(resume)
        if (
            transformation.workgraph.simulated
            or transformation.definition.transfer
            or self._keeps_its_job
        ):
            return Progress(None)
        size = work.settings.batch_size
        for status, part in _LEFTOVERS.items():
            while page := parcels.in_status(
                work.db, transformation.id, status, size, bookmark.get(status, 0)
            ):
                for parcel in page:
                    if parcel.token and (parcel.kept or not part):
                        directory = job_directory(transformation.directory, parcel.id, parcel.token)
                        work.runtime.storage[parcel.storage].remove_directory(directory + part)
                bookmark[status] = page[-1].id
                if work.out_of_time:
                    return Progress(bookmark)
        return Progress(None)

    def delete_rows(self, resume: Json) -> Progress:
        work, transformation = self._work, self._transformation
        if self._keeps_its_job:
            return Progress(None)
        workgraph = transformation.workgraph
        # The catalogue and the records outlive archiving, but not for cancelled or simulated work.
        if workgraph.status is WorkgraphStatus.CANCELLING or workgraph.simulated:
            kinds = list(Rows)
        else:
            kinds = [Rows.WORKING]
            if "deleted" not in resume and (unsaved := self._save_records(resume)) is not None:
                return Progress(unsaved)
        deleted, size = resume.get("deleted", 0), _DELETE_FACTOR * work.settings.batch_size
        while count := cleanup.delete_some(work.db, transformation.id, size, *kinds):
            deleted += count
            if work.out_of_time:
                return Progress({"deleted": deleted})
        with work.batch(transformation.workgraph.key, exclusive=True) as batch:
            counters.delete(batch.db, transformation.id)
        return Progress(None)

    def _save_records(self, resume: Json) -> Json | None:
        """Copy what a revision needs of the rows that are about to go. Returns a bookmark if unfinished."""
        work, transformation, bookmark = self._work, self._transformation, dict(resume)
        size = _DELETE_FACTOR * work.settings.batch_size
        # A step that reduces has kept its records as it went.
        needless = transformation.workgraph.deletion or transformation.definition.reduces
        for status in () if needless else records.SAVED_STATUSES:
            while last := records.save_page(
                work.db, transformation.id, status, bookmark.get(status, 0), size
            ):
                bookmark[status] = last
                if work.out_of_time:
                    return bookmark
        workgraphs.update_transformation(work.db, transformation.id, recorded=True)
        return None
