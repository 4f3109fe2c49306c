"""One full pass of each feeder, and a look at each file that they give."""

from collections.abc import Iterator
from contextlib import suppress

from tsworkers.db import catalogue, records
from tsworkers.db.planning import fed
from tsworkers.db.planning.tables import Step
from tsworkers.engine.changes.input_rows import input_row
from tsworkers.engine.files import in_place
from tsworkers.engine.plugins.call import Call
from tsworkers.engine.plugins.feeder_chunks import chunks
from tsworkers.engine.plugins.workgraph_view import View
from tsworkers.engine.revisions.steps import Steps, has_own_feeder
from tsworkers.engine.work import Work
from tsworkers.model.entities import Overview, Transformation
from tsworkers.model.identity import Json
from tsworkers.model.paging import PAGE, pages
from tsworkers.model.proposals import Input
from tsworkers.model.statuses import InputStatus, WorkgraphStatus
from tsworkers.model.versions import Location, Version
from tsworkers.ports import WorkgraphView
from tsworkers.storage import versions

# A feeder that may never end is read this far beyond the number of inputs that it gave before.
ENDLESS_MARGIN = 100_000


def gather(work: Work, steps: Steps) -> None:
    key = steps.transformations[0].workgraph.key
    for path, step in steps.borrowed.items():
        for page in pages(entry for _, entry in View(work.db, key).stream(path, 0)):
            fed.add(
                work.db, step, [input_row(e.lfn, e.lfn_size, e.descriptor, e.place) for e in page]
            )
    feeding = [pair for pair in steps if has_own_feeder(pair[0])]
    for transformation, step in feeding:
        step.watches = not _Pass(work, steps, transformation, step).run()
        fed.drop_repeats(work.db, step)
        for removal in removals(steps.earlier, transformation.definition.workgraph_input):
            fed.carry_removed(work.db, step, removal.id, removal.workgraph.key)
    for page_of_files in pages(fed.touched(work.db)):
        in_place.update_known(work, page_of_files)
    for _, step in feeding:
        fed.note_versions(work.db, step, key)
    if not steps.transformations[0].workgraph.simulated:
        _look_at_files(work, steps)


def removals(earlier: list[Transformation], workgraph_input: str | None) -> list[Transformation]:
    """The earlier transformations that remove a fed input's files."""
    return [
        old
        for old in earlier
        if workgraph_input
        and old.definition.removes
        and old.definition.workgraph_input == workgraph_input
    ]


class _Pass:
    """Runs a feeder as a fresh, approved workgraph would if every job succeeded at once."""

    def __init__(
        self, work: Work, steps: Steps, transformation: Transformation, step: Step
    ) -> None:
        self._work = work
        self._step = step
        approved = {"status": WorkgraphStatus.ACTIVE, "closing": None}
        self._transformation = transformation.model_copy(
            update={"workgraph": transformation.workgraph.model_copy(update=approved)}
        )
        self._view = _PlannedView(work, steps)
        self._state: Json = {}
        self._count = self._size = self._events = self._events_lost = 0

    def run(self) -> bool:
        """Returns whether the feeder was exhausted."""
        transformation = self._transformation
        while True:
            before = self._state
            if self._call():
                if not self._lost_more_events():
                    return True
            elif (
                self._state == before or transformation.feeder.args.get("watch") or self._too_far()
            ):
                return False

    def _call(self) -> bool:
        totals = self._count, self._size, self._events - self._events_lost
        transformation = self._transformation.model_copy(
            update={"inputs": Overview(counts={InputStatus.PROCESSED: totals})}
        )
        feeder = Call(
            self._work, transformation, "feeder", transformation.feeder, {WorkgraphView: self._view}
        )
        for chunk in chunks(self._work, transformation, feeder, self._state):
            fed.add(self._work.db, self._step, chunk.rows, chunk.files)
            self._state = chunk.state
            self._count += len(chunk.rows)
            self._size += sum(row["lfn_size"] for row in chunk.rows)
            self._events += sum(row["events"] for row in chunk.rows)
            if transformation.workgraph.definition.target and self._too_far():
                return False
        return chunk.exhausted

    def _lost_more_events(self) -> bool:
        """Whether earlier jobs fell short, so that a feeder that counts events must make up for them."""
        if not (self._transformation.definition.counts and self._step.sources):
            return False
        before = self._events_lost
        self._events_lost = fed.events_lost(self._work.db, self._step, self._step.sources[0].id)
        return self._events_lost > before

    def _too_far(self) -> bool:
        """Whether to stop reading a feeder that only a hook would turn off."""
        transformation = self._transformation
        if self._count < ENDLESS_MARGIN or (
            transformation.definition.counts and not transformation.workgraph.definition.target
        ):
            return False
        earlier = (records.count_inputs(self._work.db, source.id) for source in self._step.sources)
        return self._count > max(earlier, default=0) + ENDLESS_MARGIN


class _PlannedView(View):
    """Shows a feeder such as `Ancestors` another input's files, as the plan has them."""

    def __init__(self, work: Work, steps: Steps) -> None:
        super().__init__(work.db, steps.transformations[0].workgraph.key)
        self._shared = {
            self.stream_of_input(transformation.definition.workgraph_input or ""): step
            for transformation, step in steps
            if transformation.definition.shares
        }

    def stream(self, name: str, after: int) -> Iterator[tuple[int, Input]]:
        if name not in self._shared:
            yield from super().stream(name, after)
            return
        while page := fed.read(self._db, self._shared[name], after, PAGE):
            yield from page
            after = page[-1][0]

    def stream_ended(self, name: str) -> bool:
        return (
            not self._shared[name].watches if name in self._shared else super().stream_ended(name)
        )


def _look_at_files(work: Work, steps: Steps) -> None:
    """Check the files that no feeder has just listed, and find each one's secondary files."""
    patterns = steps.transformations[0].workgraph.secondary_patterns
    earlier = list({old.workgraph.key for old in steps.earlier})
    with_secondary, after = any(step.takes_secondary for _, step in steps), 0
    while page := fed.unseen(
        work.db, earlier, after, work.settings.batch_size, with_secondary=with_secondary
    ):
        rows = catalogue.by_lfn(work.db, (file.lfn for file in page if not file.path))
        changed, secondary = [], {}
        for file in page:
            if file.storage and file.path:
                original: Location | None = Location(file.storage, file.path)
            elif file.lfn in rows and _sound(work, rows[file.lfn].version):
                original = rows[file.lfn].version.original
            else:
                changed.append(file.number)
                continue
            names = {*versions.secondary_names(original, patterns), *file.earlier_names}
            if found := in_place.named_beside(
                work, original, names - (file.secondary or {}).keys()
            ):
                secondary[file.number] = found
        fed.note_seen(work.db, changed, secondary)
        after = page[-1].number


def _sound(work: Work, version: Version) -> bool:
    with suppress(versions.Changed):
        return bool(versions.find(work.runtime.storage, version))
    return False
