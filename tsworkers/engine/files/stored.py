"""Going through a transformation's registered outputs, and checking each against its storage."""

from collections.abc import Collection, Iterator, Sequence

from tsworkers.db import catalogue, dependents, pins, replicas, streams
from tsworkers.db.catalogue import Among, FileRow
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.versions import Version
from tsworkers.storage import versions


def output_pages(
    work: Work,
    transformation: Transformation,
    outputs: Collection[str],
    resume: Json,
    *,
    to_check: bool = False,
) -> Iterator[tuple[Sequence[FileRow], Json]]:
    """Yield pages of a transformation's remaining output files, each with a bookmark to resume from.

    With `to_check`, leave out the files that it took over and does not deliver. Those may well be gone:
    its plan checked the ones that a job reads.
    """
    known = streams.of_workgraph(work.db, transformation.workgraph.key)
    bookmark = dict(resume)
    for name in sorted(outputs):
        stream_id = known[f"{transformation.name}/{name}"].id
        delivered = f"{transformation.name}/{name}" in transformation.workgraph.definition.delivered
        among = (Among.DELIVERED if delivered else Among.MADE) if to_check else Among.ALL
        while page := catalogue.of_stream(
            work.db, stream_id, bookmark.get(name, 0), work.settings.batch_size, among
        ):
            bookmark[name] = page[-1].number
            yield page, dict(bookmark)


def needed_elsewhere(
    work: Work, transformation: Transformation, files: Collection[FileRow]
) -> dict[str, str]:
    """Return the files that other live workgraphs read, each with the id of one such workgraph."""
    lfns = {file.id: file.lfn for file in files}
    names = {file.lfn: versions.names_of(work.runtime.storage, file.version) for file in files}
    return dependents.needed_elsewhere(work.db, transformation.id, names) | {
        lfns[holder.file_id]: holder.workgraph_id
        for holder in dependents.holders(work.db, transformation.id, lfns)
        if holder.needs_it
    }


def damage(work: Work, version: Version, *, read: bool) -> str | None:
    """Return what is wrong with a replica of a file or of its secondary files, or None.

    With `read`, the files are read in full.
    """
    if not (version.replicas or replicas.gone_on_record(work.db, version.lfn, None)):
        return f"{version.lfn} has no replica"
    for replica in version.replicas:
        try:
            found = versions.check(
                work.runtime.storage[replica.storage], version, replica, read=read
            )
        except versions.Changed as error:
            # A removal may have come between our reading the catalogue and the storage.
            if not replicas.gone_on_record(work.db, version.lfn, replica.storage):
                fault = "is missing from" if str(error) == versions.MISSING else f"{error}, on"
                return f"{version.lfn} {fault} {replica.storage}"
        else:
            pins.restamp(work.db, filter(None, [found.restamp]))
    # Those of a file that was removed on record no longer matter.
    parts = version.secondary.values() if version.replicas else ()
    return next(filter(None, (damage(work, part, read=read) for part in parts)), None)
