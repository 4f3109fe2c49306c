"""A batch node's entry point: `python -m tsworkers.job.node DIRECTORY POSITION` runs one job."""

import os
import signal
import sys
from pathlib import Path
from threading import Event

from tsworkers.job.allocation import allocated_memory_mb
from tsworkers.job.batch_files import BatchFiles
from tsworkers.job.runner import run_alone
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.model.versions import Version
from tsworkers.settings import Settings, StorageElement
from tsworkers.storage.disk import MARK

RESTARTED = Outcome(ending=Ending.LOST, reason="it was interrupted, and requeued")
# A scheduler signals all of a job's processes, and the payload may be the first to hear.
SIGNAL_SECONDS = 2


def main(batch_files: BatchFiles) -> int:
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        batch_files.started.touch(exist_ok=False)
    except FileExistsError:
        # The first run may live on, cut off from its scheduler. Only one writes under a token.
        outcome = RESTARTED
    else:
        outcome = _run(batch_files, stop)
    _hand_back(batch_files, outcome)
    return 128 + signal.SIGTERM if outcome.ending is Ending.CANCELLED else 0


def _run(batch_files: BatchFiles, stop: Event) -> Outcome:
    manifest = batch_files.manifest()
    job = Job.model_validate_json(batch_files.job.read_bytes())
    elements = {name: StorageElement(**given) for name, given in manifest.reached.items()}
    job.files = {lfn: _as_carried(batch_files, version) for lfn, version in job.files.items()}
    for name in manifest.carried:
        (batch_files.inbound / name / MARK).mkdir(parents=True, exist_ok=True)
        elements[name] = StorageElement(url=str(batch_files.inbound / name))
    settings = Settings.model_construct(storage=elements, **manifest.payload_settings)
    outcome = run_alone(job, manifest.process, settings, stop)
    if outcome.exceeded == "memory":
        outcome.outgrown_mb = max(outcome.outgrown_mb or 0, allocated_memory_mb() or 0)
    terminated = outcome.usage.exit_code in (-signal.SIGTERM, 128 + signal.SIGTERM)
    if terminated and outcome.ending is Ending.FAILED and stop.wait(SIGNAL_SECONDS):
        outcome.ending = Ending.CANCELLED
    stored = batch_files.inbound / job.storage / job.directory.lstrip("/")
    if job.storage in manifest.carried and stored.exists():
        stored.replace(batch_files.outbound)
    return outcome


def _as_carried(batch_files: BatchFiles, version: Version) -> Version:
    """A carried copy has a stamp of its own. Its original is checked where it was sent from."""
    changes: dict[str, object] = {
        "secondary": {name: _as_carried(batch_files, v) for name, v in version.secondary.items()}
    }
    if sent := batch_files.sent(version):
        changes |= {"checksum": None, "replicas": [r._replace(stamp=None) for r in sent]}
    return version.model_copy(update=changes)


def _hand_back(batch_files: BatchFiles, outcome: Outcome) -> None:
    """Whole or not at all, and never over an earlier run's."""
    if not (batch_files.outcome.exists() and batch_files.outcome.stat().st_size):
        draft = batch_files.outcome.with_suffix(f".draft-{os.getpid()}")
        draft.write_text(outcome.model_dump_json())
        draft.replace(batch_files.outcome)


if __name__ == "__main__":
    sys.exit(main(BatchFiles(Path(sys.argv[1]), int(sys.argv[2]))))
