"""The process that runs a home's services for as long as some command needs them.

A command connects and says what it needs. Its connection is its claim, so even `kill -9` gives
the claim up. Only `up` leaves one behind, and `down` ends them all.
"""

import json
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from tsworkers.home import Home
from tsworkers.local import services
from tsworkers.local.attachment import STOPPING, Need, mark_host
from tsworkers.local.services import Service

TICK_SECONDS = 0.5
# Recovery after a power cut can take a while.
START_SECONDS = 300


class Supervisor:
    def __init__(self, home: Home, programs: Path, listener: socket.socket, lock: int) -> None:
        self._home = home
        self._programs = programs
        self._listener = listener
        self._lock = lock
        # Held throughout, so that the dashboard's link survives a restart of the API.
        self._reservation = services.reserve_port()
        self._port: int = self._reservation.getsockname()[1]
        self._claims: dict[socket.socket, Need] = {}
        self._pinned = False
        self._servers: list[Service] = []
        self._workers: list[Service] = []
        # Held open until what they no longer need has stopped, which is their answer.
        self._leaving: list[socket.socket] = []

    def run(self) -> None:
        try:
            while self._turn():
                mark_host(self._home)
                for service in self._servers + self._workers:
                    if not service.running:
                        service.stop()
                        service.start()
        finally:
            self._listener.close()
            for connection in self._claims:
                with suppress(OSError):
                    connection.sendall(STOPPING)
            self._stop(self._workers)
            self._stop(self._servers)
            (self._home.root / "host").unlink(missing_ok=True)
            os.close(self._lock)

    def _turn(self) -> bool:
        """Handle commands that attach or leave. Return whether any service is still needed."""
        for ready in select.select([self._listener, *self._claims], [], [], TICK_SECONDS)[0]:
            if ready is not self._listener:
                del self._claims[ready]
                self._leaving.append(ready)
            elif not self._greet(ready.accept()[0]):
                return False
        if not (self._pinned or self._claims):
            return False
        if not (self._pinned or Need.WORK in self._claims.values()):
            self._stop(self._workers)
        while self._leaving:
            self._leaving.pop().close()
        return True

    def _greet(self, connection: socket.socket) -> bool:
        """Answer a new connection's request. Return False if the supervisor should stop."""
        connection.settimeout(5)
        try:
            with connection.makefile() as lines:
                request = json.loads(lines.readline())
        except (OSError, ValueError):
            connection.close()
            return True
        need = self._claims[connection] = Need(request["need"])
        answer: dict[str, object] = {"port": self._port}
        try:
            if need is not Need.DOWN:
                self._provide(need, request["slots"])
        except OSError as error:
            answer["error"] = str(error)
        self._pinned |= need is Need.UP
        with suppress(OSError):
            connection.sendall(
                json.dumps(answer | {"working": bool(self._workers)}).encode() + b"\n"
            )
        return need is not Need.DOWN and "error" not in answer

    def _provide(self, need: Need, slots: int) -> None:
        home, programs, new = self._home, self._programs, list[Service]()
        if not self._servers:
            database = services.postgres(home, programs, self._lock)
            self._servers = [
                database,
                services.valkey(home, programs),
                services.api(home, self._port, warm=need is not Need.READ),
            ]
            new += self._servers
        if need is not Need.READ and not self._workers:
            self._workers = services.workers(home, slots)
            new += self._workers
        # Ours wait for the database, so their imports can overlap with its first initialisation.
        for service in sorted(new, key=lambda service: service.name == "postgres"):
            service.start()
        give_up = time.monotonic() + START_SECONDS
        while waiting := [service for service in new if not service.ready()]:
            for service in waiting:
                if not service.running or time.monotonic() > give_up:
                    raise ChildProcessError(service.failure())
            time.sleep(0.02)

    @staticmethod
    def _stop(group: list[Service]) -> None:
        while group:
            group.pop().stop()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    _programs, _listener, _lock = sys.argv[1:]
    Supervisor(
        Home.current(), Path(_programs), socket.socket(fileno=int(_listener)), int(_lock)
    ).run()
