"""The `slurm` backend: a job array for each submission, through sbatch, squeue and scancel."""

import math
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from tsworkers.backends.batch.backend import BatchBackend
from tsworkers.backends.batch.scheduler import Place, Rejected, Sighting, State, TooMany
from tsworkers.db.session import Session
from tsworkers.job.batch_files import SCRIPT
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Unavailable
from tsworkers.model.hints import Requirements
from tsworkers.ports import Waker
from tsworkers.settings import Settings

# sbatch passes its environment on to the job, and ours may hold passwords. SQUEUE_* and SCANCEL_*
# are filters, and so are left out too.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LD_LIBRARY_PATH|KRB5CCNAME|SLURM_CONF(_SERVER)?|SBATCH_\w+"
    r"|MODULE\w+|LMOD_\w+|BASH_FUNC_(module|ml|_module_raw)%%"
)
_TOO_MANY = re.compile(r"Invalid job array specification|MaxSubmit|GrpSubmit")
# Only an answer from the controller proves that nothing was queued; a time-out proves nothing.
_REJECTED = re.compile(
    r"Invalid (partition|account|qos|generic resource)|configuration is not available|violates accounting"
    r"|can ?not be satisfied|time limit is invalid|More processors requested|not permitted to use",
    re.IGNORECASE,
)
_MEMORY = re.compile(r"\bmem=([\d.]+)([MGT])")
# Reasons for waiting that no amount of waiting cures.
_HELD = re.compile(
    r"held|BadConstraints|NeverSatisfied|Invalid|NotAllowed|Partition(TimeLimit|Config)"
    r"|Max\w+PerJob|MaxMemPerLimit",
    re.IGNORECASE,
)
_ENDINGS: dict[str, tuple[str, Literal["memory", "time"] | None]] = {
    "TIMEOUT": ("Slurm killed it at its time limit", "time"),
    "OUT_OF_MEMORY": ("Slurm killed it for using more memory than it asked for", "memory"),
    "CANCELLED": ("somebody cancelled it in Slurm", None),
    "PREEMPTED": ("Slurm preempted it", None),
    "NODE_FAIL": ("its node failed", None),
    "BOOT_FAIL": ("its node failed to boot", None),
    "DEADLINE": ("Slurm ended it at its deadline", None),
    "FAILED": (
        "it ended on its node with no outcome. See its log, and check slurm.setup, slurm.python "
        "and that the nodes share slurm.spool",
        None,
    ),
}


def slurm(
    db: Session, _: Waker, transformation: Transformation, settings: Settings
) -> BatchBackend:
    return BatchBackend(db, transformation.id, settings, settings.slurm, Slurm(settings))


class Slurm:
    name = "Slurm"
    mounted: Collection[str] | None = None
    prologue = 'position=$SLURM_ARRAY_TASK_ID\ncd "$1" || exit\nexec >>"$position.log" 2>&1'

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.slurm

    def submit(self, tag: str, directory: Path, count: int, requirements: Requirements) -> None:
        seconds, disk = requirements.time_limit_seconds, requirements.disk_mb
        options = {
            "job-name": tag,
            "array": f"0-{count - 1}",
            "chdir": directory,
            # The script keeps its own log, since Slurm would read a `%` in the path as a pattern.
            "output": os.devnull,
            "export": "ALL",
            "ntasks": 1,
            "cpus-per-task": requirements.cores,
            "mem": requirements.memory_mb and f"{requirements.memory_mb}M",
            "tmp": f"{disk}M" if disk and _declares_disk(requirements.partition) else None,
            "gres": requirements.gpus and f"gpu:{requirements.gpus}",
            "time": seconds and math.ceil(seconds / 60),
            "partition": requirements.partition,
            "account": requirements.account,
            "qos": requirements.qos,
            # Only an administrator may go below zero.
            "nice": max(0, self._settings.nice - requirements.priority),
        }
        words = [f"--{name}={value}" for name, value in options.items() if value is not None]
        script = [str(directory / SCRIPT), str(directory)]
        try:
            # A retry is a new parcel with a new token, so that no two runs share a directory.
            _run("sbatch", *self._settings.options, "--no-requeue", *words, *script)
        except _Complaint as error:
            if _TOO_MANY.search(error.said):
                raise TooMany(error.said) from None
            if _REJECTED.search(error.said):
                raise Rejected(error.said) from None
            raise

    def listing(self, tags: Collection[str]) -> dict[Place, Sighting]:
        # Ended jobs stay listed for MinJobAge, so this needs no accounting database.
        options = ("--me", "--all", "--array", "--states=all", "--noheader")
        fields = (
            "Name",
            "ArrayJobID",
            "ArrayTaskID",
            "State",
            "RestartCnt",
            "tres-alloc",
            "Reason",
        )
        # An empty width means no padding and no truncation.
        layout = ",".join(f"{field}:|" for field in fields)
        found = {}
        for line in _run("squeue", *options, f"--Format={layout}").splitlines():
            tag, _, rest = line.partition("|")
            if tag in tags:
                array, position, state, restarts, given, reason, *_ = rest.split("|")
                if position.isdigit() and state != "COMPLETED":
                    id_ = f"{array}_{position}"
                    found[tag, int(position)] = sighting(id_, state, reason, int(restarts), given)
        return found

    def remove(self, ids: Collection[str]) -> None:
        arrays = defaultdict(list)
        for array, _, position in (id_.partition("_") for id_ in ids):
            arrays[array].append(position)
        _run("scancel", "--quiet", *(f"{a}_[{','.join(each)}]" for a, each in arrays.items()))


def _declares_disk(partition: str | None) -> bool:
    """Many sites state no TmpDisk, and Slurm then refuses any request for it."""
    chosen = [f"--partition={partition}"] if partition else []
    nodes = _run("sinfo", "--noheader", "--exact", "--format=%P %d", *chosen).splitlines()
    # A star marks the default partition.
    return any(not line.endswith(" 0") for line in nodes if partition or "* " in line)


def sighting(id_: str, state: str, reason: str, restarts: int = 0, given: str = "") -> Sighting:
    if state in _ENDINGS:
        memory = _MEMORY.search(given)
        megabytes = memory and math.ceil(float(memory[1]) * 1024 ** "MGT".index(memory[2]))
        return Sighting(id_, State.OVER, *_ENDINGS[state], megabytes)
    if restarts and state != "COMPLETING":
        return Sighting(id_, State.DOOMED, "Slurm requeued it")
    if state.endswith(("_HOLD", "SPECIAL_EXIT")) or (state == "PENDING" and _HELD.search(reason)):
        return Sighting(id_, State.HELD, f"Slurm would not start it: {reason}")
    return Sighting(id_)


class _Complaint(Unavailable):
    def __init__(self, program: str, stderr: str) -> None:
        self.said = "; ".join(line.split("error: ")[-1] for line in stderr.strip().splitlines())
        super().__init__(f"Slurm cannot be used. {program} said: {self.said}")


def _run(*command: str) -> str:
    """Run a Slurm command and return its output. The caller's deadline kills one that hangs."""
    env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    try:
        done = subprocess.run(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise Unavailable(
            f"Cannot run {command[0]}: {error.strerror}. The workers of the dispatch and complete "
            "queues must run where Slurm's commands do, such as on a login node."
        ) from None
    if done.returncode:
        raise _Complaint(command[0], done.stderr)
    return done.stdout
