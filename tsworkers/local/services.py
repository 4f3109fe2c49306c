"""The processes of a local cluster: how each is started, seen to be ready, and stopped."""

import ctypes
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tsworkers.home import Home
from tsworkers.model.statuses import ROLE_QUEUES, SLOT_QUEUES

LOOPBACK = "127.0.0.1"
_PR_SET_PDEATHSIG = 1
# More than one, so that a plugin that hangs leaves room for everyone else.
CONTROL_CONCURRENCY = 4


@dataclass
class Service:
    name: str
    command: Sequence[object]
    log: Path
    ready: Callable[[], bool] = lambda: True
    before_start: Callable[[], object] = lambda: None
    # Our own processes are built to be killed, and that is also the quickest way to stop them.
    stop_signal: int = signal.SIGKILL
    options: dict[str, Any] = field(default_factory=dict)
    process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        self.before_start()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
                # Dies with the supervisor, however that ends.
                preexec_fn=lambda: ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, self.stop_signal),  # noqa: PLW1509
                **self.options,
            )

    def stop(self) -> None:
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            # A worker's pool, should any of it have outlived the worker.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process = None

    def failure(self) -> str:
        said = self.log.read_bytes()[-1500:].decode(errors="replace").strip()
        return f"{self.name} did not start. The end of {self.log}:\n{said}"


def postgres(home: Home, programs: Path, lock: int | None = None) -> Service:
    """Define the PostgreSQL service. It inherits `lock`, so the home is locked until it has exited."""
    state, log = home.root / "postgres", home.logs / "postgres.log"
    options: dict[str, Any] = {"env": {"LC_ALL": "C", "TZ": "UTC"}}
    if os.getuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    # Reached through open descriptors, its folders can have any path and lie in a closed home.
    descriptors = []
    for directory in (state, home.database_sockets):
        directory.mkdir(mode=0o700, exist_ok=True)
        os.chown(directory, options.get("user", -1), options.get("group", -1))
        descriptors.append(os.open(directory, os.O_RDONLY))
    options["pass_fds"] = descriptors + ([] if lock is None else [lock])
    state_path, sockets_path = (f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
    pid_file = state / "data" / "postmaster.pid"
    # With the home's lock held these are stale, and after a reboot their process id may be in use.
    for stale in (pid_file, *home.database_sockets.iterdir()):
        stale.unlink(missing_ok=True)

    def initialise() -> None:
        if (state / "data").exists():
            return
        shutil.rmtree(state / "new", ignore_errors=True)
        command = [programs / "initdb", "-D", f"{state_path}/new", "-U", "tsworkers"]
        initdb = Service(
            "initdb", [*command, "-A", "trust", "-E", "UTF8", "--no-locale"], log, options=options
        )
        initdb.start()
        if initdb.process and initdb.process.wait() != 0:
            raise ChildProcessError(initdb.failure())
        (state / "new").rename(state / "data")

    def ready() -> bool:
        with suppress(FileNotFoundError):
            return pid_file.read_text().split()[-1:] == ["ready"]
        return False

    settings = [
        "listen_addresses=",
        "shared_buffers=256MB",
        "work_mem=32MB",
        "max_wal_size=4GB",
        "max_connections=400",
    ]
    command = [
        programs / "postgres",
        "-D",
        f"{state_path}/data",
        "-k",
        sockets_path,
        *(f"--{s}" for s in settings),
    ]
    return Service("postgres", command, log, ready, initialise, signal.SIGINT, options)


def valkey(home: Home, programs: Path) -> Service:
    """Define the Valkey service. It persists nothing, since every message is only a wake-up."""
    socket_options = ["--port", 0, "--unixsocket", home.broker_socket, "--unixsocketperm", 600]
    command = [programs / "valkey-server", *socket_options, "--save", "", "--loglevel", "warning"]
    return Service(
        "valkey", command, home.logs / "valkey.log", lambda: _listening(home.broker_socket)
    )


def reserve_port() -> socket.socket:
    """Reserve a port for the API. While the socket is open, the kernel offers it to nobody else."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((LOOPBACK, 0))
    return reservation


def api(home: Home, port: int, *, warm: bool) -> Service:
    addresses = ["--socket", home.api_socket, "--host", LOOPBACK, "--port", port]
    service = _ours(home, "api", "serve", *addresses, "--warm" if warm else "--no-warm")
    service.ready = lambda: _listening(home.api_socket)
    return service


def workers(home: Home, slots: int) -> list[Service]:
    return [
        _worker(home, "jobs", list(SLOT_QUEUES), slots),
        _worker(home, "control", list(ROLE_QUEUES), CONTROL_CONCURRENCY),
        _ours(home, "beat", "beat"),
    ]


def _worker(home: Home, name: str, queues: list[str], concurrency: int) -> Service:
    heartbeat = home.runtime / f"{name}.heartbeat"
    # Not the host's name, which can change while the worker's dead jobs still carry the old one.
    options = ["--name", f"{name}@local", "--concurrency", concurrency, "--heartbeat", heartbeat]
    service = _ours(home, name, "worker", "--queues", ",".join(queues), *options)
    service.ready = heartbeat.exists
    service.before_start = lambda: heartbeat.unlink(missing_ok=True)
    return service


def _ours(home: Home, name: str, *arguments: object) -> Service:
    return Service(
        name, [sys.executable, "-P", "-m", "tsworkers", *arguments], home.logs / f"{name}.log"
    )


def _listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0
