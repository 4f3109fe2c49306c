"""One consistent look at a workgraph, and whether anything in it can move without a person."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsworkers.db import inputs, wakeups, workgraphs
from tsworkers.db.session import Record, Session
from tsworkers.engine.activity import moves_by_itself, ready_to_act
from tsworkers.model.entities import Delays, Transformation, Workgraph
from tsworkers.model.machines import PHASES
from tsworkers.model.reports import RoleError
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, InputStatus, Role, WorkgraphStatus

# A plugin that has failed this often in a row, some 15 s of back-off, will not mend itself.
HOPELESS_ATTEMPTS = 6
# The attempt under way counts too, so this many means that two died with their process.
SUSPECT_ATTEMPTS = 3


@dataclass(frozen=True)
class Snapshot:
    transformations: list[Transformation]
    wakeups: Sequence[Record]
    delayed: dict[int, Delays]

    @classmethod
    def read(cls, db: Session, key: int) -> "Snapshot":
        """Call it inside a snapshot."""
        transformations = workgraphs.transformations(db, key)
        pooled = [
            transformation
            for transformation in transformations
            if transformation.inputs.count(InputStatus.UNASSIGNED)
        ]
        delayed = {
            transformation.id: inputs.count_delayed(db, transformation.id)
            for transformation in pooled
        }
        return cls(transformations, wakeups.of_workgraph(db, key), delayed)

    @property
    def workgraph(self) -> Workgraph:
        return self.transformations[0].workgraph

    def delays(self, transformation: Transformation) -> Delays:
        return self.delayed.get(transformation.id, Delays())

    def errors(self, transformation: Transformation | None) -> list[RoleError]:
        """A transformation's failing tasks, or with None the workgraph's own."""
        subject = transformation.id if transformation else self.workgraph.key
        own = [
            w
            for w in self.wakeups
            if (w.subject, w.role == Role.STEER) == (subject, not transformation)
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
        status, transformations = self.workgraph.status, self.transformations
        if status in (WorkgraphStatus.NEW, WorkgraphStatus.APPROVING_BLOCKED):
            return True
        hopeless = [
            w for w in self.wakeups if w.plugin_at_fault and w.attempts >= HOPELESS_ATTEMPTS
        ]
        stuck = {w.subject for w in hopeless if w.role != Role.STEER}
        if len(hopeless) < len(self.wakeups) or any(
            self._moves(m, m.id in stuck) for m in transformations
        ):
            return False
        if hopeless:
            return True
        if status in PHASES:
            return not ready_to_act(transformations) and any(
                m.status is PHASES[status].blocked for m in transformations
            )
        if status is not WorkgraphStatus.ACTIVE:
            return False
        held = any(
            m.held or m.inputs.count(InputStatus.PROBLEMATIC) or (m.paused_by and not m.drained)
            for m in transformations
        )
        hooked = self.workgraph.definition.active_hooks or any(
            m.definition.active_hook for m in transformations
        )
        return held or self.workgraph.guard_suspended or not hooked

    def _moves(self, transformation: Transformation, stuck: bool) -> bool:
        if stuck:
            return bool(transformation.parcels.count(*PARCELS_IN_FLIGHT))
        return moves_by_itself(transformation, self.delays(transformation).timed)
