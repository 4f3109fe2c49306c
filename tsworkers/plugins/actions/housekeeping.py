"""Archiving and cleaning actions."""

from tsworkers.plugins import (
    LIVE_INPUTS,
    LIVE_PARCELS,
    ActionResult,
    Housekeeping,
    Json,
    Transformation,
    Verdict,
    WorkgraphView,
)
from tsworkers.plugins.actions.verdicts import verdict

_IN_USE = "a live workgraph still needs this; rerun this once it has finished"


def cancel_in_flight_parcels(*, view: WorkgraphView) -> Verdict:
    """Wait until every transformation's jobs have stopped, so that nothing is deleted under one."""
    transformations = view.members()
    parcels = sum(transformation.parcels.count(*LIVE_PARCELS) for transformation in transformations)
    if parcels or any(
        transformation.inputs.count(*LIVE_INPUTS) for transformation in transformations
    ):
        return Verdict(ActionResult.PENDING, f"{parcels} parcels are still being stopped")
    return Verdict(ActionResult.DONE)


def clean_intermediates(*, action_state: Json, housekeeping: Housekeeping) -> Verdict:
    """Remove logs, sandboxes, and whatever failed jobs stored."""
    return verdict(housekeeping.remove_leftovers(action_state), ActionResult.DONE)


def remove_output_files(
    *, action_state: Json, transformation: Transformation, housekeeping: Housekeeping
) -> Verdict:
    """Remove the files that the workgraph delivers."""
    progress = housekeeping.remove_files(_delivered(transformation), action_state)
    return verdict(progress, ActionResult.DONE, _IN_USE)


def remove_intermediate_files(
    *, action_state: Json, transformation: Transformation, housekeeping: Housekeeping
) -> Verdict:
    """Remove the files that only fed other transformations, and any partial results."""
    intermediates = set(transformation.definition.made) - _delivered(transformation)
    return verdict(
        housekeeping.remove_files(intermediates, action_state), ActionResult.DONE, _IN_USE
    )


def clean_database_entries(*, action_state: Json, housekeeping: Housekeeping) -> Verdict:
    """Delete the input, parcel, output and counter rows."""
    return verdict(housekeeping.delete_rows(action_state), ActionResult.DONE, _IN_USE)


def _delivered(transformation: Transformation) -> set[str]:
    sources = transformation.workgraph.definition.delivered
    return {
        name
        for name in transformation.definition.outputs
        if f"{transformation.name}/{name}" in sources
    }
