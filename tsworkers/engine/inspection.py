"""The checks that finalizing actions and the audit run on a member."""

from collections.abc import Collection, Iterator, Sequence

from tsworkers.db import catalogue, inputs, invariants, replicas, streams, waits, workgraphs
from tsworkers.db.session import Record
from tsworkers.engine.feeding import chunks
from tsworkers.engine.plugins import Call
from tsworkers.engine.view import View
from tsworkers.engine.work import Work
from tsworkers.model.entities import Member
from tsworkers.model.identity import Json, key_of
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import InputStatus, Stopper
from tsworkers.ports import Progress

EXAMPLES = 20


class Inspector:
    def __init__(self, work: Work, member: Member) -> None:
        self._work = work
        self._member = member

    def processed_twice(self) -> Sequence[str]:
        return [
            offender
            for invariant in (invariants.PROCESSED_ONCE, invariants.SPLITS_CLOSED)
            for offender in invariants.offenders(
                self._work.db, invariant, self._member.id, EXAMPLES
            )
        ]

    def unfed(self, resume: Json) -> Progress:
        work, member = self._work, self._member
        feeder = Call(work, member, "feeder", member.feeder)
        # One that was stopped early, or that counts, answers only for what is behind its bookmark.
        to_the_end = member.feeder.stopped_by is Stopper.EXHAUSTION and not member.definition.counts
        if not to_the_end and "replay_to" not in feeder.plugin.parameters:
            return Progress(None)
        replay_to = None if to_the_end else member.feeder.state
        for chunk in chunks(work, member, feeder, resume, replay_to):
            known = inputs.existing_hashes(work.db, member.id, (row["hash"] for row in chunk.rows))
            if missing := [row for row in chunk.rows if row["hash"] not in known]:
                return Progress(None, [row["lfn"] or str(row["descriptor"]) for row in missing])
            if chunk.at_bookmark and not chunk.last and work.out_of_time and chunk.state != resume:
                return Progress(chunk.state)
        return Progress(None)

    def unjoined(self) -> Sequence[str]:
        view, alone = View(self._work.db, self._member.workgraph.key), list[str]()
        for parameter, sources in self._member.definition.partners.items():
            joined = waits.joined(self._work.db, self._member.id, parameter)
            alone += (
                str(e.lfn)
                for source in sources
                for _, e in view.stream(source, 0)
                if e.lfn not in joined
            )
        return alone[:EXAMPLES]

    def left_though_processed_by(self, consumer: str) -> Sequence[str]:
        db, member, after = self._work.db, self._member, 0
        other = next(
            (m for m in workgraphs.members(db, member.workgraph.key) if m.name == consumer), None
        )
        if other is None or member.id not in other.waiters:
            return [f"{member.name} does not wait for any '{consumer}'"]
        left = Selection(status=InputStatus.NOT_PROCESSED)
        while page := inputs.select(db, member.id, left, after, self._work.settings.batch_size):
            lfns = {key_of(row.lfn, row.descriptor): row.lfn for row in page}
            done = {InputStatus.PROCESSED, InputStatus.SPLIT}
            if found := [
                lfns[key]
                for key, there in waits.statuses(db, other.id, lfns).items()
                if there <= done
            ]:
                return found[:EXAMPLES]
            after = page[-1].id
        return []

    def missing_outputs(self, resume: Json) -> Progress:
        work, member = self._work, self._member
        if member.workgraph.simulated:
            return Progress(None)
        for files, bookmark in output_pages(work, member, member.definition.outputs, resume):
            if found := [fault for f in files if (fault := damage(work, f, thorough=False))]:
                return Progress(None, found)
            if work.out_of_time:
                return Progress(bookmark)
        return Progress(None)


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
