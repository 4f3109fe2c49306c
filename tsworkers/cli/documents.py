"""Commands for writing and submitting documents."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import STOPPED, Connection, connect
from tsworkers.model.statuses import SIMULATED_BACKEND

if TYPE_CHECKING:
    from tsworkers.model.reports import Submitted

app = args.group()


@app.command()
def validate(document: args.Document, inputs: args.Inputs = None) -> int:
    """Report every problem in a document. Needs no server."""
    from tsworkers.compiler.bundling import gather
    from tsworkers.compiler.compile import compile_bundle
    from tsworkers.settings import load_settings

    compiled, problems = compile_bundle(gather(document, inputs), load_settings())
    terminal.result(
        {"problems": problems}, "\n".join(map(str, problems)) or f"{document} is valid."
    )
    return 0 if compiled else 2


@app.command()
def submit(
    document: args.Document,
    inputs: args.Inputs = None,
    *,
    start: Annotated[bool, typer.Option("--start", help="Start it at once.")] = False,
    slots: args.Slots = None,
    backend: args.Backend = None,
    from_workgraph: args.From = None,
    remaining: args.Remaining = False,
    duration: args.Duration = 0,
    failure_rate: args.FailureRate = 0,
    partial_rate: args.PartialRate = 0,
) -> None:
    """Create a workgraph, and print its id."""
    with connect() as connection:
        submitted = submit_document(
            connection,
            document,
            inputs,
            duration=duration,
            failure_rate=failure_rate,
            partial_rate=partial_rate,
            backend=backend,
            slots=slots,
            start=start,
            from_workgraph=from_workgraph,
            remaining=remaining,
        )
    terminal.result(submitted, submitted.id)
    if start and connection.stopped:
        terminal.say(STOPPED)


def submit_document(
    connection: Connection,
    document: Path,
    inputs: Path | None,
    *,
    backend: str | None,
    user_job: bool = False,
    duration: float = 0,
    failure_rate: float = 0,
    partial_rate: float = 0,
    **options: Any,
) -> "Submitted":
    """`options` are those of `Client.submit`."""
    from tsworkers.compiler.bundling import gather
    from tsworkers.local import programs
    from tsworkers.model.jobs import Simulation

    bundle = gather(document, inputs, user_job=user_job, attach=connection.client.remote)
    runs_here = connection.home and backend != SIMULATED_BACKEND
    scripted = any(b"InlineJavascriptRequirement" in file for file in bundle.files.values())
    if runs_here and scripted and not (shutil.which("node") or shutil.which("nodejs")):
        programs.fetch("nodejs", ["nodejs"], terminal.say)
    simulation = Simulation(
        duration_seconds=duration, failure_rate=failure_rate, partial_rate=partial_rate
    )
    submitted = connection.client.submit(bundle, backend=backend, simulation=simulation, **options)
    for warning in submitted.warnings:
        terminal.say(warning)
    return submitted


@app.command()
def plugins() -> None:
    """List the installed feeders, packers, hooks and actions."""
    from tsworkers.model.errors import PluginError
    from tsworkers.plugins import registry

    found: list[dict[str, Any]] = []
    for kind in registry.KINDS:
        for name in sorted(registry.installed(kind)):
            try:
                plugin = registry.load(kind, name)
                details = {
                    "version": plugin.version,
                    "arguments": plugin.arguments,
                    "summary": plugin.summary,
                }
            except PluginError as error:
                details = {"version": "", "arguments": [], "summary": str(error)}
            found.append({"kind": kind, "name": name, **details})
    rows = [
        (p["kind"], f"{p['name']}({', '.join(p['arguments'])})\n         {p['summary']}")
        for p in found
    ]
    terminal.result(found, "\n".join(f"{kind:8} {text}" for kind, text in rows))
