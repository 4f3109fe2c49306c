"""Commands for single jobs."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import connect

app = args.group()
job = args.group("Run one CWL process, here or on a backend.")
app.add_typer(job, name="job")

NoContainer = Annotated[bool, typer.Option("--no-container", help="Use no container engine.")]


@job.command()
def run(
    document: Annotated[str, typer.Argument(metavar="DOC[#ID]", help="Any CWL process.")],
    inputs: Annotated[
        str | None, typer.Argument(metavar="INPUTS", help="Its input object, as YAML or JSON.")
    ] = None,
    *,
    outdir: Annotated[Path, typer.Option(metavar="D", help="Where the outputs go.")] = Path(),
    quiet: Annotated[bool, typer.Option("--quiet", help="Show its log only if it fails.")] = False,
    no_container: NoContainer = False,
) -> None:
    """Run a process here, as a cwl-runner, and print its output object. Needs no server."""
    from tsworkers.job.standalone import run_document

    _choose_engine(no_container=no_container)
    outputs = run_document(document, inputs, outdir, quiet=quiet)
    print(json.dumps(outputs, indent=2, default=str), flush=True)


@job.command()
def rerun(
    parcel: Annotated[int, typer.Argument(min=1, metavar="PARCEL", help="A parcel's id.")],
    *,
    outdir: Annotated[
        Path | None, typer.Option(metavar="D", help="For its outputs and log. Default: parcel-ID.")
    ] = None,
    no_container: NoContainer = False,
) -> int:
    """Run a past parcel again here, to debug it. Its workgraph is not affected."""
    from tsworkers.job import rerun as again
    from tsworkers.model.jobs import Ending
    from tsworkers.settings import load_settings

    _choose_engine(no_container=no_container)
    with connect() as connection:
        past = connection.client.parcel_job(parcel)
    outdir = outdir or Path(f"parcel-{parcel}")
    outcome = again.rerun(past, load_settings(), outdir)
    if outcome.log_tail:
        terminal.say(outcome.log_tail.rstrip())
    files = [*(output.path for output in outcome.outputs), *outcome.kept]
    verdict = ": ".join(filter(None, [f"Parcel {parcel} {outcome.ending}", outcome.reason]))
    terminal.result(outcome, "\n".join([verdict, *(str(outdir / file) for file in files)]))
    return int(outcome.ending is not Ending.SUCCEEDED)


def _choose_engine(*, no_container: bool) -> None:
    from tsworkers.cwl import containers

    if no_container:
        os.environ[containers.VARIABLE] = "none"
