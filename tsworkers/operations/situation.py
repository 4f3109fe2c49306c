"""One consistent look at a workgraph, and whether anything in it can move without a person."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsworkers.db import inputs, wakeups, workgraphs
from tsworkers.db.session import Record, Session
from tsworkers.engine.act import ready_to_act
from tsworkers.engine.activity import moves_by_itself
from tsworkers.model.entities import Delays, Member, Workgraph
from tsworkers.model.machines import PHASES
from tsworkers.model.reports import RoleError
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, InputStatus, Role, WorkgraphStatus

# A plugin that has failed this often in a row, some 15 s of back-off, will not mend itself.
HOPELESS_ATTEMPTS = 6
# The attempt under way counts too, so this many means that two died with their process.
SUSPECT_ATTEMPTS = 3


@dataclass(frozen=True)
class Situation:
    members: list[Member]
    wakeups: Sequence[Record]
    delayed: dict[int, Delays]

    @classmethod
    def read(cls, db: Session, key: int) -> "Situation":
        """Call it inside a snapshot."""
        members = workgraphs.members(db, key)
        pooled = [member for member in members if member.inputs.count(InputStatus.UNASSIGNED)]
        delayed = {member.id: inputs.count_delayed(db, member.id) for member in pooled}
        return cls(members, wakeups.of_workgraph(db, key), delayed)

    @property
    def workgraph(self) -> Workgraph:
        return self.members[0].workgraph

    def delays(self, member: Member) -> Delays:
        return self.delayed.get(member.id, Delays())

    def errors(self, member: Member | None) -> list[RoleError]:
        """A member's failing tasks, or with None the workgraph's own."""
        subject = member.id if member else self.workgraph.key
        own = [
            w for w in self.wakeups if (w.subject, w.role == Role.STEER) == (subject, not member)
        ]
        return [
            RoleError(
                role=w.role, message=w.error or "its process keeps dying", failures=w.attempts
            )
            for w in own
            if w.error or w.attempts >= SUSPECT_ATTEMPTS
        ]

    @property
    def needs_person(self) -> bool:
        status, members = self.workgraph.status, self.members
        if status in (WorkgraphStatus.NEW, WorkgraphStatus.APPROVING_BLOCKED):
            return True
        hopeless = [
            w for w in self.wakeups if w.plugin_at_fault and w.attempts >= HOPELESS_ATTEMPTS
        ]
        stuck = {w.subject for w in hopeless if w.role != Role.STEER}
        if len(hopeless) < len(self.wakeups) or any(self._moves(m, m.id in stuck) for m in members):
            return False
        if hopeless:
            return True
        if status in PHASES:
            return not ready_to_act(members) and any(
                m.status is PHASES[status].blocked for m in members
            )
        if status is not WorkgraphStatus.ACTIVE:
            return False
        held = any(
            m.held or m.inputs.count(InputStatus.PROBLEMATIC) or (m.paused_by and not m.drained)
            for m in members
        )
        hooked = self.workgraph.definition.active_hooks or any(
            m.definition.active_hook for m in members
        )
        return held or self.workgraph.guard_suspended or not hooked

    def _moves(self, member: Member, stuck: bool) -> bool:
        if stuck:
            return bool(member.parcels.count(*PARCELS_IN_FLIGHT))
        return moves_by_itself(member, self.delays(member).timed)
