"""Commands for parcels."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import change, connect, listing
from tsworkers.model.statuses import ParcelStatus
from tsworkers.model.wording import plural

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.model.reports import Changed

app = args.group("List, inspect, cancel or fail parcels.")

ParcelId = Annotated[
    int, typer.Argument(metavar="ID", min=0, max=2**63 - 1, help="From `parcels list`.")
]


@app.command("list")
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


@app.command()
def show(parcel_id: ParcelId) -> None:
    """Show a parcel's inputs, outputs, exit code and use of resources."""
    from tsworkers.cli import views

    with connect() as connection:
        detail = connection.client.parcel(parcel_id)
    terminal.result(detail, views.parcel(detail))


@app.command()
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


@app.command()
def cancel(parcel_id: ParcelId, yes: args.Yes = False) -> None:
    """Stop a parcel, and write off its inputs."""

    def request(client: "Client") -> "Changed":
        parcel = client.parcel(parcel_id)
        terminal.confirm(
            f"Cancelling parcel {parcel_id} writes off its {plural(parcel.input_count, 'input')}.",
            yes=yes,
        )
        return client.cancel_parcel(parcel_id)

    change(request)


@app.command()
def fail(parcel_id: ParcelId, yes: args.Yes = False) -> None:
    """Force a parcel that is stuck in Completing to Failed."""
    terminal.confirm(f"Failing parcel {parcel_id} discards whatever its job made.", yes=yes)
    change(lambda client: client.fail_parcel(parcel_id))
