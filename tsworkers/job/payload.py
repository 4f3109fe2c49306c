"""Running a job's commands: confined, measured, held to their limits, and ended with all they began."""

import math
import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any, Literal

import psutil

from tsworkers.cwl.load import LoadedProcess
from tsworkers.cwl.run import Command
from tsworkers.job.launcher.client import Launcher
from tsworkers.job.protection import Protection
from tsworkers.job.stragglers import Stragglers
from tsworkers.machine import VISIBLE_GPUS
from tsworkers.model.errors import Unavailable
from tsworkers.model.hints import Requirements
from tsworkers.model.jobs import Usage
from tsworkers.model.limits import KIB, MIB

# How long a command that was asked to stop may tidy up before it is killed.
GRACE_SECONDS = 3
LONGEST_SAMPLE_SECONDS = 0.5
NOT_RUNNABLE = 127
_WRITE = os.O_WRONLY | os.O_CREAT
# All that shows of the out-of-memory killer: directly, or as a shell or a container reports it.
KILLED_BY_KERNEL = (-signal.SIGKILL, 128 + signal.SIGKILL)


@dataclass(frozen=True)
class Machine:
    """What all the payloads of one slot share."""

    path: str
    linger_seconds: float
    launcher: Launcher = field(default_factory=lambda: Launcher(confining=True))
    # A container engine must mount, and makes the inputs read-only itself.
    engine_launcher: Launcher = field(default_factory=lambda: Launcher(confining=False))

    def close(self) -> None:
        self.launcher.kill()
        self.engine_launcher.kill()


