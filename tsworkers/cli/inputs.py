"""Commands for a transformation's inputs."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import change, listing
from tsworkers.model.statuses import InputStatus

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.model.reports import Changed, ChangedInputs
    from tsworkers.model.requests import Selection

app = args.group("List, add, reset or write off a transformation's inputs.")

Status = Annotated[
    InputStatus | None,
    typer.Option(metavar="S", case_sensitive=False, help="Only inputs in this status."),
]


Lfns = Annotated[
    list[str] | None, typer.Option("--lfn", metavar="LFN", help="This file; may be repeated.")
]


Cause = Annotated[str | None, typer.Option(help="Only inputs whose reason contains this text.")]


def _selection(
    status: InputStatus | None, lfns: list[str] | None, cause: str | None, where: list[str] | None
) -> "Selection":
    from tsworkers.model.requests import Selection

    return Selection.model_construct(
        status=status, lfns=lfns or [], cause=cause, where=args.metadata(where)
    )


@app.command("list")
def list_inputs(
    step: args.Step,
    *,
    status: Status = None,
    lfn: Lfns = None,
    cause: Cause = None,
    where: args.Where = None,
    limit: args.Limit = 1000,
) -> None:
    """List inputs."""
    names, selection = args.transformation(step), _selection(status, lfn, cause, where)
    found = listing(lambda client: client.inputs(*names, selection), limit)
    rows = [
        (
            i.id,
            i.status,
            i.error_count,
            i.parcel_id,
            f"{i.lfn or ''} {i.descriptor or ''}".strip(),
            i.reason,
        )
        for i in found
    ]
    terminal.result(
        found, terminal.table(("ID", "STATUS", "ERRORS", "PARCEL", "INPUT", "REASON"), rows)
    )


@app.command()
def add(
    step: args.Step,
    lfn: Lfns = None,
    descriptor: Annotated[
        list[str] | None,
        typer.Option(
            "--descriptor", "--where", metavar="KEY=VALUE", help="Part of each one's descriptor."
        ),
    ] = None,
) -> None:
    """Add catalogued files to a transformation's pool, or a seed if only a descriptor is given."""
    from tsworkers.model.requests import NewInput

    names, values = args.transformation(step), args.metadata(descriptor)
    new = (
        [NewInput(lfn=name, descriptor=values) for name in lfn]
        if lfn
        else [NewInput(descriptor=values)]
    )
    change(lambda client: client.add_inputs(*names, new))


@app.command()
def reset(
    step: args.Step,
    *,
    status: Status = None,
    lfn: Lfns = None,
    cause: Cause = None,
    where: args.Where = None,
    yes: args.Yes = False,
) -> None:
    """Return quarantined inputs to the pool, with a fresh retry budget and their files as they are now."""
    names, selection = args.transformation(step), _selection(status, lfn, cause, where)

    def request(client: "Client") -> "Changed":
        move = partial(client.reset_inputs, *names)
        if not cause:
            return move(selection)
        preview = move(selection, dry_run=True)
        return _confirmed(move, selection, preview, yes=yes or len(preview.causes) < 2)

    change(request)


@app.command("write-off")
def write_off(
    step: args.Step,
    *,
    status: Status = None,
    lfn: Lfns = None,
    cause: Cause = None,
    where: args.Where = None,
    yes: args.Yes = False,
) -> None:
    """Give up on quarantined inputs, or with --status Unassigned on waiting ones."""
    names, selection = args.transformation(step), _selection(status, lfn, cause, where)

    def request(client: "Client") -> "Changed":
        move = partial(client.write_off_inputs, *names)
        return _confirmed(move, selection, move(selection, dry_run=True), yes=yes)

    change(request)


def _confirmed(
    move: "Callable[[Selection], ChangedInputs]",
    selection: "Selection",
    preview: "ChangedInputs",
    *,
    yes: bool,
) -> "Changed":
    """Show the causes, ask for confirmation, and move only the inputs that were shown.

    More inputs may have come to match the selection meanwhile.
    """
    for reason, count in preview.causes.items():
        terminal.say(f"{count:,} x {reason}")
    terminal.confirm(preview.message, yes=yes)
    return move(selection.model_copy(update={"confirmed": preview.confirmed}))
