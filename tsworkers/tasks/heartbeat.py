"""A worker's heartbeat file, which it keeps fresh unless a restart would help."""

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
        """Refresh the file. The worker's event loop calls this, so a frozen loop lets it go stale."""
        self._connected.set()
        if not self._deaf():
            self._file.touch()

    def carry_on_disconnected(self) -> None:
        """Keep the file fresh while the broker is down and the event loop stopped, so jobs are not killed."""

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
