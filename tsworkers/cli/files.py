"""Commands for the catalogue."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import connect, listing
from tsworkers.model.identity import short_id

app = args.group()
files = args.group("Add files to the catalogue, and find them in it.")
app.add_typer(files, name="files")


def _as_lfn(name: str) -> str:
    """A file of this machine is catalogued under its path, with no link resolved."""
    if name.startswith(("/", "lfn:")):
        return name.removeprefix("lfn:")
    return os.path.normpath(Path(name).absolute())


Lfn = Annotated[
    str,
    typer.Argument(
        metavar="LFN", help="A name in the catalogue, or a path on this machine.", callback=_as_lfn
    ),
]
Metadata = Annotated[
    list[str] | None,
    typer.Option("--meta", "--where", metavar="KEY=VALUE", help="Metadata; may be repeated."),
]


@files.command()
def add(
    paths: Annotated[list[str] | None, typer.Argument(help="Files, or folders of them.")] = None,
    *,
    table: Annotated[
        str | None, typer.Option("--csv", help="A table of files; its other columns are metadata.")
    ] = None,
    file_column: Annotated[
        str, typer.Option(help="The table's column that names the files.")
    ] = "file",
    storage: Annotated[
        str | None, typer.Option(help="The storage element that the paths are on.")
    ] = None,
    meta: Metadata = None,
    parent: Annotated[
        list[str] | None, typer.Option(metavar="LFN", help="What they were made from.")
    ] = None,
    checksum: Annotated[bool, typer.Option(help="Read each file, to record its checksum.")] = True,
) -> None:
    """Register existing files where they are."""
    from tsworkers.model.requests import NewFiles

    if not (paths or table):
        raise typer.BadParameter("name some files or folders, or give --csv.")
    whole = str if storage else os.path.abspath
    new = NewFiles(
        storage=storage or "host",
        paths=[whole(path) for path in paths or ()],
        table=table and whole(table),
        file_column=file_column,
        metadata=args.metadata(meta),
        parents=parent or [],
        checksum=checksum,
    )
    with connect() as connection:
        changed = connection.client.add_files(new)
    terminal.result(changed, changed.message)


def _mark(verb: Literal["withdraw", "restore"], help_: str) -> None:
    @files.command(verb, help=help_)
    def mark(
        lfns: Annotated[
            list[str] | None, typer.Argument(metavar="LFN...", help="Or paths on this machine.")
        ] = None,
        meta: Metadata = None,
        reason: Annotated[str | None, typer.Option(help="Why, for the record.")] = None,
    ) -> None:
        from tsworkers.model.requests import Withdrawal

        names = list(map(_as_lfn, lfns or ()))
        request = Withdrawal.model_construct(
            lfns=names, metadata=args.metadata(meta), reason=reason
        )
        with connect() as connection:
            client = connection.client
            changed = (client.withdraw_files if verb == "withdraw" else client.restore_files)(
                request
            )
        terminal.result(changed, changed.message)


_mark("withdraw", "Mark files as bad. No feeder gives them, and a revision does without them.")
_mark("restore", "Take back a withdrawal.")


@files.command("list")
def list_files(
    prefix: Annotated[str, typer.Argument(help="Only LFNs that start with this.")] = "",
    meta: Metadata = None,
    limit: args.Limit = 1000,
) -> None:
    """List files, by their metadata."""
    wanted = args.metadata(meta)
    found = listing(lambda client: client.files(wanted, prefix), limit)
    rows = [
        (
            _noted(f.lfn, withdrawn=f.withdrawn, superseded=f.superseded),
            f.size,
            ",".join(f.replicas) or "removed",
            f.metadata or None,
        )
        for f in found
    ]
    terminal.result(found, terminal.table(("LFN", "BYTES", "STORAGE", "METADATA"), rows))


@files.command()
def show(lfn: Lfn) -> None:
    """Show a file's size, checksum, metadata and replicas."""
    with connect() as connection:
        file = connection.client.file(lfn)
    rows = [("bytes", file.size), ("checksum", file.checksum), *file.metadata.items()]
    rows += [
        ("state", state) for state in (file.withdrawn, file.superseded and "superseded") if state
    ]
    rows += [("replica", f"{name} {url}") for name, url in file.replicas.items()]
    terminal.result(file, terminal.table(("lfn", file.lfn), rows))


@files.command()
def get(
    lfn: Lfn, target: Annotated[Path, typer.Argument(help="A new file, or a folder.")] = Path()
) -> None:
    """Copy a file here, checking its checksum."""
    from tsworkers.client.delivery import download

    with connect() as connection:
        written = download(connection.client, connection.client.file(lfn), target)
    terminal.result({"path": str(written)}, str(written))


@app.command()
def lineage(lfn: Lfn) -> None:
    """Show what a file was made from, and what was made from it."""
    with connect() as connection:
        found = connection.client.lineage(lfn)
    relatives = [
        *((-r.generation, r) for r in reversed(found.ancestors)),
        *((r.generation, r) for r in found.descendants),
    ]
    rows = [
        (
            f"{at:+}",
            r.metadata.get("step"),
            _noted(r.lfn, r.kept_by, removed=r.removed, withdrawn=r.withdrawn),
        )
        for at, r in relatives
    ]
    file = found.file
    this = _noted(file.lfn, found.kept_by, withdrawn=file.withdrawn, superseded=file.superseded)
    rows.insert(len(found.ancestors), ("this", file.metadata.get("step"), this))
    terminal.result(found, terminal.table(("GENERATION", "STEP", "LFN"), rows))
    if found.truncated:
        terminal.say("There are more; these are the nearest.")


def _noted(lfn: str, kept_by: str | None = None, **states: object) -> str:
    notes = [state for state, holds in states.items() if holds]
    notes += [f"kept by {short_id(kept_by)} although its step changed"] if kept_by else []
    return f"{lfn} ({', '.join(notes)})" if notes else lfn
