"""Starting a command under its confinement."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tsworkers.job.launcher.confinement import Confine, by_mounts

# Making a mount namespace costs as much as starting a command, so quick jobs share one. It does not
# follow every change to the machine's mounts, so it is not kept for long.
REUSE_SECONDS = 1


class Starter:
    """Confinement restricts a thread for good, so each set of protected paths gets a new thread."""

    def __init__(self, confine: Confine | None) -> None:
        self._confine = confine
        self._thread: ThreadPoolExecutor | None = None
        self._protected: object = None
        self._expires = 0.0

    def start(self, request: dict[str, Any]) -> int | dict[str, str]:
        """The command's process id, or a report of why it did not start."""
        try:
            thread = self._confined_thread(request["read_only"], request["writable"])
        except OSError as error:
            self.release()
            return {"unconfined": str(error.strerror)}
        try:
            return thread.submit(_spawn, request).result()
        except (OSError, ValueError) as error:
            return {"error": getattr(error, "strerror", None) or str(error)}

    def release(self) -> None:
        if self._thread:
            self._thread.shutdown()
        self._thread = None

    def _confined_thread(self, read_only: list[str], writable: list[str]) -> ThreadPoolExecutor:
        protected = list(map(_identity, read_only)) if self._confine is by_mounts else None
        if not (
            self._thread
            and protected
            and protected == self._protected
            and time.monotonic() < self._expires
        ):
            self.release()
            self._thread = ThreadPoolExecutor(1)
            self._protected, self._expires = protected, time.monotonic() + REUSE_SECONDS
            if self._confine:
                self._thread.submit(self._confine, read_only, writable).result()
        return self._thread


def _identity(path: str) -> tuple[str, int, int, int]:
    """A mount stays with the file that it was made on, and not with one that took its name."""
    status = os.stat(path)  # noqa: PTH116
    return path, status.st_dev, status.st_ino, status.st_ctime_ns


def _spawn(request: dict[str, Any]) -> int:
    """At half the cost of `subprocess`, which matters beside a quick job."""
    os.chdir(request["cwd"])
    os.putenv("PATH", request["env"].get("PATH", os.defpath))
    # Opened under the confinement, or /dev/stdin would be a way to write to an input.
    streams = [
        (os.POSIX_SPAWN_OPEN, number, path, flags, 0o666)
        for number, (path, flags) in enumerate(request["streams"])
    ]
    return os.posix_spawnp(
        request["arguments"][0],
        request["arguments"],
        request["env"],
        file_actions=streams,
        setsid=True,
        # Python ignores these, and a child would too.
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )
