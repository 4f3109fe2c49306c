"""Launching a job's commands: measured, held to their limits, and never outliving this process."""

import os
import resource
import select
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal

import psutil

from tsworkers.cwl.load import LoadedProcess
from tsworkers.cwl.run import Command
from tsworkers.model.jobs import Usage
from tsworkers.model.limits import KIB, MIB

# How long a command that was asked to stop may tidy up before it is killed.
GRACE_SECONDS = 3
LONGEST_SAMPLE_SECONDS = 0.5
NOT_RUNNABLE = 127
# All that shows of the out-of-memory killer: directly, or as a shell or a container reports it.
KILLED_BY_KERNEL = (-signal.SIGKILL, 128 + signal.SIGKILL)


class Guardian:
    """A shell that kills the last process group it was told of when this process dies.

    PR_SET_PDEATHSIG would reach only the direct child, and would cost a full fork per job.
    """

    _SCRIPT = 'while read -r line; do group=$line; done; [ -z "$group" ] || kill -KILL "-$group"'

    def __init__(self) -> None:
        self._shell: subprocess.Popen[bytes] | None = None

    def ready(self) -> None:
        if self._shell is None or self._shell.poll() is not None:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", self._SCRIPT],
                stdin=subprocess.PIPE,
                bufsize=0,
                env={},
                start_new_session=True,
            )

    def watch(self, group: int | None) -> None:
        if self._shell and self._shell.stdin:
            with suppress(BrokenPipeError):
                self._shell.stdin.write(f"{group or ''}\n".encode())


@dataclass
class Payload:
    """All the commands of one job."""

    guardian: Guardian
    log: Path
    path: str
    stop: Event
    time_limit: float | None
    memory_limit_mb: float | None

    usage: Usage = field(default_factory=Usage)
    directories: list[Path] = field(default_factory=list)
    last: Command | None = None
    # Set if the wrapper itself ended, or could not start, a command.
    verdict: str | None = None
    # Whether that was for outlasting `time_limit`.
    overdue: bool = False
    _started: float = field(default_factory=time.monotonic)

    @classmethod
    def of(
        cls,
        process: LoadedProcess,
        guardian: Guardian,
        log: Path,
        path: str,
        stop: Event,
        time_limit: float | None = None,
    ) -> "Payload":
        ceiling = process.requirement("ResourceRequirement").get("ramMax")
        memory_limit = ceiling if isinstance(ceiling, int | float) else None
        return cls(guardian, log, path, stop, time_limit, memory_limit)

    @property
    def exceeded(self) -> Literal["memory", "time"] | None:
        """The request that was too small. No request lifts a process's own ramMax or ToolTimeLimit."""
        if self.verdict:
            return "time" if self.overdue else None
        return "memory" if self.usage.exit_code in KILLED_BY_KERNEL else None

    def launch(self, command: Command) -> int:
        self.last = command
        self.directories.append(Path(command.cwd))
        self.guardian.ready()
        try:
            process = self._spawn(command)
        except OSError as error:
            self.verdict = (
                f"cannot run '{command.arguments[0]}': {error.strerror}. "
                "Install it on the workers, or put it on their PATH"
            )
            self.usage.exit_code = NOT_RUNNABLE
            return NOT_RUNNABLE
        self.guardian.watch(process.pid)
        try:
            self._supervise(process.pid, command.time_limit)
        finally:
            # Before the wait, while the id is still ours: a straggler could write to the outputs.
            _signal_group(process.pid, signal.SIGKILL)
            self.guardian.watch(None)
            _, status, used = os.wait4(process.pid, 0)
            process.returncode = self.usage.exit_code = os.waitstatus_to_exitcode(status)
        self.usage.cpu_seconds += used.ru_utime + used.ru_stime
        # A child starts with its parent's peak, so only a higher one is the child's own.
        if used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self._saw_memory(used.ru_maxrss * KIB)
        return -signal.SIGKILL if self.verdict else process.returncode

    def _spawn(self, command: Command) -> subprocess.Popen[bytes]:
        env = dict(command.env)
        if env.get("PATH") == os.environ.get("PATH"):
            env["PATH"] = self.path
        with ExitStack() as files:
            stdin, stdout, stderr = (
                files.enter_context(open(path, mode, buffering=0))  # noqa: PTH123
                for path, mode in (
                    (command.stdin_path or os.devnull, "rb"),
                    (command.stdout_path, "wb") if command.stdout_path else (self.log, "ab"),
                    (command.stderr_path, "wb") if command.stderr_path else (self.log, "ab"),
                )
            )
            return subprocess.Popen(
                command.arguments,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=command.cwd,
                env=env,
                start_new_session=True,
            )

    def _supervise(self, pid: int, time_limit: int | None) -> None:
        started = time.monotonic()
        with ExitStack() as stack:
            handle = os.pidfd_open(pid)
            stack.callback(os.close, handle)
            exits = select.poll()
            exits.register(handle, select.POLLIN)
            self._saw_memory(_resident_bytes(pid, tree=False))
            interval = 0.05
            while not exits.poll(interval * 1000):
                interval = min(2 * interval, LONGEST_SAMPLE_SECONDS)
                self._saw_memory(_resident_bytes(pid, tree=True))
                if verdict := self._overstep(time.monotonic() - started, time_limit):
                    self.verdict = verdict
                    _signal_group(pid, signal.SIGTERM)
                    exits.poll(GRACE_SECONDS * 1000)
                    return

    def _overstep(self, seconds: float, time_limit: int | None) -> str | None:
        if self.stop.is_set():
            return "cancelled"
        if time_limit and seconds > time_limit:
            return f"killed at its ToolTimeLimit of {time_limit} s"
        if self.time_limit and time.monotonic() - self._started > self.time_limit:
            self.overdue = True
            return f"killed at its time_limit_seconds of {self.time_limit}"
        if self.memory_limit_mb and self.usage.peak_memory_bytes > self.memory_limit_mb * MIB:
            return f"killed for using more than its ramMax of {self.memory_limit_mb} MiB"
        return None

    def _saw_memory(self, size: int) -> None:
        self.usage.peak_memory_bytes = max(self.usage.peak_memory_bytes, size)


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _resident_bytes(pid: int, *, tree: bool) -> int:
    pids = [pid]
    if tree:
        with suppress(psutil.Error):
            pids += [child.pid for child in psutil.Process(pid).children(recursive=True)]
    pages = 0
    for member in pids:
        with suppress(OSError), open(f"/proc/{member}/statm", "rb", buffering=0) as statm:  # noqa: PTH123
            pages += int(statm.read(128).split()[1])
    return pages * resource.getpagesize()
