"""The worker's side of a launcher."""

import json
import os
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from tsworkers.model.errors import Unavailable

_PROGRAM = """
import sys
sys.path.append(sys.argv[1])
from tsworkers.job.launcher.process import main
main(confining=sys.argv[2] == "True")
"""


class Launcher:
    """Runs one command at a time. Its process starts when it is first needed, and again after a kill."""

    def __init__(self, *, confining: bool) -> None:
        self._confining = confining
        self._confines = False
        self._process: subprocess.Popen[bytes] | None = None
        self._unread = b""

    @property
    def confines(self) -> bool:
        """Whether this system lets it keep a command from writing to its inputs."""
        self._running()
        return self._confines

    def start(self, request: dict[str, Any]) -> None:
        if stdin := self._running().stdin:
            stdin.write(json.dumps(request).encode() + b"\n")
            stdin.flush()

    def report(self, seconds: float | None) -> dict[str, Any] | None:
        """Its next report, if one comes within that time."""
        if not (self._process and self._process.stdout):
            return None
        reports = select.poll()
        reports.register(self._process.stdout, select.POLLIN)
        while b"\n" not in self._unread:
            if not reports.poll(None if seconds is None else seconds * 1000):
                return None
            if not (block := os.read(self._process.stdout.fileno(), 4096)):
                raise Unavailable("the process that starts its commands died")
            self._unread += block
        line, _, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line))

    def processes(self) -> list[psutil.Process]:
        """Those of the running command."""
        with suppress(psutil.Error):
            return (
                psutil.Process(self._process.pid).children(recursive=True) if self._process else []
            )
        return []

    def kill(self) -> dict[str, Any]:
        """End the running command's processes, and the launcher. Returns its last report."""
        process, self._process = self._process, None
        said = self._unread + (process.communicate()[0] if process else b"")
        self._unread = b""
        return dict(json.loads(said.splitlines()[-1])) if said else {}

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.kill()
            package_parent = str(Path(__file__).parents[3])
            self._process = subprocess.Popen(
                [sys.executable, "-ISXutf8", "-c", _PROGRAM, package_parent, str(self._confining)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd="/",
                # A site's own Python may not start without it.
                env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                start_new_session=True,
            )
            self._confines = (self.report(None) or {})["confines"]
        return self._process
