"""Handling jobs that found a file changed: its input is quarantined without using up a retry."""

from collections.abc import Sequence

from tsworkers.db import inputs, pins
from tsworkers.db.inputs import InputRow
from tsworkers.db.parcels import ParcelRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import endings, holds
from tsworkers.engine.files import constants
from tsworkers.engine.work import Batch, Work
from tsworkers.job.checks import FilesChanged
from tsworkers.model.definition import Join
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Ending, Outcome
from tsworkers.model.statuses import Failure, InputStatus, ParcelStatus, Role
from tsworkers.model.wording import plural
from tsworkers.storage.versions import CHANGED

Results = Sequence[tuple[ParcelRow, Outcome]]
# How the reason begins when an input is quarantined for a file that is lost or changed.
FILE_AT_FAULT, PARTNER_AT_FAULT = "its file", "its partner"


def learn(work: Work, transformation: Transformation, outcomes: Sequence[Outcome]) -> None:
    """Record the stamps and secondary files that jobs saw.

    A job fails if a secondary file differs from the version that was first recorded.
    """
    pins.restamp(work.db, (restamp for outcome in outcomes for restamp in outcome.restamps))
    seen = {
        lfn: found for outcome in reversed(outcomes) for lfn, found in outcome.secondary.items()
    }
    if not seen:
        return
    pins.add_secondary(work.db, transformation.workgraph.key, transformation.id, seen)
    recorded = pins.versions(work.db, transformation.workgraph.key, transformation.id, seen)
    for outcome in outcomes:
        if faults := {
            lfn: f"has a secondary file that {CHANGED}"
            for lfn, found in outcome.secondary.items()
            if any(recorded[lfn].secondary.get(name, file) != file for name, file in found.items())
        }:
            FilesChanged(faults).blame(outcome)


def settle(work: Work, transformation: Transformation, results: Results) -> set[int]:
    """Fail the parcels whose job found a file changed, and return their ids.

    A parcel is left to the usual failure handling if no input or constant is at fault.
    """
    results = [(p, outcome) for p, outcome in results if outcome.changed and not p.cancelling]
    if not results or transformation.workgraph.definition.user_job:
        return set()
    of_constants = set(constants.names(transformation))
    suspect = any(of_constants.intersection(outcome.changed) for _, outcome in results)
    hold = constants.fault(work, transformation) if suspect else None
    rows = inputs.by_id(work.db, (id_ for parcel, _ in results for id_ in parcel.input_ids))
    gathered = transformation.definition.joined(Join.KEYED, Join.SHARED)
    failures, quarantined, returned = [], list[Json](), list[Json]()
    for parcel, outcome in results:
        blamed = _inputs_at_fault(parcel, rows, outcome.changed, gathered)
        if not (blamed or hold):
            # It is sound again, or only the job's node sees it otherwise.
            outcome.ending = Ending.LOST
            continue
        failures.append(endings.Failed(parcel, Failure.NOT_TRIED, outcome.reason, outcome))
        quarantined += ({"id": id_, "reason": reason} for id_, reason in blamed.items())
        # A group that has lost an input is the packer's to judge again.
        group = None if blamed else parcel.input_ids[0]
        returned += (
            {"id": id_, "reason": None, "retry_group": group}
            for id_ in parcel.input_ids
            if id_ not in blamed
        )
    with work.batch(transformation.workgraph.key) as batch:
        failed = endings.fail(batch, ParcelStatus.ASSIGNED, failures)
        if hold:
            holds.set_hold(batch, transformation, Role.DISPATCH, hold)
        _release(batch, transformation, quarantined, returned)
    return failed


def _inputs_at_fault(
    parcel: ParcelRow, rows: dict[int, InputRow], changed: dict[str, str], gathered: list[str]
) -> dict[int, str]:
    blamed: dict[int, str] = {}
    for name, partners in parcel.partners.items():
        for at, partner in enumerate(partners):
            if fault := changed.get(partner["lfn"] or ""):
                of_all = name in gathered or len(parcel.input_ids) == 1
                ids = parcel.input_ids if of_all else [parcel.input_ids[at]]
                blamed |= dict.fromkeys(ids, f"{PARTNER_AT_FAULT} {fault}")
    for id_ in parcel.input_ids:
        if fault := changed.get(rows[id_].lfn or ""):
            blamed[id_] = f"{FILE_AT_FAULT} {fault}"
    return blamed


def _release(
    batch: Batch, transformation: Transformation, quarantined: list[Json], returned: list[Json]
) -> None:
    """Quarantine the inputs whose file changed, and return the others to the pool.

    The failure hook is not called, because no retry could help.
    """
    failed = InputStatus.FAILED
    if moved := transitions.move_inputs_if(batch, failed, InputStatus.PROBLEMATIC, quarantined):
        batch.log(
            f"quarantined {plural(len(moved), 'input')}: {quarantined[0]['reason']}",
            transformation.id,
        )
    transitions.move_inputs_if(batch, failed, InputStatus.UNASSIGNED, returned)
    batch.wake_transformation(transformation)
