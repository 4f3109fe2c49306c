"""Checks that a transformation did what was asked."""

from tsworkers.model.entities import Member
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Verdict
from tsworkers.model.statuses import ActionResult, InputStatus
from tsworkers.plugins.actions.verdicts import verdict
from tsworkers.ports import Inspection, Progress


def reconcile_feeder_inputs(*, action_state: Json, inspection: Inspection) -> Verdict:
    """Every input that the feeder should have fed exists."""
    fault = (
        "the feeder now finds inputs that it never fed (`reopen`, then `feeder rewind`, feeds them)"
    )
    return verdict(inspection.unfed(action_state), ActionResult.PASSED, fault)


def no_input_processed_twice(*, inspection: Inspection) -> Verdict:
    """Each Processed input is in exactly one Done parcel, across split lineages."""
    progress = Progress(None, inspection.processed_twice())
    return verdict(progress, ActionResult.PASSED, "the records are inconsistent")


def check_output_files(*, action_state: Json, inspection: Inspection) -> Verdict:
    """Every registered output is on its storage, with its size."""
    return verdict(inspection.missing_outputs(action_state), ActionResult.PASSED, "damaged outputs")


def every_input_settled(*, member: Member) -> Verdict:
    """No input was written off."""
    if lost := member.inputs.count(InputStatus.NOT_PROCESSED):
        return Verdict(ActionResult.FAILED, f"{lost} inputs were written off")
    return Verdict(ActionResult.PASSED)
