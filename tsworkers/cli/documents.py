"""Commands for writing and submitting documents."""

from typing import Any

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import STOPPED, connect
from tsworkers.cli.submitting import options_in, show_plan, submit_document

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
    context: typer.Context,
    document: args.Document,
    inputs: args.Inputs = None,
    *,
    start: args.Start = False,
    name: args.Name = None,
    slots: args.Slots = None,
    backend: args.Backend = None,
    from_workgraph: args.From = None,
    remaining: args.Remaining = False,
    keep: args.Keep = None,
    redo: args.Redo = None,
    now: args.Now = False,
    dry_run: args.DryRun = False,
    duration: args.Duration = 0,
    failure_rate: args.FailureRate = 0,
    partial_rate: args.PartialRate = 0,
) -> None:
    """Create a workgraph, and print its id."""
    options = options_in(context.params)
    with connect() as connection:
        if dry_run:
            show_plan(connection.client.plan(document, inputs, **options))
            return
        submitted = submit_document(connection, document, inputs, start=start, **options)
    terminal.result(submitted, submitted.id)
    if start and connection.stopped:
        terminal.say(STOPPED)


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