@dataclass
class Payload:
    """All the commands of one job."""

    machine: Machine
    process: LoadedProcess
    protection: Protection
    log: Path
    stop: Event
    given: Requirements = field(default_factory=Requirements)
    # Its own devices. With None, it sees those that the wrapper does.
    gpus: str | None = None
    usage: Usage = field(default_factory=Usage)
    directories: list[Path] = field(default_factory=list)
    last: Command | None = None
    # Set if the wrapper itself ended, or could not start, a command.
    verdict: str | None = None
    # Whether that was for outlasting the job's time limit.
    overdue: bool = False
    # The memory limit that it was for, if any.
    outgrown_mb: int | None = None
    # What went wrong around the payload, through no fault of its own.
    outage: Exception | None = None
    _started: float = field(default_factory=time.monotonic)

    @property
    def exceeded(self) -> Literal["memory", "time"] | None:
        """The request that was too small. No request lifts a process's own ToolTimeLimit."""
        if self.verdict:
            return "time" if self.overdue else "memory" if self.outgrown_mb else None
        return "memory" if self.usage.exit_code in KILLED_BY_KERNEL else None

    @property
    def failed(self) -> bool:
        """Whether the last command did, by its exit code. A tool may count others than 0 as success."""
        code = self.usage.exit_code
        return bool(code and self.last and code not in self.last.success_codes)

    def launch(self, command: Command) -> int:
        self.last = command
        self.directories.append(Path(command.cwd))
        launcher = self.machine.engine_launcher if command.contained else self.machine.launcher
        try:
            launcher.start(self._request(command))
            report = self._supervise(launcher, command)
        except BaseException as error:
            launcher.kill()
            # cwltool would take it for the command's own failure.
            self.outage = error if isinstance(error, Exception) else None
            raise
        if "error" in report:
            self.verdict = (
                f"cannot run '{command.arguments[0]}': {report['error']}. "
                "Install it on the workers, or put it on their PATH"
            )
            self.usage.exit_code = NOT_RUNNABLE
            return NOT_RUNNABLE
        self.usage.exit_code = code = int(report["exit_code"])
        self.usage.cpu_seconds += report["cpu_seconds"]
        self._saw_memory(report["peak_kib"] * KIB)
        return -signal.SIGKILL if self.verdict else code

    def _request(self, command: Command) -> dict[str, Any]:
        env = dict(command.env)
        if env.get("PATH") == os.environ.get("PATH"):
            # A container engine needs programs from the PATH on which it was found.
            engines = f"{os.pathsep}{env['PATH']}" if command.contained else ""
            env["PATH"] = self.machine.path + engines
        gpus = os.environ.get(VISIBLE_GPUS) if self.gpus is None else self.gpus
        if gpus is not None:
            # Apptainer passes on only what has this prefix.
            env.setdefault("SINGULARITYENV_" * command.contained + VISIBLE_GPUS, gpus)
        return {
            "arguments": command.arguments,
            "cwd": command.cwd,
            "env": env,
            "streams": [
                (command.stdin_path or os.devnull, os.O_RDONLY),
                *(
                    (path or str(self.log), _WRITE | (os.O_TRUNC if path else os.O_APPEND))
                    for path in (command.stdout_path, command.stderr_path)
                ),
            ],
            "read_only": self.protection.read_only,
            "writable": self.protection.writable,
        }

    def _supervise(self, launcher: Launcher, command: Command) -> dict[str, Any]:
        """Returns the launcher's last report, once none of the command's processes is left."""
        started, interval, stragglers = time.monotonic(), 0.05, None
        while True:
            if report := launcher.report(interval):
                if "unconfined" in report:
                    raise Unavailable(
                        f"its inputs cannot be made read-only: {report['unconfined']}"
                    )
                if "error" in report or "ended" in report:
                    return report
                if command.contained:
                    # The engine's own helpers: it has seen the container's processes end.
                    return launcher.kill()
                stragglers = Stragglers(Path(command.cwd), self.machine.linger_seconds)
                continue
            interval = min(2 * interval, LONGEST_SAMPLE_SECONDS)
            processes = launcher.processes()
            self._sample_memory(processes)
            verdict = self._overstep(time.monotonic() - started, command.time_limit)
            if verdict := verdict or (stragglers.verdict(processes) if stragglers else None):
                self.verdict = verdict
                return _stop(launcher, processes)
            if stragglers and stragglers.idle:
                with self.log.open("a") as log:
                    print("[processes that the command left running were stopped]", file=log)
                return launcher.kill()

    def _overstep(self, seconds: float, time_limit: int | None) -> str | None:
        if self.stop.is_set():
            return "cancelled"
        if time_limit and seconds > time_limit:
            return f"killed at its ToolTimeLimit of {time_limit} s"
        allowed = self.given.time_limit_seconds
        if allowed and time.monotonic() - self._started > allowed:
            self.overdue = True
            return f"killed at its time_limit_seconds of {allowed}"
        ram_max = self.process.requirement("ResourceRequirement").get("ramMax")
        if isinstance(ram_max, int | float) and ram_max > 0:
            # A job may use all that it was given, which for a retry is twice what it outgrew.
            ceiling = max(math.ceil(ram_max), self.given.memory_mb or 0)
            if self.usage.peak_memory_bytes > ceiling * MIB:
                self.outgrown_mb = ceiling
                raised = f", raised to {ceiling}" if ceiling > math.ceil(ram_max) else ""
                return f"killed for using more than its ramMax of {ram_max} MiB{raised}"
        return None

    def _sample_memory(self, processes: list[psutil.Process]) -> None:
        size = sum(map(_resident_bytes, processes))
        # Telling shared pages apart means a walk of the page tables, so only a new peak pays for it.
        if len(processes) > 1 and size > self.usage.peak_memory_bytes:
            size = sum(map(_proportional_bytes, processes))
        self._saw_memory(size)

    def _saw_memory(self, size: int) -> None:
        self.usage.peak_memory_bytes = max(self.usage.peak_memory_bytes, size)


def _stop(launcher: Launcher, processes: list[psutil.Process]) -> dict[str, Any]:
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()
    give_up = time.monotonic() + GRACE_SECONDS
    while report := launcher.report(max(give_up - time.monotonic(), 0)):
        if "ended" in report or "error" in report:
            return report
    return launcher.kill()


def _proportional_bytes(process: psutil.Process) -> int:
    """Its resident memory, with each page divided between the processes that share it."""
    with suppress(psutil.Error):
        return int(process.memory_full_info().pss)
    return _resident_bytes(process)


def _resident_bytes(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0
