"""`tsworkers-cwl-runner`: `run`, with the arguments, output and exit statuses of a standard cwl-runner."""

import io
import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stderr, suppress
from pathlib import Path
from typing import Annotated

import typer

from tsworkers.cli.connection import connect
from tsworkers.cli.main import Version, invoke
from tsworkers.cli.submitting import submit_document
from tsworkers.machine import usable_cores

app = typer.Typer(rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def run(
    document: Annotated[str, typer.Argument(metavar="DOC[#ID]", help="A plain CWL process.")],
    inputs: Annotated[
        str | None, typer.Argument(metavar="INPUTS", help="Its input object, as YAML or JSON.")
    ] = None,
    *,
    outdir: Annotated[Path, typer.Option(metavar="D", help="Where the outputs go.")] = Path(),
    quiet: Annotated[bool, typer.Option("--quiet", help="Show progress only if it fails.")] = False,
    _: Version = False,
) -> None:
    """Run a CWL workflow on the cluster, as a new workgraph, and print its output object."""
    said = io.StringIO()
    try:
        with redirect_stderr(said) if quiet else nullcontext():
            outputs = _outputs_of(document, inputs, outdir)
    except BaseException:
        sys.stderr.write(said.getvalue())
        raise
    print(json.dumps(outputs, indent=2), flush=True)


def _outputs_of(document: str, inputs: str | None, outdir: Path) -> dict[str, object]:
    from tsworkers.cli.waiting import follow
    from tsworkers.client.delivery import deliver
    from tsworkers.cwl.documents import Unsupported, describe_files, path_and_id
    from tsworkers.model.errors import BadDocument, Refused

    path, process = path_and_id(document)
    given = path_and_id(inputs)[0] if inputs else None
    _require_plain(path)
    with connect(work=True, slots=usable_cores()) as connection:
        try:
            submitted = submit_document(
                connection, path, given, process=process or "main", start=True, new_line=True
            )
        except BadDocument as error:
            if any(problem.rule == "unsupported" for problem in error.problems):
                raise Unsupported(str(error)) from None
            raise
        try:
            waited, report = follow(connection, submitted.id)
        except KeyboardInterrupt:
            raise Refused(
                f"Interrupted. `tsworkers cancel {submitted.short_id}` abandons it."
            ) from None
        if waited:
            raise Refused(f"{document} failed. See `tsworkers status {report.short_id}`.")
        shared_disk = connection.home is not None
        delivery = deliver(
            connection.client, report, outdir, shared_disk=shared_disk, write_object=False
        )
    describe_files(delivery.outputs)
    return delivery.outputs


def _require_plain(path: Path) -> None:
    """A document that cannot be read is left for the compiler to report."""
    from tsworkers.compiler.namespace import is_plain
    from tsworkers.compiler.parsing import Map, Unreadable, parse
    from tsworkers.cwl.documents import Unsupported

    with suppress(OSError, Unreadable):
        if isinstance(root := parse(path.read_bytes(), str(path)), Map) and not is_plain(root):
            raise Unsupported(
                f"{path} has `dirac:` fields, so it has no output object. Use `tsworkers run`."
            )


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    sys.exit(invoke(app, "tsworkers-cwl-runner", words))
