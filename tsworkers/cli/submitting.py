"""Sending a document to the server, for `run`, `submit` and `job submit`."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsworkers.cli import terminal
from tsworkers.cli.connection import Connection
from tsworkers.model.statuses import SIMULATED_BACKEND

if TYPE_CHECKING:
    from tsworkers.model.reports import Plan, Submitted

# The parameters of `run` and `submit` that go to the server as they are, and those of a simulation.
_SENT = ("backend", "slots", "name", "from_workgraph", "remaining", "keep", "redo", "now")
_SIMULATED = {
    "duration": "duration_seconds",
    "failure_rate": "failure_rate",
    "partial_rate": "partial_rate",
}


def options_in(parameters: dict[str, Any]) -> dict[str, Any]:
    """Pick the options of `Client.submit` out of a command's parameters."""
    simulation = {field: parameters[name] for name, field in _SIMULATED.items()}
    return {name: parameters[name] for name in _SENT} | {"simulation": simulation}


def submit_document(
    connection: Connection,
    document: Path,
    inputs: Path | None,
    *,
    process: str = "main",
    user_job: bool = False,
    **options: Any,
) -> "Submitted":
    """`options` are those of `Client.submit`."""
    from tsworkers.compiler.bundling import gather
    from tsworkers.local import programs

    bundle = gather(
        document, inputs, process=process, user_job=user_job, attach=connection.client.remote
    )
    runs_here = connection.home and options.get("backend") != SIMULATED_BACKEND
    scripted = any(b"InlineJavascriptRequirement" in file for file in bundle.files.values())
    if runs_here and scripted and not (shutil.which("node") or shutil.which("nodejs")):
        programs.fetch("nodejs", ["nodejs"], terminal.say)
    submitted = connection.client.submit(bundle, **options)
    if submitted.question:
        terminal.confirm(submitted.question, yes=False)
        options["ask"] = False
        submitted = connection.client.submit(bundle, **options)
    announce(submitted)
    return submitted


def announce(submitted: "Submitted") -> None:
    from tsworkers.cli import views

    for warning in submitted.warnings:
        terminal.say(warning)
    if submitted.resumed:
        terminal.say(f"Resuming workgraph {submitted.short_id}, which is {submitted.status}.")
    elif submitted.revises:
        verb = "revises" if submitted.supersedes else "builds on"
        terminal.say(views.revising(f"Workgraph {submitted.short_id} {verb}", submitted))


def show_plan(plan: "Plan") -> None:
    from tsworkers.cli import views

    for warning in plan.warnings:
        terminal.say(warning)
    terminal.result(plan, views.plan(plan))
