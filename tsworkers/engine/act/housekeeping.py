"""Removing a transformation's files and rows, in resumable batches and never by pattern."""

from collections.abc import Collection

from tsworkers.db import cleanup, counters, dependents, parcels, replicas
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
        return bool(workgraph.definition.user_job and archiving and done)

    def remove_files(self, outputs: Collection[str], resume: Json) -> Progress:
        work, transformation, db = self._work, self._transformation, self._work.db
        # Every file is checked before the first goes, so that a blocked removal has removed nothing.
        if "removed" not in resume:
            for files, bookmark in output_pages(
                work, transformation, outputs, resume.get("checked", {})
            ):
                if needed := needed_elsewhere(work, transformation, files):
                    return Progress(
                        None, [f"workgraph {user} needs {lfn}" for lfn, user in needed.items()]
                    )
                if work.out_of_time:
                    return Progress({"checked": bookmark})
        for files, bookmark in output_pages(
            work, transformation, outputs, resume.get("removed", {})
        ):
            ids = [file.id for file in files]
            for storage, path, *_ in replicas.mark_going(db, ids):
                work.runtime.storage[storage].remove(path)
            replicas.record_removed(db, ids)
            if work.out_of_time:
                return Progress({"removed": bookmark})
        return Progress(None)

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
        if not resume and (successor := dependents.live_successor(work.db, transformation.id)):
            return Progress(None, [f"workgraph {successor} feeds what {transformation.name} left"])
        # The catalogue outlives archiving, but has nothing to say of cancelled or simulated work.
        files_too = (
            transformation.workgraph.status is WorkgraphStatus.CANCELLING
            or transformation.workgraph.simulated
        )
        deleted, size = resume.get("deleted", 0), _DELETE_FACTOR * work.settings.batch_size
        while count := cleanup.delete_some(work.db, transformation.id, size, files_too=files_too):
            deleted += count
            if work.out_of_time:
                return Progress({"deleted": deleted})
        with work.batch(transformation.workgraph.key, exclusive=True) as batch:
            counters.delete(batch.db, transformation.id)
        return Progress(None)
