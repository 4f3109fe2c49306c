"""The file that a worker keeps fresh for as long as restarting it would not help."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

from celery.worker import state

from tsworkers.db.workers import ANNOUNCE_SECONDS
from tsworkers.model.errors import Unavailable
from tsworkers.settings import Settings
from tsworkers.tasks.broker import queue_depths


class Heartbeat:
    def __init__(self, file: Path, settings: Settings, queues: Sequence[str]) -> None:
        self._file = file
        self._settings = settings
        self._queues = queues
        self._accepted: int | None = None
        self._connected = Event()

    def beat(self) -> None:
        """Called from the worker's event loop, so a frozen loop lets the file go stale."""
        self._connected.set()
        if not self._deaf():
            self._file.touch()

    def carry_on_disconnected(self) -> None:
        """The loop stops while the broker is away, and jobs must not be killed for that."""

        def touch() -> None:
            while not self._connected.wait(ANNOUNCE_SECONDS):
                self._file.touch()

        if self._connected.is_set():
            self._connected.clear()
            Thread(target=touch, daemon=True).start()

    def _deaf(self) -> bool:
        """Whether it has been idle since the last beat although messages are waiting for it."""
        before, self._accepted = self._accepted, state.all_total_count[0]
        if before == self._accepted and not state.reserved_requests:
            with suppress(Unavailable):
                return any(queue_depths(self._settings, self._queues).values())
        return False
