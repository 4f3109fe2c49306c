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


def run_server(runtime: Runtime, path: Path, *, warm: bool) -> None:
    """With `warm`, get the compiler ready while waiting for the first submission."""
    if warm:
        Thread(target=_warm_up, daemon=True).start()
    migrations.prepare(runtime.database, upgrading=runtime.settings.local)
    app = create_app(runtime)
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    # uvicorn would open the socket to everyone.
    os.fchmod(listener.fileno(), 0o600)
    listener.bind(str(path))
    uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off")).run([listener])


def _warm_up() -> None:
    import_module("tsworkers.operations.submission").warm_up()
