"""Backends run parcels as jobs. Each implements `ports.Backend` for one transformation."""

from collections.abc import Callable

from tsworkers.backends.data import Data
from tsworkers.backends.htcondor import htcondor
from tsworkers.backends.simulated import Simulated
from tsworkers.backends.slurm import slurm
from tsworkers.backends.workers import Workers
from tsworkers.db.session import Session
from tsworkers.model.entities import Member
from tsworkers.model.statuses import DATA_BACKEND, SIMULATED_BACKEND
from tsworkers.ports import Backend, Waker
from tsworkers.settings import Settings

BACKENDS: dict[str, Callable[[Session, Waker, Member, Settings], Backend]] = {
    "workers": Workers,
    "slurm": slurm,
    "htcondor": htcondor,
    SIMULATED_BACKEND: Simulated,
    DATA_BACKEND: Data,
}
