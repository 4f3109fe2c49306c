"""Arguments that several commands share."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from tsworkers.model.cells import cell_value


def _checked_name(name: str | None) -> str | None:
    if name is not None and (not name or "/" in name):
        raise typer.BadParameter("a name cannot be empty, or have a '/' in it.")
    return name


Workgraph = Annotated[str, typer.Argument(metavar="W", help="A workgraph.")]
Step = Annotated[str, typer.Argument(metavar="W/STEP", help="A transformation of a workgraph.")]
WorkgraphOrStep = Annotated[
    str, typer.Argument(metavar="W[/STEP]", help="A workgraph, or one of its steps.")
]
Document = Annotated[Path, typer.Argument(metavar="DOC", help="The workgraph's CWL file.")]
Inputs = Annotated[
    Path | None, typer.Argument(metavar="INPUTS", help="Its constant inputs, as YAML or JSON.")
]
Assignments = Annotated[
    list[str], typer.Argument(metavar="KEY=VALUE...", help="A value is JSON, or else text.")
]

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Outdir = Annotated[
    Path | None, typer.Option(metavar="D", help="Copy each output's files to D/<output>/.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Only inputs with this descriptor value."),
]
Limit = Annotated[int, typer.Option(min=0, help="List at most this many; 0 for all.")]
Backend = Annotated[
    str | None,
    typer.Option(metavar="B", help="Where jobs run: workers, slurm, htcondor or simulated."),
]
Slots = Annotated[
    int | None, typer.Option(min=1, max=2**31 - 1, metavar="N", help="Run at most N jobs at once.")
]
From = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="W", help="Revise W; under another name, only take over its jobs."
    ),
]
Remaining = Annotated[
    bool, typer.Option("--remaining", help="Deliver only what no earlier workgraph delivered.")
]
Name = Annotated[
    str | None,
    typer.Option(callback=_checked_name, help="The workgraph's name; default, the document's id."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="STEP", help="Let this step's results stand, although it changed."),
]
Redo = Annotated[
    list[str] | None, typer.Option(metavar="STEP", help="Let none of this step's results stand.")
]
Now = Annotated[
    bool, typer.Option("--now", help="Kill the jobs of the workgraph that it supersedes.")
]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Show the jobs to take over and to run, and change nothing."),
]
Start = Annotated[bool, typer.Option("--start", help="Start it at once.")]
Duration = Annotated[
    float, typer.Option(min=0, max=10**8, metavar="S", help="Simulated: seconds per job.")
]
FailureRate = Annotated[
    float, typer.Option(min=0, max=1, help="Simulated: the share of jobs that fail.")
]
PartialRate = Annotated[
    float, typer.Option(min=0, max=1, help="Simulated: the share that stop part-way.")
]


def group(help_: str | None = None) -> typer.Typer:
    return typer.Typer(help=help_, rich_markup_mode=None, no_args_is_help=True)


def transformation(reference: str, part: str = "STEP") -> tuple[str, str]:
    workgraph, _, name = reference.partition("/")
    if not (workgraph and name):
        raise typer.BadParameter(
            f"'{reference}' must be W/{part}; `tsworkers status {workgraph}` lists them."
        )
    return workgraph, name


def assignments(words: Iterable[str] | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, text in _pairs(words):
        values[key] = text
        with suppress(ValueError):
            values[key] = json.loads(text, parse_constant=str)
    return values


def metadata(words: Iterable[str] | None) -> dict[str, Any]:
    """Parse like `assignments`, but read numbers as in a table's cell, so `1.10` stays as typed."""
    typed = dict(_pairs(words))
    return {
        key: cell_value(typed[key]) if type(value) in (int, float) else value
        for key, value in assignments(words).items()
    }


def _pairs(words: Iterable[str] | None) -> Iterator[tuple[str, str]]:
    for word in words or ():
        key, equals, text = word.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"'{word}' must be KEY=VALUE.")
        yield key, text
