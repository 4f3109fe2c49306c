"""Commands that revise a workgraph, and delete what a revision has superseded."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import STOPPED, connect
from tsworkers.cli.submitting import announce, show_plan
from tsworkers.model.statuses import CANCELLED_STATUSES, Deletion
from tsworkers.model.wording import plural

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.model.reports import WorkgraphSummary

app = args.group()


@app.command()
def revise(
    workgraph: args.Workgraph,
    *,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="INPUT.ARG=VALUE", help="Change an argument of an input's feeder."
        ),
    ] = None,
    start: args.Start = False,
    remaining: args.Remaining = False,
    keep: args.Keep = None,
    redo: args.Redo = None,
    now: args.Now = False,
    dry_run: args.DryRun = False,
) -> None:
    """Bring a workgraph up to date with today's files, running only the jobs that this needs."""
    arguments: dict[str, dict[str, Any]] = {}
    for key, value in args.assignments(changes).items():
        name, _, argument = key.partition(".")
        if not (name and argument):
            raise typer.BadParameter(
                f"'{key}' must be INPUT.ARG, as in --set seeds.target_events=1000."
            )
        arguments.setdefault(name, {})[argument] = value
    options = {
        "arguments": arguments,
        "remaining": remaining,
        "keep": keep or [],
        "redo": redo or [],
    }
    with connect() as connection:
        if dry_run:
            show_plan(connection.client.plan_revision(workgraph, **options))
            return
        submitted = connection.client.revise(workgraph, start=start, now=now, **options)
    announce(submitted)
    terminal.result(submitted, submitted.id)
    if not start:
        terminal.say(f"`tsworkers start {submitted.short_id}` starts it.")
    elif connection.stopped:
        terminal.say(STOPPED)


@app.command()
def delete(
    workgraph: Annotated[str | None, typer.Argument(metavar="W", help="A workgraph.")] = None,
    superseded: Annotated[
        bool, typer.Option("--superseded", help="All whose revision is Completed, instead of W.")
    ] = False,
    yes: args.Yes = False,
) -> int:
    """Remove a finished or superseded workgraph's files, except those that another has."""
    from tsworkers.model.errors import Refused
    from tsworkers.model.reports import Changed

    if bool(workgraph) == superseded:
        raise typer.BadParameter("name one workgraph, or give --superseded.")
    with connect() as connection:
        client = connection.client
        chosen = [client.status(workgraph, unambiguous=True)] if workgraph else _superseded(client)
        if chosen:
            names = ", ".join(f"{each.name} ({each.short_id}, {each.status})" for each in chosen)
            terminal.confirm(
                f"This removes for good the files of {names} that no other workgraph has.", yes=yes
            )
        refusals = []
        for each in chosen:
            try:
                client.delete(each.id)
            except Refused as error:
                refusals.append(str(error))
    count = len(chosen) - len(refusals)
    done = f"Deleted the files of {plural(count, 'workgraph')}."
    if refusals:
        raise Refused("\n".join([*refusals, *([done] if count else [])]))
    terminal.result(Changed(message=done, count=count), done)
    return 0


def _superseded(client: "Client") -> list["WorkgraphSummary"]:
    """Those that the caller may delete, oldest first."""
    from tsworkers.model.access import Rank

    caller = client.me()
    return [
        each
        for each in reversed(list(client.workgraphs()))
        if each.replaced
        and each.deletion is not Deletion.DONE
        and (each.deletion or each.status not in CANCELLED_STATUSES)
        and (each.owner == caller.name or caller.holds(Rank.OPERATOR))
    ]
