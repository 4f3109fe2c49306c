"""Delivering a workgraph's output files, or saying where they are."""

import posixpath
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from tsworkers.cli.connection import Connection
from tsworkers.client.delivery import deliver
from tsworkers.model.errors import Refused
from tsworkers.model.jobs import WORKGRAPHS_DIRECTORY
from tsworkers.model.reports import ParcelDetail, WorkgraphReport
from tsworkers.model.statuses import SIMULATED_BACKEND
from tsworkers.model.wording import plural

_STEP_FOLDER = re.compile(rf".*?{WORKGRAPHS_DIRECTORY}[0-9a-f-]{{36}}/[^/]+")


def deliver_or_locate(
    connection: Connection,
    report: WorkgraphReport,
    outdir: Path | None,
    sandbox_of: ParcelDetail | None = None,
) -> list[str]:
    """Deliver the outputs, or find where they are. Returns what to tell the user."""
    if report.backend == SIMULATED_BACKEND:
        return ["The jobs were simulated, so there are no files."]
    if outdir and report.deletion:
        raise Refused(f"Workgraph {report.short_id} is deleted, so it has no files to deliver.")
    if outdir:
        delivery = deliver(
            connection.client,
            report,
            outdir,
            shared_disk=connection.home is not None,
            sandbox_of=sandbox_of,
        )
        moved = [
            f"Another workgraph's results were moved aside, to {path}."
            for path in delivery.set_aside
        ]
        present = f", which already had {delivery.present:,}" if delivery.present else ""
        return [*moved, f"Delivered {plural(delivery.copied, 'file')} into {outdir}{present}."]
    places: Counter[tuple[str, str]] = Counter()
    for output in report.outputs:
        for file in connection.client.outputs(report.id, output):
            places[output, _step_folder(unquote(file.url or "").removeprefix("file://"))] += 1
    lines = [
        f"{output}: {plural(count, 'file')} under {place}"
        for (output, place), count in places.items()
    ]
    hint = f"`tsworkers outputs {report.short_id} --outdir FOLDER` copies them out."
    return [*lines, hint] if lines else ["There are no output files."]


def _step_folder(place: str) -> str:
    """The folder of the step that made a file, which for one taken over is an earlier workgraph's."""
    found = _STEP_FOLDER.match(place)
    return found[0] if found else posixpath.dirname(place)
