"""Backends run parcels as jobs. Each implements `ports.Backend` for one transformation."""

from collections.abc import Callable

from tsworkers.backends.batch.htcondor import htcondor
from tsworkers.backends.batch.slurm import slurm
from tsworkers.backends.data.backend import Data
from tsworkers.backends.simulated import Simulated
from tsworkers.backends.workers.backend import Workers
from tsworkers.db.session import Session
from tsworkers.model.entities import Transformation
from tsworkers.model.statuses import DATA_BACKEND, SIMULATED_BACKEND
from tsworkers.ports import Backend, Waker
from tsworkers.settings import Settings

BACKENDS: dict[str, Callable[[Session, Waker, Transformation, Settings], Backend]] = {
    "workers": Workers,
    "slurm": slurm,
    "htcondor": htcondor,
    SIMULATED_BACKEND: Simulated,
    DATA_BACKEND: Data,
}
