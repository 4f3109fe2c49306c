"""Commands for action lists."""

from typing import Annotated, Literal

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import change, listing

app = args.group("List actions, or get past one that failed.")


@app.command("list")
def list_actions(reference: args.WorkgraphOrStep) -> None:
    """List every action list, with its results."""
    workgraph, _, step = reference.partition("/")
    found = [
        a
        for a in listing(lambda client: iter(client.actions(workgraph)), 0)
        if step in ("", a.member)
    ]
    rows = [
        (
            a.id,
            a.member,
            a.list,
            a.name,
            a.result,
            f"forced by {a.forced_by}" if a.forced_by else a.message,
        )
        for a in found
    ]
    terminal.result(
        found, terminal.table(("ID", "STEP", "LIST", "ACTION", "RESULT", "MESSAGE"), rows)
    )


def _mend(verb: Literal["force", "rerun"], help_: str) -> None:
    @app.command(verb, help=help_)
    def mend(
        reference: args.WorkgraphOrStep,
        action: Annotated[
            str | None, typer.Argument(help="Its name or id, if several have failed.")
        ] = None,
    ) -> None:
        workgraph, _, step = reference.partition("/")
        change(lambda client: client.mend_action(workgraph, verb, step or None, action))


_mend("force", "Take a failed action as Passed.")
_mend("rerun", "Run a failed action again.")
