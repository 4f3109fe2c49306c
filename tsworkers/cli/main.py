"""The command tree, and the exit status for each kind of error."""

import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from tsworkers.cli import (
    actions,
    documents,
    files,
    inputs,
    install,
    job,
    local,
    parcels,
    reports,
    revisions,
    steer,
    terminal,
    user_jobs,  # noqa: F401  # adds to the `job` group
)

app = typer.Typer(
    help="Run CWL workgraphs over millions of files, each processed exactly once.",
    epilog=(
        "W is a workgraph's id, a unique part of it, or its name, which means the newest that has it. "
        "Every command takes --json. "
        "Exit status: 0 done; 1 failed, refused or timed out; 2 bad usage or document; "
        "3 nothing can move without a person."
    ),
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
)
for _module in (local, documents, revisions, job, files, reports, steer):
    app.add_typer(_module.app)
app.add_typer(inputs.app, name="inputs")
app.add_typer(parcels.app, name="parcels")
app.add_typer(actions.app, name="actions")
app.add_typer(install.app)


def _show_version(asked: bool) -> None:
    if asked:
        terminal.result({"version": version("tsworkers")}, version("tsworkers"))
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
]


@app.callback()
def _options(_: Version = False) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Taken out here, so that even a usage error is answered in JSON.
    terminal.as_json = "--json" in words
    sys.exit(invoke(app, "tsworkers", [word for word in words if word != "--json"]))


def invoke(command: typer.Typer, name: str, words: list[str]) -> int:
    try:
        return int(command(words, prog_name=name, standalone_mode=False) or 0)
    except typer.Abort:
        return terminal.failure("Nothing was changed.", "Refused", 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = (
            f"\nSee `{context.command_path} --help`."
            if context and "Usage:" not in error.format_message()
            else ""
        )
        return terminal.failure(error.format_message() + hint, "BadRequest", 2)
    except Exception as error:
        from tsworkers.model.errors import BadDocument, TsworkersError

        if not isinstance(error, TsworkersError):
            raise
        problems = error.problems if isinstance(error, BadDocument) else []
        return terminal.failure(str(error), type(error).__name__, error.exit_status, problems)
