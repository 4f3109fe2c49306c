"""Running one job from its inputs to its outcome."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from tsworkers.cwl import run as cwl
from tsworkers.cwl.load import InvalidProcess, LoadedProcess, load
from tsworkers.job.binding import Binder
from tsworkers.job.causes import cause
from tsworkers.job.checks import Checks, FilesChanged
from tsworkers.job.errors import JobFailed
from tsworkers.job.logs import tail
from tsworkers.job.payload import Machine, Payload
from tsworkers.job.protection import Protection
from tsworkers.job.results import Results
from tsworkers.job.staging import Stager
from tsworkers.model import limits
from tsworkers.model.definition import Process
from tsworkers.model.errors import BadRequest, Unavailable
from tsworkers.model.identity import storable
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.model.resources import Figures
from tsworkers.settings import Settings
from tsworkers.storage import Storage

T = TypeVar("T")
logger = logging.getLogger(__name__)

# Waiting out a storage outage keeps finished work, and stops the slot from failing job after job.
STORAGE_PATIENCE_SECONDS = 3600
WARM_PROCESSES = 64


class Runner:
    """Runs jobs one after another, keeping their processes loaded."""

    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        path: str,
        fetch: Callable[[str], Process],
        cache: Path | None = None,
    ) -> None:
        self._cache = cache
        self._storage = Storage(settings)
        self._writable = settings.writable
        self._scratch = scratch
        self._fetch = fetch
        self._machine = Machine(path, settings.linger_seconds)
        self._process = lru_cache(WARM_PROCESSES)(self._load)

    def run(self, job: Job, stop: Event, gpus: str | None = None) -> Outcome:
        """Never raises: whatever goes wrong is the outcome. `gpus` names the job's own devices."""
        started = time.monotonic()
        directory = self._scratch / job.token
        outcome = Outcome(ending=Ending.SUCCEEDED)
        try:
            directory.mkdir(parents=True)
            self._run(job, stop, directory, outcome, gpus)
        except FilesChanged as error:
            error.blame(outcome)
        except (JobFailed, InvalidProcess, BadRequest) as error:
            outcome.ending, outcome.reason = Ending.FAILED, str(error.args[0])
            outcome.log_tail = outcome.log_tail or ": ".join(map(str, error.args))
        except Exception as error:
            logger.warning(
                "parcel %s is lost", job.parcel_id, exc_info=not isinstance(error, Unavailable)
            )
            outcome.ending, outcome.reason = Ending.LOST, f"the worker could not run it: {error}"
        finally:
            shutil.rmtree(directory, ignore_errors=True)
        if outcome.ending is not Ending.SUCCEEDED and stop.is_set():
            outcome.ending, outcome.reason = Ending.CANCELLED, "cancelled"
            outcome.exceeded = None
        outcome.reason = storable(outcome.reason)
        outcome.log_tail = storable(outcome.log_tail, limits.LOG_TAIL_BYTES)
        outcome.usage.wall_seconds = time.monotonic() - started
        return outcome

    def discard(self, job: Job) -> None:
        """Remove what a job stored, when its outcome will not count."""
        self._storage[job.storage].remove_directory(job.directory)

    def close(self) -> None:
        self._machine.close()

    def _load(self, digest: str) -> LoadedProcess:
        return load(self._fetch(digest), Path(tempfile.mkdtemp(dir=self._scratch)))

    def _run(
        self, job: Job, stop: Event, directory: Path, outcome: Outcome, gpus: str | None
    ) -> None:
        process = _waiting_out_outages(lambda: self._process(job.process), stop)
        checks = Checks(self._storage, job.files, job.staged_on)
        _waiting_out_outages(checks.before, stop)
        protection = Protection(directory, self._writable)
        protection.cover_storage(self._storage[job.storage], job.directory)
        stager = Stager(checks, protection, self._machine.launcher.confines, directory, self._cache)
        inputs = _waiting_out_outages(Binder(job, process, stager).input_object, stop)
        payload = Payload(
            self._machine, process, protection, directory / "log", stop, job.requirements, gpus
        )
        outcome.usage = payload.usage
        results = Results(job, self._storage[job.storage], directory)
        result = _execute(payload, inputs, stager, job.granted)
        try:
            _store(payload, result, results, outcome)
        finally:
            outcome.kept, outcome.kept_outputs = _waiting_out_outages(
                lambda: results.keep(process, result.outputs, payload.directories, payload.log),
                stop,
            )
            # Last, since an output may be a link to an input. It outranks any other failure.
            _waiting_out_outages(lambda: checks.after(stager.in_place), stop)
            checks.report(outcome)


def _execute(
    payload: Payload, inputs: dict[str, Any], stager: Stager, granted: Figures
) -> cwl.Result:
    def look_for(path: Path) -> None:
        try:
            _waiting_out_outages(lambda: stager.look_for(path), payload.stop)
        except (FilesChanged, Unavailable) as error:
            payload.outage = error
            raise

    process = payload.process
    looking = look_for if process.takes_secondary_files else None
    try:
        return cwl.run(
            process, inputs, stager.directory, payload.launch, look_for=looking, granted=granted
        )
    finally:
        # cwltool turns whatever our callbacks raise into a failure of the process.
        if payload.outage:
            raise payload.outage


def _store(payload: Payload, result: cwl.Result, results: Results, outcome: Outcome) -> None:
    try:
        if payload.verdict or not result.succeeded:
            outcome.exceeded, outcome.outgrown_mb = payload.exceeded, payload.outgrown_mb
            raise JobFailed(cause(payload, result))
        outcome.report = results.status_report(payload.process, result.outputs)
        outcome.outputs = _waiting_out_outages(
            lambda: results.store_outputs(result.outputs), payload.stop
        )
    except JobFailed as error:
        # After a command has failed, cwltool's complaints of missing outputs only bury the cause.
        complaints = [] if payload.failed else result.errors
        with payload.log.open("a", errors="replace") as log:
            if len(error.args) > 1 or complaints:
                print(*error.args, *complaints, sep="\n", file=log)
        outcome.log_tail = tail(payload.log).decode(errors="replace")
        raise


def run_alone(job: Job, process: Process, settings: Settings, stop: Event) -> Outcome:
    """Run one job in a temporary directory, with this process's own PATH."""
    with tempfile.TemporaryDirectory(prefix="tsworkers-", ignore_cleanup_errors=True) as scratch:
        path = os.environ.get("PATH", os.defpath)
        with closing(Runner(settings, Path(scratch).resolve(), path, lambda _: process)) as runner:
            return runner.run(job, stop)


def _waiting_out_outages(step: Callable[[], T], stop: Event) -> T:
    give_up = time.monotonic() + STORAGE_PATIENCE_SECONDS
    while True:
        try:
            return step()
        except Unavailable as error:
            logger.warning("%s", error)
            if stop.wait(1) or time.monotonic() > give_up:
                raise
