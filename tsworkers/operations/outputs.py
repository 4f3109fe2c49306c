"""The files that a workgraph delivers."""

from pathlib import Path, PurePosixPath

from tsworkers.db import catalogue, streams
from tsworkers.db.session import Record
from tsworkers.engine.work import Work
from tsworkers.model.errors import NotFound, suggest
from tsworkers.model.reports import FileReport
from tsworkers.operations.references import find_workgraph

# File systems allow 255 bytes, and the number must fit too.
_LONGEST_STEM_BYTES = 180


def output_files(
    work: Work, reference: str, output: str, after: int, limit: int
) -> list[FileReport]:
    workgraph = find_workgraph(work.db, reference)
    outputs = workgraph.definition.outputs
    if output not in outputs:
        raise NotFound(
            f"Workgraph {workgraph.short_id} has no output '{output}'. {suggest(output, outputs)}"
        )
    known = streams.of_workgraph(work.db, workgraph.key)
    several = len(outputs[output]) > 1
    with work.db.snapshot():
        found = [
            (file, f"{position}-" if several else "")
            for position, source in enumerate(outputs[output], 1)
            for file in catalogue.of_stream(work.db, known[source].id, after, limit)
        ]
    found.sort(key=lambda pair: pair[0].id)
    return [
        FileReport(
            id=file.id,
            lfn=file.lfn,
            output=output,
            name=_name(file, source),
            size=file.size,
            checksum=file.checksum,
            url=next(
                (work.runtime.storage[name].url(path) for name, path in file.replicas or ()), None
            ),
        )
        for file, source in found[:limit]
    ]


def content(work: Work, file_id: int) -> Path:
    file = catalogue.by_id(work.db, file_id)
    for name, path in (file and file.replicas) or ():
        if work.runtime.storage[name].size(path) is not None:
            return work.runtime.storage[name].local_path(path)
    raise NotFound(
        f"File {file.lfn if file else file_id} is on no storage element. Run `tsworkers audit`."
    )


def _name(file: Record, source: str) -> str:
    """The number goes before the first dot, so that `a.bam` and `a.bam.bai` stay a pair."""
    name = PurePosixPath(file.lfn).name
    rest, dot, suffixes = name[1:].partition(".")
    stem = (name[0] + rest).encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    return f"{stem}-{source}{file.number:06d}{dot}{suffixes}"
