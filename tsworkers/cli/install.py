"""Commands that run the parts of an installation."""

import os
from pathlib import Path
from typing import Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import change
from tsworkers.model.statuses import QUEUES

app = args.group()
database = args.group("Manage the database.")
app.add_typer(database, name="db")

API_PORT = 8000

Host = Annotated[str, typer.Option(help="The address to listen on.")]
LogLevel = Annotated[str, typer.Option(help="DEBUG, INFO, WARNING or ERROR.")]


@app.command()
def worker(
    queues: Annotated[str, typer.Option(help=f"Some of {','.join(QUEUES)}.")],
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Processes; default, one per core.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Unique, and the same after a restart.")] = None,
    heartbeat: Annotated[
        Path | None, typer.Option(help="A file to touch while it is alive.")
    ] = None,
    log_level: LogLevel = "WARNING",
) -> None:
    """Run a Celery worker."""
    names = [queue.strip() for queue in queues.split(",")]
    if unknown := set(names) - set(QUEUES):
        raise typer.BadParameter(
            f"there is no queue '{unknown.pop()}'; choose from {', '.join(QUEUES)}."
        )
    from tsworkers.tasks.worker import run_worker

    run_worker(names, concurrency or len(os.sched_getaffinity(0)), name, heartbeat, log_level)


@app.command()
def beat(log_level: LogLevel = "WARNING") -> None:
    """Run Celery beat, which sends the sweeps."""
    from tsworkers.settings import load_settings
    from tsworkers.tasks.beat import run_beat

    run_beat(load_settings(), log_level)


@app.command()
def serve(
    socket: Annotated[
        Path | None, typer.Option(help="A Unix socket to listen on. Its owner needs no token.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help=f"Without --socket, {API_PORT}. Calls need a token."),
    ] = None,
    warm: Annotated[
        bool, typer.Option(help="Load the compiler before the first submission.")
    ] = True,
) -> None:
    """Serve the HTTP API."""
    from tsworkers.api.server import run_server
    from tsworkers.settings import load_settings
    from tsworkers.tasks.waker import create_runtime

    address = (host, port or API_PORT) if port or not socket else None
    run_server(create_runtime(load_settings()), socket, address, warm=warm)


@app.command()
def recover() -> None:
    """Run the restart routine now. It is safe while workers are running."""
    change(lambda client: client.recover())


@database.command()
def upgrade() -> None:
    """Create the schema, or bring it up to date."""
    from contextlib import nullcontext

    from tsworkers.cli.connection import connect
    from tsworkers.db import migrations
    from tsworkers.db.session import Database
    from tsworkers.settings import load_settings

    settings = load_settings()
    with connect() if settings.local else nullcontext():
        migrations.upgrade(Database(settings))
    terminal.result({"schema": migrations.HEAD}, f"The schema is at {migrations.HEAD}.")
