"""The files that a workgraph delivers."""

from pathlib import PurePosixPath

from tsworkers.db import catalogue, streams
from tsworkers.db.catalogue import Among, FileRow
from tsworkers.engine.work import Work
from tsworkers.model.errors import NotFound, suggest
from tsworkers.model.naming import numbered
from tsworkers.model.reports import FileReport
from tsworkers.model.statuses import WorkgraphStatus
from tsworkers.operations.files import best_url
from tsworkers.operations.references import find_workgraph


def output_files(
    work: Work, reference: str, output: str, after: int, limit: int
) -> list[FileReport]:
    """List a page of a workgraph's output files, by source and then in the order they were made.

    A file and its secondary files are always on the same page.
    """
    workgraph = find_workgraph(work.db, reference)
    outputs = workgraph.definition.outputs
    if output not in outputs:
        raise NotFound(
            f"Workgraph {workgraph.short_id} has no output '{output}'. {suggest(output, outputs)}"
        )
    known = streams.of_workgraph(work.db, workgraph.key)
    ids = [known[source].id for source in outputs[output]]
    # The files that are left of it are another workgraph's.
    if workgraph.deletion or workgraph.status is WorkgraphStatus.CANCELLED or not ids:
        return []
    stream_id, number = streams.place_of(work.db, ids, after) or (ids[0], 0)
    found: list[FileReport] = []
    for position in range(ids.index(stream_id), len(ids)):
        files = catalogue.of_stream(
            work.db, ids[position], number, max(limit - len(found), 0), Among.DELIVERED
        )
        details = (
            streams.places_and_formats(work.db, ids[position], number, files[-1].number or 0)
            if files
            else {}
        )
        found += (
            FileReport(
                id=file.id,
                lfn=file.lfn,
                output=output,
                name=_name(file, position + 1 if len(ids) > 1 else None),
                size=file.size,
                checksum=file.checksum,
                executable=bool(file.executable),
                url=best_url(work, file),
                place=details[file.id][0],
                secondary=file.descriptor is None,
                format=details[file.id][1],
            )
            for file in files
        )
        number = 0
    return found


def _name(file: FileRow, source: int | None) -> str:
    if file.name:
        return numbered(file.name, str(source)) if source else str(file.name)
    number = f"{source}-{file.number:06d}" if source else f"{file.number:06d}"
    return numbered(PurePosixPath(file.lfn).name, number)
