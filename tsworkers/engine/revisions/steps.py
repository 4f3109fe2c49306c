"""Describing a revision's transformations to the planner, each with the earlier ones it may draw on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tsworkers.db import streams, workgraphs
from tsworkers.db.planning.tables import Grouping, Source, Step, Stream
from tsworkers.engine.revisions.recipes import Recipes
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation, Transformations, Workgraph
from tsworkers.model.revisions import Reason, Revision
from tsworkers.plugins import ReadsStreams, registry

# Keeps the ids that stand for other workgraphs' streams apart from those of transformations.
_BORROWED_IDS = 2**31


class Steps:
    def __init__(self, work: Work, transformations: Transformations) -> None:
        self._work = work
        self._workgraph = workgraph = transformations[0].workgraph
        self._revision = workgraph.revision or Revision(of=workgraph.id)
        self._recipes = Recipes(work)
        self._known = streams.of_workgraph(work.db, workgraph.key)
        self.transformations = transformations
        self.by_name = {each.name: self._step(each) for each in transformations}
        # Steps that stand for another workgraph's stream, which one of ours reads as if it were our own.
        self.borrowed: dict[str, Step] = {}
        # Every transformation of the workgraphs that it may draw on, newest first.
        self.earlier: list[Transformation] = []
        for transformation in transformations:
            self._connect(transformation)
        self._find_sources()

    def __iter__(self) -> Iterator[tuple[Transformation, Step]]:
        return zip(self.transformations, self.by_name.values(), strict=True)

    def _step(self, transformation: Transformation) -> Step:
        definition = transformation.definition
        declared = partial(registry.attribute, "packer", definition.packer)
        return Step(
            id=transformation.id,
            outputs=definition.outputs,
            grouping=Grouping(
                keys=tuple(declared("group_keys") or ()),
                most_inputs=declared("max_inputs"),
                most_bytes=declared("max_bytes"),
                whole=not definition.divisible,
                partner_keys=tuple(declared("partner_keys") or ()),
            ),
            transfers=definition.transfer is not None and definition.transfer.operation != "index",
            fed_by_hash=has_own_feeder(transformation)
            or definition.workgraph_input is not None
            or definition.ranges is not None,
            joins=definition.joins,
            takes_secondary=self._recipes.takes_secondary_files(transformation),
        )

    def _connect(self, transformation: Transformation) -> None:
        step = self.by_name[transformation.name]
        if has_own_feeder(transformation):
            step.streams = [Stream(step)]
        else:
            step.streams = list(map(self._stream, transformation.feeder.args["sources"]))
        for name, paths in transformation.definition.partners.items():
            step.partners[name] = list(map(self._stream, paths))

    def _stream(self, path: str) -> Stream:
        row = self._known[path]
        for step in self.by_name.values():
            if step.id == row.transformation_id:
                return Stream(step, row.name if row.name in step.outputs else None)
        stand_in = Step(_BORROWED_IDS + row.id, [], Grouping(), False, False, False)
        return Stream(self.borrowed.setdefault(path, stand_in))

    def _find_sources(self) -> None:
        workgraph, revision = self._workgraph, self._revision
        # `--redo` retires the records before it: in its own line, and in the lines that it builds on.
        retired = set(revision.redo)
        retired_elsewhere: set[str] = set()
        # For each step that `--keep` names: the newest earlier transformation that differs from it.
        kept: dict[str, Transformation] = {}
        for other in workgraphs.in_lines(self._work.db, [workgraph.line, *revision.lines]):
            if other.key >= workgraph.key:
                continue
            own_line = other.line == workgraph.line
            if not other.deletion:
                olds = workgraphs.transformations(self._work.db, other.key)
                self.earlier += olds
                for new, old in self._counterparts(olds):
                    if new.name not in (retired if own_line else retired | retired_elsewhere):
                        self.by_name[new.name].sources.append(self._source(new, old, kept))
            (retired if own_line else retired_elsewhere).update(_redone(other))
        for transformation, step in self:
            self._choose_sources(transformation, step)

    def _counterparts(self, olds: Transformations) -> list[tuple[Transformation, Transformation]]:
        """Pair transformations by name, and a renamed one with one that does the same."""
        left = {old.name: old for old in olds}
        pairs = [(new, left.pop(new.name)) for new in self.transformations if new.name in left]
        for new in self.transformations:
            same = (old for old in left.values() if not self._recipes.difference(new, old))
            if all(new is not paired for paired, _ in pairs) and (old := next(same, None)):
                pairs.append((new, left.pop(old.name)))
        return pairs

    def _source(
        self, new: Transformation, old: Transformation, kept: dict[str, Transformation]
    ) -> Source:
        other = old.workgraph
        source = Source(
            old.id, other.key, self._recipes.difference(new, old), remaining=other.remaining
        )
        if source.differs and new.name in self._revision.keep:
            newest = kept.setdefault(new.name, old)
            if old is newest or not self._recipes.difference(newest, old):
                source = replace(source, differs=None, kept=True)
        if self._revision.remaining and not other.superseded_by:
            delivered = other.definition.delivered
            delivers = (
                name for name in old.definition.outputs if f"{old.name}/{name}" in delivered
            )
            source = replace(source, delivers=tuple(delivers))
        return source

    def _choose_sources(self, transformation: Transformation, step: Step) -> None:
        if transformation.name in self._revision.redo:
            step.reason = Reason.REDO
        elif not (
            transformation.name in self._revision.keep or self._recipes.reusable(transformation)
        ):
            step.reason = Reason.NO_REUSE
            step.sources = [replace(source, differs=step.reason) for source in step.sources]
        elif step.sources and all(source.differs for source in step.sources):
            step.reason = step.sources[0].differs or step.reason
        # Under `--remaining`, what was delivered stands whatever has changed.
        step.sources = [s for s in step.sources if not s.differs or s.delivers is not None]


def has_own_feeder(transformation: Transformation) -> bool:
    """Whether its feeder must be run, rather than reading streams that the plan itself fills."""
    return transformation.definition.evaluates or not registry.declares(
        "feeder", transformation.feeder.name, ReadsStreams
    )


def _redone(workgraph: Workgraph) -> list[str]:
    return workgraph.revision.redo if workgraph.revision else []
