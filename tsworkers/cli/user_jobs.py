"""The `job` commands that go through the server."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import STOPPED, change, connect
from tsworkers.cli.job import job
from tsworkers.cli.parcels import logs as parcel_logs
from tsworkers.cli.submitting import submit_document
from tsworkers.model.statuses import LIVE_PARCELS, ParcelStatus

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.model.reports import Changed, JobReport

JobId = Annotated[
    str, typer.Argument(metavar="JOB", help="A job's id, a unique part of it, or its name.")
]
POLL_SECONDS = 0.5


@job.command()
def submit(
    document: Annotated[Path, typer.Argument(metavar="DOC", help="Any CWL process.")],
    inputs: args.Inputs = None,
    backend: args.Backend = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when it has ended; 1 if it failed.")
    ] = False,
) -> int:
    """Run a process once on a backend. Small input files travel with it, and failure is final."""
    with connect(work=wait) as connection:
        submitted = submit_document(
            connection, document, inputs, backend=backend, start=True, user_job=True
        )
        while (report := connection.client.job(submitted.id)).status in LIVE_PARCELS and wait:
            time.sleep(POLL_SECONDS)
    terminal.result(report, _described(report) if wait else report.id)
    if connection.stopped:
        terminal.say(STOPPED)
    return int(wait and report.status != ParcelStatus.DONE)


@job.command()
def status(job_id: JobId) -> None:
    """Show a job's status, exit code and use of resources."""
    with connect() as connection:
        report = connection.client.job(job_id)
    terminal.result(report, _described(report))


@job.command()
def logs(job_id: JobId) -> int:
    """Print what a job wrote to its stdout and stderr."""
    with connect() as connection:
        report = connection.client.job(job_id)
        if report.parcel is None:
            return terminal.failure(f"The job is {report.status}, and has no log.", "NotFound", 1)
        parcel_logs(report.parcel.id)
    return 0


@job.command()
def outputs(
    job_id: JobId,
    outdir: Annotated[Path, typer.Option(metavar="D", help="Where to put them.")] = Path(),
) -> None:
    """Copy each File output to D/<output>/, and the rest and the sandbox to D/sandbox-<job>/."""
    from tsworkers.cli.outputs import deliver_or_locate
    from tsworkers.client.delivery import sandbox_folder

    with connect() as connection:
        client = connection.client
        report = client.job(job_id)
        lines = deliver_or_locate(connection, client.status(report.id), outdir, report.parcel)
        if report.parcel and report.parcel.kept:
            folder = outdir / sandbox_folder(report.id)
            lines.append(f"Its other outputs and its sandbox are in {folder}.")
    terminal.result(report, "\n".join(lines))


@job.command()
def cancel(job_id: JobId, yes: args.Yes = False) -> None:
    """Stop a job, and remove what it made."""
    terminal.confirm(f"Cancelling job {job_id} removes whatever it has made.", yes=yes)

    def request(client: "Client") -> "Changed":
        # The first refuses an ambiguous name, and the second a workgraph that is not a job.
        found = client.job(client.status(job_id, unambiguous=True).id)
        return client.steer(found.id, "cancel")

    change(request)


def _described(report: "JobReport") -> str:
    from tsworkers.cli import views

    headline = f"Job {report.name} ({report.short_id}) is {report.status}."
    return f"{headline}\n{views.parcel(report.parcel)}" if report.parcel else headline
