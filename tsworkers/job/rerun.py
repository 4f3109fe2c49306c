"""Running a past parcel again on this machine, to debug it. Nothing is recorded."""

from pathlib import Path
from threading import Event

from tsworkers.job.runner import run_alone
from tsworkers.model.jobs import Outcome, Rerun
from tsworkers.outdir import receiving
from tsworkers.settings import Settings, StorageElement
from tsworkers.storage.disk import MARK

# The output directory, as a storage element of its own: the parcel's real outputs are not touched.
OUTDIR = "--outdir"


def rerun(past: Rerun, settings: Settings, outdir: Path) -> Outcome:
    job = past.job.model_copy(update={"storage": OUTDIR, "directory": ""})
    with receiving(outdir) as arrivals:
        (arrivals / MARK).mkdir()
        elements = settings.storage | {OUTDIR: StorageElement(url=str(arrivals))}
        here = settings.model_copy(update={"storage": elements})
        outcome = run_alone(job, past.process, here, Event())
        (arrivals / MARK).rmdir()
    return outcome
