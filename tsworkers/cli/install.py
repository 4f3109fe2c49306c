"""Commands that run the parts of an installation."""

import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal, tokens
from tsworkers.cli.connection import STOPPED, change, connect
from tsworkers.home import Home
from tsworkers.machine import usable_cores
from tsworkers.model.statuses import QUEUES

app = args.group()
database = args.group("Manage the database.")
app.add_typer(database, name="db")
app.add_typer(tokens.app, name="token")

API_PORT, FLOWER_PORT = 8000, 5555

Host = Annotated[str, typer.Option(help="The address to listen on.")]
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], typer.Option()]
Heartbeat = Annotated[Path | None, typer.Option(help="A file to keep fresh while it is healthy.")]


@app.command()
def worker(
    queues: Annotated[str, typer.Option(help=f"Some of {','.join(QUEUES)}.")],
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Processes; default, one per core.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Unique, and the same after a restart.")] = None,
    heartbeat: Heartbeat = None,
    log_level: LogLevel = "WARNING",
) -> None:
    """Run a Celery worker."""
    names = [queue.strip() for queue in queues.split(",")]
    if unknown := set(names) - set(QUEUES):
        raise typer.BadParameter(
            f"there is no queue '{unknown.pop()}'; choose from {', '.join(QUEUES)}."
        )
    from tsworkers.tasks.worker import run_worker

    run_worker(names, concurrency or usable_cores(), name, heartbeat, log_level)


@app.command()
def beat(heartbeat: Heartbeat = None, log_level: LogLevel = "WARNING") -> None:
    """Run Celery beat, which sends the sweeps."""
    from tsworkers.settings import load_settings
    from tsworkers.tasks.beat import run_beat

    run_beat(load_settings(), heartbeat, log_level)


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
    log_level: LogLevel = "WARNING",
) -> None:
    """Serve the HTTP API."""
    from tsworkers.api.server import run_server
    from tsworkers.settings import load_settings
    from tsworkers.tasks import logs
    from tsworkers.tasks.waker import create_runtime

    settings = load_settings()
    logs.configure(settings, log_level)
    address = (host, port or API_PORT) if port or not socket else None
    run_server(create_runtime(settings), socket, address, warm=warm)


@app.command()
def flower(
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = FLOWER_PORT,
    log_level: LogLevel = "WARNING",
) -> None:
    """Serve Flower, which shows the workers and their tasks."""
    import secrets

    from tsworkers.model.errors import BadRequest
    from tsworkers.settings import load_settings
    from tsworkers.tasks import logs
    from tsworkers.tasks.flower import run_flower

    settings = load_settings()
    logs.configure(settings, log_level)
    login = {"url": f"http://{host}:{port}", "user": settings.service.flower_user}
    if configured := settings.service.flower_password:
        password = configured.get_secret_value()
    elif settings.local and sys.stdout.isatty():
        password = login["password"] = secrets.token_urlsafe(18)
    elif settings.local:
        password, file = secrets.token_urlsafe(18), Home.current().root / "flower-password"
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(0o600)
        file.write_text(password)
        login["password_file"] = str(file)
    else:
        raise BadRequest("Flower needs a password. Set TSWORKERS_SERVICE__FLOWER_PASSWORD.")
    text = "Flower: " + ", ".join(f"{name} {value}" for name, value in login.items())
    with connect() if settings.local else nullcontext():
        run_flower(settings, host, port, password, lambda: terminal.result(login, text))


@app.command()
def doctor() -> None:
    """Check the database, its schema, the workers, beat, the broker and the storage."""
    from tsworkers.model.health import Check, Diagnosis
    from tsworkers.settings import load_settings

    if (settings := load_settings()).local:
        with connect() as connection:
            found = connection.client.doctor()
        # The workers' last announcements outlive them by some seconds.
        if connection.stopped:
            stopped = Check(name="local mode", ok=False, message=STOPPED)
            found = Diagnosis(ok=False, checks=[stopped, *found.checks])
    else:
        # With the installation's settings at hand, it works even when the API does not.
        from tsworkers.operations.doctor import diagnose
        from tsworkers.tasks.broker import queue_depths
        from tsworkers.tasks.waker import create_runtime

        found = diagnose(create_runtime(settings), lambda: queue_depths(settings))
    rows = ((c.name, "ok" if c.ok else "FAILED", c.message) for c in found.checks)
    terminal.result(found, terminal.table(["CHECK", "RESULT", ""], rows))
    raise typer.Exit(0 if found.ok else 1)


@app.command()
def recover() -> None:
    """Run the restart routine now. It is safe while workers are running."""
    change(lambda client: client.recover())


@database.command()
def upgrade() -> None:
    """Create the schema, or bring it up to date. Several may run at once."""
    from tsworkers.db import migrations
    from tsworkers.db.session import Database
    from tsworkers.settings import load_settings

    settings = load_settings()
    with connect() if settings.local else nullcontext(), closing(Database(settings)) as db:
        migrations.prepare(db, upgrading=True)
        if jobs_url := settings.service.jobs_database_url:
            migrations.grant_jobs_role(db, jobs_url.get_secret_value())
    terminal.result({"schema": migrations.HEAD}, f"The schema is at {migrations.HEAD}.")
