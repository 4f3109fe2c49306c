"""The checks that finalizing actions and the audit run on a transformation."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from tsworkers.db import inputs, invariants, waits, workgraphs
from tsworkers.engine.changes.input_rows import cut, input_row
from tsworkers.engine.files.stored import damage, output_pages
from tsworkers.engine.plugins.call import Call
from tsworkers.engine.plugins.feeder_chunks import chunks
from tsworkers.engine.plugins.workgraph_view import View
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json, input_hash, key_of
from tsworkers.model.ranges import RANGE_KEY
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
            rows = cut(transformation.definition.ranges, chunk.rows)
            known = inputs.existing_hashes(
                work.db, transformation.id, (row["hash"] for row in rows)
            )
            if missing := [
                row["lfn"] or str(row["descriptor"]) for row in rows if row["hash"] not in known
            ]:
                return Progress(None, list(dict.fromkeys(missing)))
            if chunk.at_bookmark and not chunk.last and work.out_of_time and chunk.state != resume:
                return Progress(chunk.state)
        return Progress(None)

    def miscut(self) -> Sequence[str]:
        """Cut each file again, and list the ranges that it lacks and those that it should not have."""
        work, transformation = self._work, self._transformation
        if (ranges := transformation.definition.ranges) is None:
            return []
        files, expected, offenders = set[str](), dict[str, Json](), list[str]()
        for page in inputs.selected(
            work.db, transformation.id, Selection(), work.settings.batch_size
        ):
            for row in (r for r in page if RANGE_KEY in (r.mask or ()) and not r.parent_id):
                file = input_row(
                    row.lfn, 0, {k: v for k, v in row.descriptor.items() if k != RANGE_KEY}
                )
                if file["hash"] not in files:
                    files.add(file["hash"])
                    expected |= {part["hash"]: part for part in cut(ranges, [file])}
                if not expected.pop(input_hash(row.lfn, row.descriptor), None):
                    offenders.append(f"not one of its ranges: {row.lfn} {row.descriptor}")
        offenders += (f"not fed: {part['lfn']} {part['descriptor']}" for part in expected.values())
        return offenders[:EXAMPLES]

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
        for name in sorted(transformation.definition.made):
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
