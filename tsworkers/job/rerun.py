"""Running a past parcel again on this machine, to debug it. Nothing is recorded."""

from pathlib import Path
from threading import Event

from tsworkers.job.runner import run_alone
from tsworkers.job.standalone import make_outdir
from tsworkers.model.jobs import Outcome, Rerun
from tsworkers.settings import Settings, StorageElement
from tsworkers.storage import Storage

# The output directory, as a storage element of its own: the parcel's real outputs are not touched.
OUTDIR = "--outdir"


def rerun(past: Rerun, settings: Settings, outdir: Path) -> Outcome:
    make_outdir(outdir)
    elements = settings.storage | {OUTDIR: StorageElement(url=str(outdir.resolve()))}
    storage = Storage(settings.model_copy(update={"storage": elements}))
    job = past.job.model_copy(update={"storage": OUTDIR, "directory": ""})
    return run_alone(job, past.process, storage, Event())
