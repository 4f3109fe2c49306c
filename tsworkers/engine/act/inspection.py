"""The checks that finalizing actions and the audit run on a transformation."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from tsworkers.db import inputs, invariants, waits, workgraphs
from tsworkers.engine.files.stored import damage, output_pages
from tsworkers.engine.plugins.call import Call
from tsworkers.engine.plugins.feeder_chunks import chunks
from tsworkers.engine.plugins.workgraph_view import View
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json, key_of
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import InputStatus, Stopper
from tsworkers.ports import Progress

EXAMPLES = 20


class Inspector:
    def __init__(self, work: Work, transformation: Transformation) -> None:
        self._work = work
        self._transformation = transformation

    def processed_twice(self) -> Sequence[str]:
        return [
            offender
            for invariant in (invariants.PROCESSED_ONCE, invariants.SPLITS_CLOSED)
            for offender in invariants.offenders(
                self._work.db, invariant, self._transformation.id, EXAMPLES
            )
        ]

    def unfed(self, resume: Json) -> Progress:
        work, transformation = self._work, self._transformation
        feeder = Call(work, transformation, "feeder", transformation.feeder)
        # One that was stopped early, or that counts, answers only for what is behind its bookmark.
        to_the_end = (
            transformation.feeder.stopped_by is Stopper.EXHAUSTION
            and not transformation.definition.counts
        )
        if not to_the_end and "replay_to" not in feeder.plugin.parameters:
            return Progress(None)
        replay_to = None if to_the_end else transformation.feeder.state
        for chunk in chunks(work, transformation, feeder, resume, replay_to):
            known = inputs.existing_hashes(
                work.db, transformation.id, (row["hash"] for row in chunk.rows)
            )
            if missing := [row for row in chunk.rows if row["hash"] not in known]:
                return Progress(None, [row["lfn"] or str(row["descriptor"]) for row in missing])
            if chunk.at_bookmark and not chunk.last and work.out_of_time and chunk.state != resume:
                return Progress(chunk.state)
        return Progress(None)

    def unjoined(self) -> Sequence[str]:
        view, alone = View(self._work.db, self._transformation.workgraph.key), list[str]()
        for parameter, sources in self._transformation.definition.partners.items():
            joined = waits.joined(self._work.db, self._transformation.id, parameter)
            alone += (
                str(e.lfn)
                for source in sources
                for _, e in view.stream(source, 0)
                if e.lfn not in joined
            )
        return alone[:EXAMPLES]

    def left_though_processed_by(self, consumer: str) -> Sequence[str]:
        db, transformation = self._work.db, self._transformation
        other = {
            other.name: other
            for other in workgraphs.transformations(db, transformation.workgraph.key)
        }.get(consumer)
        if other is None or transformation.id not in other.waiters:
            return [f"{transformation.name} does not wait for any '{consumer}'"]
        left = Selection(status=InputStatus.NOT_PROCESSED)
        done = {InputStatus.PROCESSED, InputStatus.SPLIT}
        for page in inputs.selected(db, transformation.id, left, self._work.settings.batch_size):
            lfns = {key_of(row.lfn, row.descriptor): row.lfn for row in page}
            statuses = waits.statuses(db, other.id, lfns)
            if found := [str(lfns[key]) for key, there in statuses.items() if there <= done]:
                return found[:EXAMPLES]
        return []

    def missing_outputs(self, resume: Json) -> Progress:
        work, transformation = self._work, self._transformation
        if transformation.workgraph.simulated:
            return Progress(None)
        bookmark = dict(resume)
        for name in sorted(transformation.definition.outputs):
            for files, _ in output_pages(work, transformation, [name], resume, to_check=True):
                # A file whose time has changed is read whole, so a slice may end at any entry.
                for number, family in groupby(files, attrgetter("number")):
                    if found := list(
                        filter(None, (damage(work, f.version, read=False) for f in family))
                    ):
                        return Progress(None, found)
                    bookmark[name] = number
                    if work.out_of_time:
                        return Progress(bookmark)
        return Progress(None)
