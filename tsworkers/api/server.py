"""Serving the API."""

import os
import socket
from importlib import import_module
from pathlib import Path
from threading import Thread

import uvicorn

from tsworkers.api.app import create_app
from tsworkers.db import migrations
from tsworkers.engine.work import Runtime
from tsworkers.model.errors import Refused


def run_server(
    runtime: Runtime, path: Path | None, address: tuple[str, int] | None, *, warm: bool
) -> None:
    """Serve the API. With `warm`, load the compiler while waiting for the first submission."""
    if warm:
        Thread(target=_warm_up, daemon=True).start()
    migrations.prepare(runtime.database, upgrading=runtime.settings.local)
    config = uvicorn.Config(create_app(runtime), log_config=None, lifespan="off")
    try:
        # The port first: whoever waits for the socket then finds both.
        listeners = [_on_port(*address)] if address else []
        listeners += [_on_path(path)] if path else []
    except OSError as error:
        raise Refused(f"Cannot listen: {error}. Check --host, --port and --socket.") from error
    uvicorn.Server(config).run(listeners)


def _on_port(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _on_path(path: Path) -> socket.socket:
    if path.is_socket():
        path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    # uvicorn would open the socket to everyone.
    os.fchmod(listener.fileno(), 0o600)
    listener.bind(str(path.absolute()))
    return listener


def _warm_up() -> None:
    import_module("tsworkers.operations.submission").warm_up()
