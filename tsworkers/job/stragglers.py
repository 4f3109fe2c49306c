"""The processes that a command leaves running, such as a `gzip` behind a process substitution."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

# Of `linger_seconds`: how long those that write nothing are waited for. They may be about to.
IDLE_SHARE = 1 / 3


class Stragglers:
    def __init__(self, working_folder: Path, linger_seconds: float) -> None:
        self._folder = working_folder
        self._linger = linger_seconds
        self._since = self._last_wrote = time.monotonic()
        self._contents = self._look()

    @property
    def idle(self) -> bool:
        """Whether they can be killed with no harm to the outputs."""
        return time.monotonic() - self._last_wrote > IDLE_SHARE * self._linger

    def verdict(self, processes: Iterable[psutil.Process]) -> str | None:
        """Call it now and then. Says why the job fails, once they have written for too long."""
        before, self._contents = self._contents, self._look()
        if before == self._contents and not any(map(self._holds_an_output, processes)):
            return None
        self._last_wrote = time.monotonic()
        if self._last_wrote - self._since < self._linger:
            return None
        return (
            f"a process was still writing to its outputs {self._linger:g} s after its command had "
            "ended. Make the command wait for it, or raise `linger_seconds`"
        )

    def _holds_an_output(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return any(
                file.mode != "r" and Path(file.path).is_relative_to(self._folder)
                for file in process.open_files()
            )
        return False

    def _look(self) -> dict[Path, tuple[int, int]]:
        contents = {}
        for folder, _, names in os.walk(self._folder):
            for file in (Path(folder, name) for name in names):
                with suppress(OSError):
                    found = file.lstat()
                    contents[file] = found.st_size, found.st_mtime_ns
        return contents
