"""A worker of the `jobs` queue: the room that its slots share, and which of them are alive."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tsworkers import machine
from tsworkers.backends.workers.backend import LOST
from tsworkers.db import worker_jobs
from tsworkers.db.session import Session
from tsworkers.model.errors import Refused
from tsworkers.model.hints import MOST_MB
from tsworkers.model.limits import MIB
from tsworkers.model.resources import Figures
from tsworkers.settings import Settings


@dataclass(frozen=True)
class Worker:
    name: str
    slots: int

    def room(self, settings: Settings) -> Figures:
        return {
            # More slots than cores is an administrator's choice to overcommit.
            "cores": max(self.slots, machine.usable_cores()),
            "memory_mb": machine.usable_memory_bytes() // MIB,
            "disk_mb": min(shutil.disk_usage(self.scratch(settings).parent).total // MIB, MOST_MB),
            "gpus": len(machine.usable_gpus()),
        }

    def scratch(self, settings: Settings) -> Path:
        root = settings.workers.scratch
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if root.stat().st_uid not in (os.getuid(), 0):
            raise Refused(
                f"{root} belongs to another user. Set workers.scratch to a folder of yours."
            )
        return root.resolve() / self.name


def end_jobs_of_dead_slots(db: Session, settings: Settings, worker: Worker) -> set[int]:
    """End at once the jobs of this worker's dead processes. Returns their transformations."""
    dead = [job for job in worker_jobs.running_on(db, worker.name) if not _alive(job.slot)]
    ended = worker_jobs.end_if_running(db, {job.token: LOST for job in dead}) if dead else []
    for directory in worker.scratch(settings).glob("*-*"):
        if not _alive(directory.name):
            shutil.rmtree(directory, ignore_errors=True)
    return {job.transformation_id for job in dead if job.token in ended}


def slot_name(pid: int) -> str | None:
    """The process id and its start in clock ticks, since ids are reused. None if it is dead."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if state == "Z" else f"{pid}-{fields[18]}"


def _alive(slot: str) -> bool:
    return slot_name(int(slot.partition("-")[0])) == slot
