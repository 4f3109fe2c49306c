"""Checks that a transformation did what was asked."""

from tsworkers.plugins import (
    ActionResult,
    InputStatus,
    Inspection,
    Json,
    Progress,
    RunsProcess,
    Strict,
    Transformation,
    Verdict,
    WorkgraphView,
    plural,
)
from tsworkers.plugins.actions.verdicts import verdict


def reconcile_feeder_inputs(*, action_state: Json, inspection: Inspection) -> Verdict:
    """Check that every input that the feeder should have fed exists."""
    fault = (
        "the feeder now finds inputs that it never fed (`reopen`, then `feeder rewind`, feeds them)"
    )
    return verdict(inspection.unfed(action_state), ActionResult.PASSED, fault)


def no_input_processed_twice(*, inspection: Inspection) -> Verdict:
    """Check that each Processed input is in exactly one Done parcel, even across splits."""
    progress = Progress(None, inspection.processed_twice())
    return verdict(progress, ActionResult.PASSED, "the records are inconsistent")


def check_output_files(*, action_state: Json, inspection: Inspection) -> Verdict:
    """Check that every registered output is on its storage, unchanged."""
    return verdict(inspection.missing_outputs(action_state), ActionResult.PASSED, "damaged outputs")


def every_input_settled(*, transformation: Transformation) -> Verdict:
    """Check that no input was written off."""
    if lost := transformation.inputs.count(InputStatus.NOT_PROCESSED):
        return Verdict(ActionResult.FAILED, f"{plural(lost, 'input')} written off")
    return Verdict(ActionResult.PASSED)


def every_partner_joined(*, transformation: Transformation, inspection: Inspection) -> Verdict:
    """Check that every input of a join was processed, and every partner was used."""
    lost = transformation.inputs.count(InputStatus.NOT_PROCESSED)
    alone = [f"{plural(lost, 'input')} written off"] if lost else inspection.unjoined()
    return verdict(Progress(None, alone), ActionResult.PASSED, "not joined")


class ConsumerArgs(Strict):
    consumer: str


def only_unprocessed_remain(*, action_args: ConsumerArgs, inspection: Inspection) -> Verdict:
    """Check that a removal has left only the files that their consumer did not process."""
    left = inspection.left_though_processed_by(action_args.consumer)
    return verdict(
        Progress(None, left),
        ActionResult.PASSED,
        f"{action_args.consumer} processed these, yet they remain",
    )


def run_process(
    *, action_args: RunsProcess, transformation: Transformation, view: WorkgraphView
) -> Verdict:
    """Check that a CWL tool ran over all of an output. It runs as a transformation of its own."""
    name = action_args.step_name(transformation.name)
    runner = next((other for other in view.members() if other.name == name), None)
    files = view.stream_length(f"{transformation.name}/{action_args.output}")
    if runner is None or runner.inputs.count(InputStatus.PROCESSED) != files:
        return Verdict(ActionResult.FAILED, f"{action_args.run} did not process all {files} files")
    return Verdict(ActionResult.DONE, f"{action_args.run} processed {files} files")
