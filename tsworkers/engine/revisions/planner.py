"""Deciding, for the whole graph at once, which earlier jobs a revision takes over.

Each feeder is read once. Then the steps are gone through from upstream to downstream: a step's pool is
what its feeder gave, or the outputs of the jobs taken over above it and one input for each job that must
run there. The jobs of its sources, newest first, take from that pool whatever they are still good for.
The outputs that are delivered, or that a job must read, are then checked on their storage. If one is
lost, its job is stale, and the steps are gone through again.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from tsworkers.db import catalogue, replicas
from tsworkers.db.catalogue import FileRow
from tsworkers.db.planning import judging, needs, pools, ranges, tables, trees
from tsworkers.db.planning.judging import Judgement
from tsworkers.db.planning.tables import Source, Step
from tsworkers.engine.changes.input_rows import cut, input_row
from tsworkers.engine.revisions import outside
from tsworkers.engine.revisions.steps import Steps
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Unavailable
from tsworkers.model.reports import StepPlan
from tsworkers.model.revisions import Reason
from tsworkers.plugins import registry
from tsworkers.storage import versions


@contextmanager
def planned(work: Work, steps: Steps) -> Iterator[list[StepPlan]]:
    """Make the plan. It stays in the planner's tables for as long as the block runs."""
    with tables.created(work.db, [*steps.by_name.values(), *steps.borrowed.values()]):
        outside.gather(work, steps)
        _Planner(work, steps).run()
        yield [_summary(work, transformation, step) for transformation, step in steps]


def _summary(work: Work, transformation: Transformation, step: Step) -> StepPlan:
    reused, reasons = pools.tally(work.db, step)
    if count := registry.attribute("packer", transformation.definition.packer, "partial_jobs"):
        jobs = sum(map(count, trees.group_sizes(work.db, step)))
        reasons |= {Reason.PARTIAL: jobs} if jobs else {}
    return StepPlan(
        name=transformation.name,
        reused=reused,
        to_run=sum(reasons.values()),
        reasons={reason.text: count for reason, count in reasons.items()},
    )


