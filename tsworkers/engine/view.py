"""The read-only view of a workgraph that plugins are given."""

from collections.abc import Iterator
from functools import cached_property

from tsworkers.db import inputs, parcels, streams, wakeups, workgraphs
from tsworkers.db.session import Record, Session
from tsworkers.model.entities import Member, Workgraph
from tsworkers.model.errors import NotFound, suggest
from tsworkers.model.proposals import Input
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, InputStatus, ParcelStatus, Role
from tsworkers.ports import Consumption

PAGE = 2000


class View:
    def __init__(self, db: Session, key: int) -> None:
        self._db = db
        self._key = key

    def workgraph(self) -> Workgraph:
        return workgraphs.load(self._db, self._key)

    def members(self) -> list[Member]:
        return workgraphs.members(self._db, self._key)

    def stream(self, name: str, after: int) -> Iterator[tuple[int, Input]]:
        while rows := streams.read(self._db, self._stream(name).id, after, PAGE):
            for number, lfn, size, descriptor in rows:
                yield number, Input(lfn, descriptor, size)
            if len(rows) < PAGE:
                return
            after = rows[-1].number

    def stream_length(self, name: str) -> int:
        return int(self._stream(name).last_number)

    def stream_ended(self, name: str) -> bool:
        producer = workgraphs.member(self._db, self._stream(name).transformation_id)
        is_output = name.partition("/")[2] in producer.definition.outputs
        return producer.drained if is_output else not producer.feeder.enabled

    def delayed(self, member: Member) -> int:
        return inputs.count_delayed(self._db, member.id)

    def busy(self) -> bool:
        with self._db.snapshot():
            owed = {(w.role, w.subject) for w in wakeups.of_workgraph(self._db, self._key)}
            members = self.members()
            return any(role != Role.STEER for role, _ in owed) or any(
                moves_by_itself(member, self.delayed(member)) for member in members
            )

    def consumption(self, member: Member) -> Consumption:
        return Consumption(*parcels.consumption(self._db, member.id))

    @cached_property
    def _streams(self) -> dict[str, Record]:
        return streams.of_workgraph(self._db, self._key)

    def _stream(self, name: str) -> Record:
        if name not in self._streams:
            raise NotFound(f"no stream is named '{name}'. {suggest(name, self._streams)}")
        return self._streams[name]


def moves_by_itself(member: Member, delayed: int) -> bool:
    """Whether time alone will bring a member more work, even with no wake-up owed."""
    if member.parcels.count(*PARCELS_IN_FLIGHT):
        return True
    if not member.runs:
        return False
    # A feeder that counts has nothing more to say until its own inputs move.
    feeds = member.external and member.feeder.enabled
    may_feed = not member.definition.counts or member.inputs.count(InputStatus.UNASSIGNED)
    return bool(delayed or member.parcels.count(ParcelStatus.UNASSIGNED) or (feeds and may_feed))
