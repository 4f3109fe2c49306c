"""Going through a member's registered outputs, and checking each against its storage."""

from collections.abc import Collection, Iterator, Sequence

from tsworkers.db import catalogue, replicas, streams
from tsworkers.db.session import Record
from tsworkers.engine.work import Work
from tsworkers.model.entities import Member
from tsworkers.model.identity import Json


def output_pages(
    work: Work, member: Member, outputs: Collection[str], resume: Json
) -> Iterator[tuple[Sequence[Record], Json]]:
    """A member's files that were not removed, each page with the bookmark that follows it."""
    known = streams.of_workgraph(work.db, member.workgraph.key)
    bookmark = dict(resume)
    for name in sorted(outputs):
        stream_id = known[f"{member.name}/{name}"].id
        while page := catalogue.of_stream(
            work.db, stream_id, bookmark.get(name, 0), work.settings.batch_size
        ):
            bookmark[name] = page[-1].number
            yield page, dict(bookmark)


def damage(work: Work, file: Record, *, thorough: bool) -> str | None:
    """What is wrong with a registered file, if anything. `thorough` reads it whole."""
    if not (file.replicas or replicas.withdrawn(work.db, file.id, None)):
        return f"{file.lfn} has no replica"
    for name, path in file.replicas or ():
        element = work.runtime.storage[name]
        size = element.size(path)
        # A removal may have come between our reading the catalogue and the storage.
        if size is None and not replicas.withdrawn(work.db, file.id, name):
            return f"{file.lfn} is missing from {name}"
        if size not in (None, file.size):
            return f"{file.lfn} has {size} bytes on {name}, not {file.size}"
        if thorough and size is not None and file.checksum not in (None, element.checksum(path)):
            return f"{file.lfn} does not match its checksum on {name}"
    return None
