"""Attaching a command to the local services, and starting their supervisor if there is none."""

import fcntl
import json
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import IO

from tsworkers.home import Home
from tsworkers.machine import usable_cores
from tsworkers.model.errors import Refused, Unavailable

# A supervisor renews its mark twice a second. Locks may not reach across a network file system.
HOST_MARK_SECONDS = 30
PATIENCE_SECONDS = 120
# Tells a command that the cluster is stopping on purpose, and is not to be started again.
STOPPING = b"\n"


class Need(StrEnum):
    READ = "look"  # the database and the API, but no worker and so no job
    WORK = "work"
    UP = "up"  # as WORK, until DOWN
    DOWN = "down"


class Attachment:
    def __init__(
        self, home: Home, need: Need, say: Callable[[str], None], slots: int | None = None
    ) -> None:
        self._home = home
        self._say = say
        self._request = {"need": need, "slots": slots or usable_cores()}
        self._connection: socket.socket | None = None
        # Whether workers are running.
        self.working = False
        # Where the API and the dashboard listen on loopback.
        self.port = 0

    def attach(self) -> bool:
        """Wait until the needed services are ready. Return False if asked to stop and none was running."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        try:
            _refuse_other_host(self._home)
            for directory in (self._home.root, self._home.runtime):
                directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            _refuse_foreign(self._home.runtime)
            while time.monotonic() < give_up:
                connection = self._connect()
                if connection is None:
                    with (self._home.root / "lock").open("a") as lock:
                        if _take(lock):
                            if self._request["need"] is Need.DOWN:
                                return False
                            connection = self._start_supervisor(lock)
                if connection and self._ask(connection):
                    return True
                time.sleep(0.05)
        except OSError as error:
            raise Refused(
                f"Cannot use {self._home.root} as a home: {error}. Set TSWORKERS_HOME."
            ) from error
        raise Unavailable(
            f"{self._home.root} is locked, but nothing answers. See {self._home.logs}."
        )

    def reattach(self) -> None:
        """After an outage: attach anew if it was the supervisor that died."""
        if self._connection is None or select.select([self._connection], [], [], 0)[0]:
            if self._told_to_stop():
                raise Refused(
                    "The cluster was stopped by `tsworkers down`. The same command resumes."
                )
            self.release()
            self.attach()

    def _told_to_stop(self) -> bool:
        with suppress(OSError):
            return self._connection is not None and self._connection.recv(len(STOPPING)) == STOPPING
        return False

    def release(self) -> None:
        """Detach, and wait until the services that only this command needed have stopped."""
        if self._connection:
            with self._connection as connection, suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(len(STOPPING)):
                    pass
            self._connection = None

    def _connect(self) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        if connection.connect_ex(str(self._home.control_socket)) == 0:
            return connection
        connection.close()
        return None

    def _ask(self, connection: socket.socket) -> bool:
        """Send this command's request to the supervisor. Return False if it was shutting down."""
        self._connection, line = connection, ""
        with suppress(ConnectionError), connection.makefile() as lines:
            connection.sendall(json.dumps(self._request).encode() + b"\n")
            line = lines.readline()
        answer = json.loads(line or "{}")
        if "error" in answer or not answer:
            self.release()
        if "error" in answer:
            raise Unavailable(answer["error"])
        self.working = answer.get("working", False)
        self.port = answer.get("port", 0)
        return bool(answer)

    def _start_supervisor(self, lock: IO[str]) -> socket.socket | None:
        from tsworkers.local import programs  # noqa: PLC0415  # a running home needs neither
        from tsworkers.settings import load_settings  # noqa: PLC0415

        home, settings = self._home, load_settings()
        if not settings.local:
            raise Refused(
                "The settings name a database, so this is not local mode. Set TSWORKERS_SERVER."
            )
        directory = programs.servers(settings.programs, self._say)
        for private in (home.data, home.logs):
            private.mkdir(mode=0o700, exist_ok=True)
        mark_host(home)
        # Its services run from `/`, where relative paths would mean something else.
        env = os.environ | {"TSWORKERS_HOME": str(home.root)}
        for name in ("TSWORKERS_CONFIG", "PYTHONPATH", "PATH"):
            if env.get(name):
                env[name] = os.pathsep.join(map(os.path.abspath, env[name].split(os.pathsep)))
        home.control_socket.unlink(missing_ok=True)
        with (
            socket.socket(socket.AF_UNIX) as listener,
            (home.logs / "supervisor.log").open("ab") as log,
        ):
            listener.bind(str(home.control_socket))
            listener.listen(128)
            # Connected before it starts, so that it never finds itself unneeded.
            connection = self._connect()
            descriptors = (listener.fileno(), lock.fileno())
            subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "tsworkers.local.supervisor",
                    directory,
                    *map(str, descriptors),
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=env,
                pass_fds=descriptors,
                start_new_session=True,
            )
        return connection


def mark_host(home: Home) -> None:
    mark = home.root / "host"
    with suppress(OSError):  # a full disk must not take the supervisor down
        if mark.exists() and mark.read_text() == socket.gethostname():
            mark.touch()
        else:
            mark.write_text(socket.gethostname())


def _refuse_other_host(home: Home) -> None:
    mark = home.root / "host"
    with suppress(FileNotFoundError):
        host = mark.read_text()
        if (
            host not in ("", socket.gethostname())
            and time.time() - mark.stat().st_mtime < HOST_MARK_SECONDS
        ):
            raise Refused(
                f"{home.root} is in use on {host}. Run the command there, or `tsworkers down` there "
                "first, or set TSWORKERS_HOME to another folder."
            )


def _refuse_foreign(runtime: Path) -> None:
    found = runtime.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise Refused(f"{runtime} must belong to you alone, as it holds the sockets. Remove it.")


def _take(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
