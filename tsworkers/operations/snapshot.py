"""A consistent snapshot of a workgraph, and whether it can make progress without a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tsworkers.db import inputs, wakeups, workgraphs
from tsworkers.db.session import Session
from tsworkers.db.wakeups import WakeupRow
from tsworkers.engine.activity import moves_by_itself, ready_to_act
from tsworkers.model.entities import Delays, Transformation, Workgraph
from tsworkers.model.machines import PHASES
from tsworkers.model.reports import RoleError
from tsworkers.model.statuses import PARCELS_IN_FLIGHT, InputStatus, Pauser, Role, WorkgraphStatus

# A plugin that has failed this often in a row, some 15 s of back-off, will not mend itself.
HOPELESS_ATTEMPTS = 6
# The attempt under way counts too, so this many means that two died with their process.
SUSPECT_ATTEMPTS = 3


@dataclass(frozen=True)
class Snapshot:
    transformations: list[Transformation]
    wakeups: Sequence[WakeupRow]
    delayed: dict[int, Delays]

    @classmethod
    def read(cls, db: Session, key: int) -> "Snapshot":
        """Read a workgraph's state. Call it inside a database snapshot."""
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

    @cached_property
    def hidden(self) -> set[str]:
        """The transformations that only feed a sheet's other column, unless a person must see to them."""
        return {
            each.name
            for each in self.transformations
            if each.definition.hidden
            and not (each.held or self.errors(each) or self.waits_for_person(each))
        }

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

    def waits_for_person(self, transformation: Transformation) -> bool:
        """Whether a transformation is held, paused, blocked or failing, or has quarantined inputs."""
        phase = PHASES.get(self.workgraph.status)
        return not self._superseded and bool(
            transformation.held
            or transformation.inputs.count(InputStatus.PROBLEMATIC)
            or (
                transformation.paused_by not in (None, Pauser.APPROVAL)
                and not transformation.drained
            )
            or (phase and transformation.status is phase.blocked)
            or transformation.id in self._stuck
        )

    @property
    def needs_person(self) -> bool:
        """Whether nothing in the workgraph can move until a person acts."""
        workgraph, transformations = self.workgraph, self.transformations
        if self._superseded:
            return False
        if workgraph.status in (WorkgraphStatus.NEW, WorkgraphStatus.APPROVING_BLOCKED):
            return True
        if workgraph.planning and not workgraph.stopping:
            return bool(self._hopeless)
        if len(self._hopeless) < len(self.wakeups) or any(map(self._moves, transformations)):
            return False
        if self._hopeless:
            return True
        waiting = any(map(self.waits_for_person, transformations))
        if workgraph.status in PHASES:
            return waiting and not ready_to_act(transformations)
        if any(transformation.held for transformation in transformations if workgraph.outdated):
            return True
        # With nothing to do and nothing to wait for, only a hook could still move it.
        hooked = workgraph.definition.active_hooks or any(
            transformation.definition.active_hook for transformation in transformations
        )
        return workgraph.status is WorkgraphStatus.ACTIVE and (
            waiting or workgraph.guard_suspended or not hooked
        )

    @property
    def _superseded(self) -> bool:
        """Whether nobody need care how it goes on. One that is being tidied up must still get there."""
        tidying = self.workgraph.status in (WorkgraphStatus.ARCHIVING, WorkgraphStatus.CANCELLING)
        return self.workgraph.superseded_by is not None and not tidying

    @property
    def _hopeless(self) -> list[WakeupRow]:
        return [w for w in self.wakeups if w.plugin_at_fault and w.attempts >= HOPELESS_ATTEMPTS]

    @property
    def _stuck(self) -> set[int]:
        """Return the ids of the transformations whose plugin keeps failing."""
        return {w.subject for w in self._hopeless if w.role is not Role.STEER}

    def _moves(self, transformation: Transformation) -> bool:
        if transformation.id in self._stuck:
            return bool(transformation.parcels.count(*PARCELS_IN_FLIGHT))
        return moves_by_itself(transformation, self.delays(transformation).timed)