class _Planner:
    def __init__(self, work: Work, steps: Steps) -> None:
        self._work = work
        self._db = work.db
        self._steps = steps
        self._workgraph = steps.transformations[0].workgraph
        self._keys = pools.Keys(list(steps.by_name.values()))
        self._computing = [pair for pair in steps if not pair[1].transfers]
        # A copy depends on what the jobs must read, and a removal on both.
        self._transferring = sorted(
            (pair for pair in steps if pair[1].transfers),
            key=lambda pair: pair[0].definition.removes,
        )
        # The number of the last needed file that has been checked.
        self._checked = 0

    def run(self) -> None:
        judging.ban_withdrawn(self._db)
        trees.ban_withdrawn(self._db)
        if self._workgraph.remaining:
            self._find_spent()
        while True:
            needs.forget_wanted(self._db)
            for transformation, step in self._computing + self._transferring:
                self._decide(transformation, step)
                self._want(transformation, step)
            if self._workgraph.simulated or self._needed_files_are_sound():
                return

    def _find_spent(self) -> None:
        """Find the jobs that earlier deliverables came from, by first taking over every job there is."""
        for transformation, step in self._computing:
            self._decide(transformation, step, all_spent=True)
        for _, step in reversed(self._computing):
            consumers = [other for _, other in self._computing if step in _producers(other)]
            needs.mark_spent(self._db, step, consumers)

    def _decide(
        self, transformation: Transformation, step: Step, *, all_spent: bool = False
    ) -> None:
        tables.clear(self._db, step)
        pools.fill(self._db, step, self._keys)
        if by := transformation.definition.ranges:
            ranges.cut_pool(
                self._db, step, lambda f: cut(by, [input_row(f.lfn, f.lfn_size, f.descriptor)])
            )
        # Full groups go first: whether a short one stands depends on what they leave.
        with_short = [
            source
            for source in step.sources
            if self._draw_on(transformation, step, source, all_spent=all_spent, full_only=True)
        ]
        for source in with_short:
            self._draw_on(transformation, step, source, all_spent=all_spent, full_only=False)
        pools.predict_jobs(self._db, step, self._keys)

    def _draw_on(
        self,
        transformation: Transformation,
        step: Step,
        source: Source,
        *,
        all_spent: bool,
        full_only: bool,
    ) -> bool:
        """Take over a source's good jobs. Returns whether it passed over short groups."""
        jobs = Judgement(self._db, step, source)
        if not (pools.has_known_inputs(self._db, step) and jobs.load(all_spent=all_spent)):
            return False
        jobs.check_partners()
        jobs.check_gathered(self._keys)
        if step.transfers:
            self._check_transfers(transformation, step, jobs)
        elif step.grouping.whole:
            jobs.check_whole_groups()
        if transformation.definition.reduces and step.may_grow:
            trees.refuse_growing(self._db)
        deferred = full_only and jobs.defer_short_groups()
        jobs.spread_through_splits()
        if not full_only:
            jobs.check_short_groups()
        jobs.take_the_rest(step.sources.index(source))
        return deferred

    def _check_transfers(self, transformation: Transformation, step: Step, jobs: Judgement) -> None:
        """A removal is repeated for a file that is read again. A copy is repeated if it is gone,
        unless the document itself removes it and nothing is going to read it.
        """
        definition = transformation.definition
        assert definition.transfer
        if definition.removes:
            jobs.check_transfers(needs.WANTED)
            return
        staged = any(
            other.definition.removes and set(step.streams) & set(removal.streams)
            for other, removal in self._transferring
        )
        conditions = [needs.WANTED] if staged else []
        if not self._workgraph.simulated:
            conditions.append(needs.COPY_GONE)
        storages = definition.transfer.storages
        jobs.check_transfers(
            " AND ".join(conditions) or "false",
            storages=storages or list(definition.packer.args.get("destinations", ())),
            copies=len(storages) or 1,
        )

    def _want(self, transformation: Transformation, step: Step) -> None:
        definition = transformation.definition
        if definition.process or (step.transfers and not definition.removes):
            needs.want_inputs(self._db, step)
            needs.want_partners(self._db, step, self._keys)

    def _needed_files_are_sound(self) -> bool:
        for transformation, step in self._computing:
            needs.need_outputs(self._db, step, self._to_deliver(transformation, step))
        sound = True
        while page := needs.needed(self._db, self._checked, self._work.settings.batch_size):
            rows = catalogue.by_ids(self._db, page.values())
            damaged = {id_: self._damaged_replicas(row) for id_, row in rows.items()}
            lost = {
                id_
                for id_ in page.values()
                if id_ not in rows or len(damaged[id_]) == len(rows[id_].replicas)
            }
            needs.ban_makers(self._db, lost)
            # A file that has a sound replica stands. Its others are taken off the record, to be copied again.
            for id_ in damaged.keys() - lost:
                if damaged[id_]:
                    replicas.mark_going(self._db, [id_], damaged[id_])
            sound = sound and not (lost or any(damaged.values()))
            self._checked = max(page)
        return sound

    def _to_deliver(self, transformation: Transformation, step: Step) -> list[str]:
        """A step's outputs that are delivered, apart from those that the document removes altogether."""
        removed = {
            stream.output
            for other, removal in self._transferring
            if (transfer := other.definition.transfer)
            and other.definition.removes
            and transfer.last_replica
            for stream in removal.streams
            if stream.step is step
        }
        delivered = self._workgraph.definition.delivered
        return [n for n in set(step.outputs) - removed if f"{transformation.name}/{n}" in delivered]

    def _damaged_replicas(self, file: FileRow) -> list[str]:
        """Raises Unavailable if only a storage element that cannot be reached may have the file."""
        storage, version = self._work.runtime.storage, file.version
        damaged, outages = [], []
        for replica in file.replicas:
            try:
                versions.check(storage[replica.storage], version, replica)
            except versions.Changed:
                damaged.append(replica.storage)
            except Unavailable as error:
                outages.append(error)
        if outages and len(outages) + len(damaged) == len(file.replicas):
            raise outages[0]
        return damaged


def _producers(step: Step) -> set[Step]:
    return {stream.step for stream in step.all_streams if stream.output}
