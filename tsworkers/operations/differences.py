"""What has changed since a workgraph was submitted, which decides whether `run` resumes or revises it."""

from collections.abc import Iterator
from contextlib import suppress

from tsworkers.compiler.surveys import survey
from tsworkers.db import catalogue, pins, withdrawals, workgraphs
from tsworkers.db.catalogue import FileRow
from tsworkers.db.pins import Pin
from tsworkers.engine.files import in_place
from tsworkers.engine.files.stored import damage, output_pages
from tsworkers.engine.plugins.call import Call
from tsworkers.engine.plugins.feeder_chunks import chunks
from tsworkers.engine.work import Work
from tsworkers.model.definition import files_of_input
from tsworkers.model.entities import Transformation, Transformations, Workgraph
from tsworkers.model.errors import BadRequest
from tsworkers.model.paging import pages
from tsworkers.model.statuses import COMPLETED_STATUSES, Stopper
from tsworkers.operations.drafts import Draft
from tsworkers.plugins import registry
from tsworkers.storage import versions


def changes_since(work: Work, earlier: Workgraph, draft: Draft) -> list[str]:
    """Those in the document and its inputs, or if there are none, the first that is found elsewhere."""
    transformations = workgraphs.transformations(work.db, earlier.key)
    if changed := [
        f"{what} changed"
        for what, digest in draft.compiled.fingerprint.items()
        if earlier.fingerprint.get(what) != digest
        and not _finds_same_files(work, transformations, draft, what)
    ]:
        return changed
    return [change] if (change := next(_elsewhere(work, transformations, draft), None)) else []


def _finds_same_files(
    work: Work, transformations: Transformations, draft: Draft, what: str
) -> bool:
    """Whether a stored feeder still finds the files that it found at submission.

    The stored feeder is asked because a migration or a revision may have changed its arguments.
    """
    for transformation in transformations:
        if transformation.external and what == files_of_input(
            transformation.definition.workgraph_input or ""
        ):
            feeder, digest = transformation.feeder, transformation.workgraph.fingerprint.get(what)
            # The draft's own listing has just given another answer.
            if any(feeder.args == each.feeder.args for each in draft.compiled.transformations):
                return False
            with suppress(BadRequest):
                args = registry.load("feeder", feeder.name).parse(feeder.args)
                return survey(args, work.runtime.storage).digest == digest
    return False


def _elsewhere(work: Work, transformations: Transformations, draft: Draft) -> Iterator[str]:
    workgraph = transformations[0].workgraph
    if workgraph.outdated:
        yield "a workgraph that it builds on was revised"
    followed = {
        t.feeder.args.get("workgraph") for t in transformations if t.feeder.args.get("sources")
    }
    for compiled in draft.compiled.transformations:
        if (
            compiled.feeder.args.get("sources")
            and compiled.feeder.args.get("workgraph") not in followed
        ):
            yield "it is to follow another workgraph"
    if marked := withdrawals.since_submission(work.db, workgraph.key):
        yield marked
    finished = workgraph.status in COMPLETED_STATUSES
    unlisted = [t for t in transformations if finished and _is_unlisted(t)]
    if not workgraph.simulated:
        yield from _changed_files(work, workgraph, unlisted=bool(unlisted))
    for transformation in unlisted:
        yield from _new_files(work, transformation)
    for transformation in transformations if finished and not workgraph.simulated else ():
        yield from _lost_deliverables(work, transformation)


def _is_unlisted(transformation: Transformation) -> bool:
    """Whether it was fed all that there was, by a feeder whose files are not in the fingerprint."""
    fed = files_of_input(transformation.definition.workgraph_input or "")
    return (
        transformation.external
        and transformation.feeder.stopped_by is Stopper.EXHAUSTION
        and not transformation.definition.counts
        and fed not in transformation.workgraph.fingerprint
    )


def _changed_files(work: Work, workgraph: Workgraph, *, unlisted: bool) -> Iterator[str]:
    """Look at its outside files' secondary files, and with `unlisted` at the files themselves."""
    patterns = workgraph.secondary_patterns
    for page in pages(
        pins.names(work.db, workgraph.key, with_secondary=not (patterns or unlisted))
    ):
        pinned = pins.latest(work.db, workgraph.key, page)
        for file in catalogue.by_lfn(work.db, page).values():
            if file.stream_id is None and file.version.original:
                yield from _changes_of(work, file, pinned[file.lfn], patterns, itself=unlisted)


def _changes_of(
    work: Work, file: FileRow, pin: Pin, patterns: list[str], *, itself: bool
) -> Iterator[str]:
    original, before = file.version.original, pin.secondary or {}
    if itself and original and original.storage in work.runtime.storage:
        pinned = file.version.model_copy(update={"size": pin.size, "checksum": pin.checksum})
        try:
            versions.check(
                work.runtime.storage[original.storage], pinned, original._replace(stamp=pin.stamp)
            )
        except versions.Changed as error:
            yield f"{file.lfn} {error}"
    now = in_place.named_beside(
        work, original, {*before, *versions.secondary_names(original, patterns)}
    )
    if in_place.stamps(now) != in_place.stamps(before):
        yield f"a secondary file of {file.lfn} changed"


def _new_files(work: Work, transformation: Transformation) -> Iterator[str]:
    feeder = Call(work, transformation, "feeder", transformation.feeder)
    for chunk in chunks(work, transformation, feeder, transformation.feeder.state):
        lfns = (row["lfn"] for row in chunk.rows if row["lfn"])
        for file in pins.standing(work.db, transformation.workgraph.key, lfns):
            if file.outdated or not file.pinned:
                yield f"the files of input '{transformation.definition.workgraph_input}' changed"


def _lost_deliverables(work: Work, transformation: Transformation) -> Iterator[str]:
    delivered = transformation.workgraph.definition.delivered
    names = [
        n for n in transformation.definition.outputs if f"{transformation.name}/{n}" in delivered
    ]
    for files, _ in output_pages(work, transformation, names, {}, to_check=True):
        yield from filter(None, (damage(work, file.version, read=False) for file in files))
