"""Commands for inputs, parcels and actions."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import change, connect, listing
from tsworkers.model.statuses import InputStatus, ParcelStatus

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.model.reports import Changed
    from tsworkers.model.requests import Selection

app = args.group()
inputs = args.group("List, add, reset or write off a step's inputs.")
parcels = args.group("List, inspect, cancel or fail parcels.")
actions = args.group("List actions, or get past one that failed.")
for _name, _group in (("inputs", inputs), ("parcels", parcels), ("actions", actions)):
    app.add_typer(_group, name=_name)

Status = Annotated[
    InputStatus | None,
    typer.Option(metavar="S", case_sensitive=False, help="Only inputs in this status."),
]
Lfns = Annotated[
    list[str] | None, typer.Option("--lfn", metavar="LFN", help="This file; may be repeated.")
]
Cause = Annotated[str | None, typer.Option(help="Only inputs whose reason contains this text.")]
ParcelId = Annotated[
    int, typer.Argument(metavar="ID", min=0, max=2**63 - 1, help="From `parcels list`.")
]


def _selection(
    status: InputStatus | None, lfns: list[str] | None, cause: str | None, where: list[str] | None
) -> "Selection":
    from tsworkers.model.requests import Selection

    return Selection.model_construct(
        status=status, lfns=lfns or [], cause=cause, where=args.assignments(where)
    )


@inputs.command("list")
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
    names, selection = args.member(step), _selection(status, lfn, cause, where)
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


@inputs.command()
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
    """Add catalogued files to a step's pool, or with only a descriptor, a seed."""
    from tsworkers.model.requests import NewInput

    names, values = args.member(step), args.assignments(descriptor)
    new = (
        [NewInput(lfn=name, descriptor=values) for name in lfn]
        if lfn
        else [NewInput(descriptor=values)]
    )
    change(lambda client: client.add_inputs(*names, new))


@inputs.command()
def reset(
    step: args.Step,
    *,
    status: Status = None,
    lfn: Lfns = None,
    cause: Cause = None,
    where: args.Where = None,
) -> None:
    """Return quarantined inputs to the pool, with a fresh retry budget."""
    names, selection = args.member(step), _selection(status, lfn, cause, where)
    change(lambda client: client.reset_inputs(*names, selection))


@inputs.command("write-off")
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
    names, selection = args.member(step), _selection(status, lfn, cause, where)

    def request(client: "Client") -> "Changed":
        terminal.confirm(client.write_off_inputs(*names, selection, dry_run=True).message, yes=yes)
        return client.write_off_inputs(*names, selection)

    change(request)


@parcels.command("list")
def list_parcels(
    reference: args.WorkgraphOrStep,
    status: Annotated[
        ParcelStatus | None,
        typer.Option(metavar="S", case_sensitive=False, help="Only parcels in this status."),
    ] = None,
    limit: args.Limit = 1000,
) -> None:
    """List parcels."""
    workgraph, _, step = reference.partition("/")
    found = listing(lambda client: client.parcels(workgraph, step or None, status), limit)
    rows = [
        (
            p.id,
            p.member,
            p.status,
            p.input_count,
            p.usage and p.usage.exit_code,
            p.usage and f"{p.usage.wall_seconds:.2f}",
            p.reason,
        )
        for p in found
    ]
    terminal.result(
        found, terminal.table(("ID", "STEP", "STATUS", "INPUTS", "EXIT", "SECONDS", "REASON"), rows)
    )


@parcels.command()
def show(parcel_id: ParcelId) -> None:
    """Show a parcel's inputs, outputs, exit code and use of resources."""
    from tsworkers.cli import views

    with connect() as connection:
        detail = connection.client.parcel(parcel_id)
    terminal.result(detail, views.parcel(detail))


@parcels.command()
def logs(
    parcel_id: ParcelId,
    file: Annotated[
        str | None, typer.Option(metavar="NAME", help="A sandbox file instead of the log.")
    ] = None,
) -> None:
    """Print what a parcel's job wrote to its stdout and stderr."""
    with connect() as connection:
        client = connection.client
        detail = client.parcel(parcel_id)
        content = (
            client.parcel_file(parcel_id, file or "job.log")
            if file or "job.log" in detail.kept
            else None
        )
        if content is None:
            terminal.say(
                f"Parcel {parcel_id} is {detail.status}, and has no log. {detail.reason or ''}".strip()
            )
        if terminal.as_json or sys.stdout.isatty():
            text = b"".join(content or ()).decode(errors="replace")
            terminal.result({"id": parcel_id, "log": text}, text.removesuffix("\n"))
        else:
            sys.stdout.buffer.writelines(content or ())


@parcels.command()
def cancel(parcel_id: ParcelId, yes: args.Yes = False) -> None:
    """Stop a parcel, and write off its inputs."""

    def request(client: "Client") -> "Changed":
        parcel = client.parcel(parcel_id)
        terminal.confirm(
            f"Cancelling parcel {parcel_id} writes off its {parcel.input_count} inputs.", yes=yes
        )
        return client.cancel_parcel(parcel_id)

    change(request)


@parcels.command()
def fail(parcel_id: ParcelId, yes: args.Yes = False) -> None:
    """Force a parcel that is stuck in Completing to Failed."""
    terminal.confirm(f"Failing parcel {parcel_id} discards whatever its job made.", yes=yes)
    change(lambda client: client.fail_parcel(parcel_id))


@actions.command("list")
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
    @actions.command(verb, help=help_)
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
