"""The launcher's own side. It reads a command from each line of stdin, and reports on stdout.

Orphans fall to it, whatever their process group, so it knows when the last has ended. When stdin
closes, as it does if the worker dies, it kills them all. It imports only the standard library.
"""

import ctypes
import json
import os
import select
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from tsworkers.job.launcher import confinement
from tsworkers.job.launcher.starter import REUSE_SECONDS, Starter

_PR_SET_CHILD_SUBREAPER = 36
_STDIN = 0
_KILL_ROUND_SECONDS = 0.1


def main(*, confining: bool) -> None:
    confine = confinement.best() if confining else None
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    signalled, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    # A batch system signals every process of a job, and this one must be the last to go.
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    _report({"confines": confine is not None})
    starter = Starter(confine)
    for line in sys.stdin:
        if isinstance(started := starter.start(json.loads(line)), dict):
            _report(started)
        else:
            _see_out(started, signalled)
        # An idle namespace would keep its file systems busy.
        if not select.select([_STDIN], [], [], REUSE_SECONDS)[0]:
            starter.release()


def _see_out(command: int, signalled: int) -> None:
    """Report when all its processes have ended, and before that if its first ends before others."""
    report: dict[str, Any] = {"exit_code": None, "cpu_seconds": 0, "peak_kib": 0}
    told = abandoned = False
    while True:
        try:
            pid, status, used = os.wait4(-1, os.WNOHANG)
        except ChildProcessError:
            return _report(report | {"ended": True})
        if pid:
            report["cpu_seconds"] += used.ru_utime + used.ru_stime
            report["peak_kib"] = max(report["peak_kib"], used.ru_maxrss)
            if pid == command and report["exit_code"] is None:
                report["exit_code"] = os.waitstatus_to_exitcode(status)
            continue
        if report["exit_code"] is not None and not told:
            _report(report)
            told = True
        if abandoned:
            _kill_children()
            select.select([signalled], [], [], _KILL_ROUND_SECONDS)
        else:
            abandoned = _STDIN in select.select([signalled, _STDIN], [], [])[0]
        with suppress(BlockingIOError):
            os.read(signalled, 4096)


def _kill_children() -> None:
    """Their own children then become ours, and go in the next round."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent, group = map(int, stat.read_bytes().rpartition(b")")[2].split()[1:3])
            if parent == os.getpid():
                os.killpg(group, signal.SIGKILL)


def _report(message: dict[str, Any]) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")
