"""A batch node's entry point: `python -m tsworkers.job.node DIRECTORY POSITION` runs one job."""

import os
import signal
import sys
from pathlib import Path
from threading import Event

from tsworkers.job.runner import run_alone
from tsworkers.job.shipment import Shipment
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.settings import Settings, StorageElement
from tsworkers.storage import Storage

RESTARTED = Outcome(ending=Ending.LOST, reason="it was interrupted, and requeued")
# A scheduler signals all of a job's processes, and the payload may be the first to hear.
SIGNAL_SECONDS = 2


def main(shipment: Shipment) -> int:
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        shipment.started.touch(exist_ok=False)
    except FileExistsError:
        # The first run may live on, cut off from its scheduler. Only one writes under a token.
        outcome = RESTARTED
    else:
        outcome = _run(shipment, stop)
    _hand_back(shipment, outcome)
    return 128 + signal.SIGTERM if outcome.ending is Ending.CANCELLED else 0


def _run(shipment: Shipment, stop: Event) -> Outcome:
    manifest = shipment.manifest()
    job = Job.model_validate_json(shipment.job.read_bytes())
    elements = {name: StorageElement(**given) for name, given in manifest.reached.items()}
    for name in manifest.carried:
        (shipment.inbound / name).mkdir(parents=True, exist_ok=True)
        elements[name] = StorageElement(url=str(shipment.inbound / name))
    storage = Storage(Settings.model_construct(storage=elements))
    outcome = run_alone(job, manifest.process, storage, stop)
    terminated = outcome.usage.exit_code in (-signal.SIGTERM, 128 + signal.SIGTERM)
    if terminated and outcome.ending is Ending.FAILED and stop.wait(SIGNAL_SECONDS):
        outcome.ending = Ending.CANCELLED
    stored = shipment.inbound / job.storage / job.directory.lstrip("/")
    if job.storage in manifest.carried and stored.exists():
        stored.replace(shipment.outbound)
    return outcome


def _hand_back(shipment: Shipment, outcome: Outcome) -> None:
    """Whole or not at all, and never over an earlier run's."""
    if not (shipment.outcome.exists() and shipment.outcome.stat().st_size):
        draft = shipment.outcome.with_suffix(f".draft-{os.getpid()}")
        draft.write_text(outcome.model_dump_json())
        draft.replace(shipment.outcome)


if __name__ == "__main__":
    sys.exit(main(Shipment(Path(sys.argv[1]), int(sys.argv[2]))))
