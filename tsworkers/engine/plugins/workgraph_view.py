"""The read-only view of a workgraph that plugins are given."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from tsworkers.db import inputs, parcels, streams, wakeups, workgraphs
from tsworkers.db.session import Session
from tsworkers.db.streams import StreamRow
from tsworkers.engine.activity import awaits_scouting_hook, moves_by_itself
from tsworkers.model.definition import shared_stream
from tsworkers.model.entities import Delays, Transformation, Workgraph
from tsworkers.model.errors import NotFound, suggest
from tsworkers.model.identity import Json, file_key
from tsworkers.model.paging import PAGE
from tsworkers.model.proposals import Input
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import (
    InputStatus,
    Role,
)
from tsworkers.ports import Consumption

_SET_ASIDE = (InputStatus.NOT_PROCESSED, InputStatus.PROBLEMATIC)


class View:
    def __init__(self, db: Session, key: int) -> None:
        self._db = db
        self._key = key

    def workgraph(self) -> Workgraph:
        return workgraphs.load(self._db, self._key)

    def members(self) -> list[Transformation]:
        return workgraphs.transformations(self._db, self._key)

    def stream(self, name: str, after: int) -> Iterator[tuple[int, Input]]:
        stream = self._stream(name)
        own = workgraphs.key_of_transformation(self._db, stream.transformation_id) == self._key
        while rows := streams.read(self._db, stream.id, after, PAGE):
            # Another workgraph's output is what that one delivers.
            yield from ((number, entry) for number, entry, before in rows if own or not before)
            if len(rows) < PAGE:
                return
            after = rows[-1][0]

    def stream_length(self, name: str) -> int:
        return int(self._stream(name).last_number)

    def stream_of_input(self, workgraph_input: str) -> str:
        ending = f"/{shared_stream(workgraph_input)}"
        return next((name for name in self._streams if name.endswith(ending)), ending)

    def stream_ended(self, name: str) -> bool:
        stream = self._stream(name)
        producer = workgraphs.transformation(self._db, stream.transformation_id)
        # Our own scout ends with its sample, but another workgraph's will be followed by the rest.
        if producer.workgraph.key != self._key and producer.workgraph.scouting:
            return False
        is_output = stream.name in producer.definition.outputs
        return producer.drained if is_output else not producer.feeder.enabled

    def set_aside(self, transformation: Transformation) -> Iterator[Json]:
        transformations, pending, seen = (
            {transformation.id: transformation for transformation in self.members()},
            [transformation.id],
            set(),
        )
        while pending:
            if (found := transformations.get(pending.pop())) is None or found.id in seen:
                continue
            seen.add(found.id)
            # The leader of a shared input only passes it on: what it writes off, we still get.
            pending += [] if found.definition.workgraph_input else found.producers
            for status in _SET_ASIDE:
                yield from self._descriptors(found, status)

    def quarantined(self, transformation: Transformation) -> Iterator[Json]:
        return self._descriptors(transformation, InputStatus.PROBLEMATIC)

    def packed_groups(self, transformation: Transformation, groups: Iterable[str]) -> set[str]:
        names = {file_key(group): group for group in groups}
        return {names[key] for key in parcels.packed_groups(self._db, transformation.id, names)}

    def delayed(self, transformation: Transformation) -> Delays:
        return inputs.count_delayed(self._db, transformation.id)

    def busy(self) -> bool:
        with self._db.snapshot():
            owed = {(w.role, w.subject) for w in wakeups.of_workgraph(self._db, self._key)}
            transformations = self.members()
            return (
                awaits_scouting_hook(transformations[0].workgraph)
                or any(role != Role.STEER for role, _ in owed)
                or any(
                    moves_by_itself(transformation, self.delayed(transformation).timed)
                    for transformation in transformations
                )
            )

    def consumption(self, transformation: Transformation) -> Consumption:
        return parcels.consumption(self._db, transformation.id)

    def _descriptors(self, transformation: Transformation, status: InputStatus) -> Iterator[Json]:
        if transformation.inputs.count(status):
            for page in inputs.selected(
                self._db, transformation.id, Selection(status=status), PAGE
            ):
                yield from (row.descriptor for row in page)

    @cached_property
    def _streams(self) -> dict[str, StreamRow]:
        return streams.of_workgraph(self._db, self._key)

    def _stream(self, name: str) -> StreamRow:
        if name not in self._streams:
            raise NotFound(f"no stream is named '{name}'. {suggest(name, self._streams)}")
        return self._streams[name]
