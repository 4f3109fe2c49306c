"""Commands that steer a workgraph, its transformations and their feeders."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import STOPPED, change, connect
from tsworkers.model.commands import WorkgraphCommand

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.model.reports import Changed

app = args.group()
feeder = args.group("Change the feeder of a workgraph's input.")
requirements = args.group("Change what a transformation's future parcels ask for.")
app.add_typer(feeder, name="feeder")
app.add_typer(requirements, name="requirements")

FedInput = Annotated[
    str, typer.Argument(metavar="W/INPUT", help="A workgraph's input that has a feeder.")
]


def _offer(command: WorkgraphCommand) -> None:
    def at_once(workgraph: args.Workgraph) -> None:
        change(lambda client: client.steer(workgraph, command))

    def asking_first(workgraph: args.Workgraph, yes: args.Yes = False) -> None:
        def request(client: "Client") -> "Changed":
            report = client.status(workgraph, unambiguous=True)
            warnings = [offer.warning for offer in report.commands if offer.name == command]
            state = f"{report.name} ({report.short_id}) is {report.status}."
            terminal.confirm(" ".join([state, *warnings]), yes=yes)
            return client.steer(report.id, command)

        change(request)

    app.command(command, help=command.help)(asking_first if command.warning else at_once)


for _command in WorkgraphCommand:
    _offer(_command)


@app.command("extend-scout")
def extend_scout(
    workgraph: args.Workgraph,
    sample: Annotated[
        float | None, typer.Argument(min=0, help="In the feeder's own unit; default, double.")
    ] = None,
) -> None:
    """Scout further, to a larger sample."""
    size = int(sample) if sample and sample.is_integer() else sample
    change(lambda client: client.extend_scout(workgraph, size))


@app.command()
def pause(reference: args.WorkgraphOrStep) -> None:
    """Stop a transformation, or all of a workgraph's, from feeding, packing and dispatching."""
    workgraph, _, step = reference.partition("/")
    change(lambda client: client.pause(workgraph, step or None))


@app.command()
def resume(reference: args.WorkgraphOrStep) -> None:
    """Resume a paused transformation, or all of a workgraph's."""
    workgraph, _, step = reference.partition("/")
    change(lambda client: client.resume(workgraph, step or None))


@app.command()
def flush(step: args.Step, where: args.Where = None) -> int:
    """Pack the inputs that a transformation's packer is holding back."""
    names, conditions = args.transformation(step), args.metadata(where)
    with connect() as connection:
        if connection.stopped:
            return terminal.failure(
                f"{STOPPED} A flush is not stored, so ask again then.", "Refused", 1
            )
        changed = connection.client.flush(*names, conditions)
    terminal.result(changed, changed.message)
    return 0


@feeder.command("set")
def set_feeder(fed_input: FedInput, arguments: args.Assignments) -> None:
    """Change some of a feeder's arguments. KEY= removes one."""
    removed = [word[:-1] for word in arguments if word.find("=") == len(word) - 1 > 0]
    names = args.transformation(fed_input, "INPUT")
    values = {
        key: value for key, value in args.assignments(arguments).items() if key not in removed
    }
    change(lambda client: client.change_feeder(*names, "set", values, removed))


def _switch(verb: Literal["enable", "disable", "rewind"], help_: str) -> None:
    @feeder.command(verb, help=help_)
    def switch(fed_input: FedInput) -> None:
        names = args.transformation(fed_input, "INPUT")
        change(lambda client: client.change_feeder(*names, verb))


_switch("enable", "Turn it on.")
_switch("disable", "Turn it off.")
_switch("rewind", "Clear its bookmark, to feed what it missed. Nothing is fed twice.")


@requirements.command("set")
def set_requirements(step: args.Step, values: args.Assignments) -> None:
    """Set requirements, such as priority=5 or memory_mb=4000."""
    names, changes = args.transformation(step), args.assignments(values)
    change(lambda client: client.set_requirements(*names, changes))
