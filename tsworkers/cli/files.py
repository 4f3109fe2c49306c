"""Commands for the catalogue."""

import os
from pathlib import Path
from typing import Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import connect, listing

app = args.group()
files = args.group("Add files to the catalogue, and find them in it.")
app.add_typer(files, name="files")

Lfn = Annotated[str, typer.Argument(metavar="LFN", help="A file's name in the catalogue.")]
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


@files.command("list")
def list_files(
    prefix: Annotated[str, typer.Argument(help="Only LFNs that start with this.")] = "",
    meta: Metadata = None,
    limit: args.Limit = 1000,
) -> None:
    """List files, by their metadata."""
    wanted = args.metadata(meta)
    found = listing(lambda client: client.files(wanted, prefix), limit)
    rows = [(f.lfn, f.size, ",".join(f.replicas) or "removed", f.metadata or None) for f in found]
    terminal.result(found, terminal.table(("LFN", "BYTES", "STORAGE", "METADATA"), rows))


@files.command()
def show(lfn: Lfn) -> None:
    """Show a file's size, checksum, metadata and replicas."""
    with connect() as connection:
        file = connection.client.file(lfn)
    rows = [("bytes", file.size), ("checksum", file.checksum), *file.metadata.items()]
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
        (f"{at:+}", r.metadata.get("step"), r.lfn + (" (removed)" if r.removed else ""))
        for at, r in relatives
    ]
    rows.insert(len(found.ancestors), ("this", found.file.metadata.get("step"), found.file.lfn))
    terminal.result(found, terminal.table(("GENERATION", "STEP", "LFN"), rows))
    if found.truncated:
        terminal.say("There are more; these are the nearest.")
