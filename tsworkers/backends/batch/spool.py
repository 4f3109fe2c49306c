"""The directory in which payloads wait for their nodes, and outcomes for the complete role."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from tsworkers.backends.batch import file_transfer
from tsworkers.backends.batch.scheduler import Scheduler
from tsworkers.db.batch_jobs import BatchJob
from tsworkers.home import Home
from tsworkers.job.batch_files import MANIFEST, SCRIPT, BatchFiles, Manifest
from tsworkers.job.logs import tail
from tsworkers.model import limits
from tsworkers.model.definition import Process
from tsworkers.model.errors import Unavailable
from tsworkers.model.identity import storable
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.settings import HOST, Settings, StorageElement
from tsworkers.settings.batch import Batch
from tsworkers.storage import Storage

# Only the installation's settings go into it: nothing of a document does.
_SCRIPT = """\
#!/bin/bash
{prologue}
readonly tsworkers_directory=$PWD tsworkers_position=$position
export PATH={path}
set -e
{setup}
exec {python} -m tsworkers.job.node "$tsworkers_directory" "$tsworkers_position"
"""


class Spool:
    """Holds a directory for each submission, named by its tag."""

    def __init__(self, settings: Settings, own: Batch, scheduler: Scheduler) -> None:
        self._settings = settings
        self._own = own
        self._scheduler = scheduler
        self._root = (own.spool or Home.current().root / "spool").expanduser().absolute()

    def write(self, tag: str, process: Process, jobs: Sequence[Job]) -> Path:
        directory, manifest = self._root / tag, self._manifest(process, jobs)
        script = _SCRIPT.format(
            prologue=self._scheduler.prologue,
            path=shlex.quote(self._settings.workers.path),
            setup=self._own.setup,
            python=shlex.quote(self._own.interpreter),
        )
        sender = file_transfer.Sender(Storage(self._settings), manifest)
        with self._reporting():
            # The manifest may hold a storage element's keys.
            directory.mkdir(mode=0o700, parents=True)
            (directory / MANIFEST).write_text(manifest.model_dump_json())
            (directory / SCRIPT).write_text(script)
            (directory / SCRIPT).chmod(0o700)
            for position, job in enumerate(jobs):
                batch_files = BatchFiles(directory, position)
                batch_files.job.write_text(job.model_dump_json())
                if self._scheduler.mounted is not None:
                    sender.lay_out(job, batch_files)
        return directory

    def reports(self, jobs: Sequence[BatchJob]) -> dict[str, Outcome]:
        """Read the outcomes that nodes have written, by token."""
        names = {tag: self._names(tag) for tag in {job.tag for job in jobs}}
        found = {}
        for job in jobs:
            file = self._batch_files(job).outcome
            if file.name in names[job.tag]:
                # One that is being carried back is incomplete.
                with self._reporting(), suppress(ValidationError, FileNotFoundError):
                    found[job.token] = Outcome.model_validate_json(file.read_bytes())
        return found

    def touched(self, tags: Collection[str]) -> set[str]:
        """Return the tags of the submissions in which some job has run."""
        traces = (BatchFiles(self._root, 0).log.suffix, BatchFiles(self._root, 0).outcome.suffix)
        return {tag for tag in tags if any(name.endswith(traces) for name in self._names(tag))}

    def collect(self, job: BatchJob, outcome: Outcome) -> Outcome:
        """Store the files that came back with an outcome."""
        if self._scheduler.mounted is None or (outcome.ending is Ending.LOST and not outcome.kept):
            return outcome
        with self._reporting():
            return file_transfer.receive(Storage(self._settings), self._batch_files(job), outcome)

    def log_tail(self, job: BatchJob) -> str:
        with self._reporting():
            said = tail(self._batch_files(job).log).decode(errors="replace")
        return storable(said, limits.LOG_TAIL_BYTES)

    def remove(self, tag: str) -> None:
        shutil.rmtree(self._root / tag, ignore_errors=True)

    def _manifest(self, process: Process, jobs: Sequence[Job]) -> Manifest:
        elements = dict(self._settings.storage)
        if self._settings.local:
            elements[HOST] = StorageElement(url="/")
        needed = {job.storage for job in jobs}.union(
            replica.storage
            for job in jobs
            for file in file_transfer.files_of(job)
            for replica in file.replicas
        )
        mounted = self._scheduler.mounted
        payload = self._settings.model_dump(mode="json", include={"writable", "linger_seconds"})
        manifest = Manifest(process=process, reached={}, carried=[], payload_settings=payload)
        for name in needed & elements.keys():
            url = elements[name].url
            if mounted is not None and name not in mounted and url.startswith("/"):
                manifest.carried.append(name)
            else:
                manifest.reached[name] = {"url": url, "options": elements[name].revealed_options()}
        return manifest

    def _batch_files(self, job: BatchJob) -> BatchFiles:
        return BatchFiles(self._root / job.tag, job.position)

    def _names(self, tag: str) -> set[str]:
        """List a submission's directory once, since a stat of each file is slow on a shared disk."""
        with self._reporting(), suppress(FileNotFoundError):
            return set(os.listdir(self._root / tag))  # noqa: PTH208
        return set()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            setting = f"{self._scheduler.name.lower()}.spool"
            raise Unavailable(f"The spool cannot be used: {error}. Check {setting}.") from error
