"""Routes that submit, steer and repair workgraphs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body

from tsworkers.api.dependencies import Calling, RowId, Working, open_to
from tsworkers.engine.restart import restart
from tsworkers.model import requests
from tsworkers.model.access import Rank
from tsworkers.model.identity import Json
from tsworkers.model.reports import Changed, ChangedInputs, Plan, Submitted
from tsworkers.operations import (
    action_commands,
    adding_inputs,
    deletion,
    input_commands,
    parcel_commands,
    revising,
    workgraph_commands,
)

router = APIRouter()
_STEP = "/workgraphs/{workgraph}/steps/{step}"


@router.post("/workgraphs")
@open_to(Rank.SUBMITTER)
def submit(work: Working, submission: requests.Submission) -> Submitted:
    from tsworkers.operations.submission import submit  # noqa: PLC0415  # cwltool takes a second

    return submit(work, submission)


@router.post("/plans")
@open_to(Rank.SUBMITTER)
def plan_submission(work: Working, submission: requests.Submission) -> Plan:
    """What a submission would take over and run. Nothing is changed."""
    from tsworkers.operations.submission import plan  # noqa: PLC0415

    return plan(work, submission)


@router.post("/workgraphs/{workgraph}/revisions")
def revise(work: Working, workgraph: str, request: requests.Revise) -> Submitted:
    return revising.revise(work, workgraph, request)


@router.post("/workgraphs/{workgraph}/plans")
def plan_revision(work: Working, workgraph: str, request: requests.Revise) -> Plan:
    """What a revision would take over and run. Nothing is changed."""
    return revising.plan(work, workgraph, request)


@router.delete("/workgraphs/{workgraph}")
def delete(work: Working, workgraph: str) -> Changed:
    return deletion.delete(work, workgraph)


@router.post("/workgraphs/{workgraph}/pause")
def pause_all(work: Working, workgraph: str) -> Changed:
    return workgraph_commands.pause_all(work, workgraph)


@router.post("/workgraphs/{workgraph}/resume")
def resume_all(work: Working, workgraph: str) -> Changed:
    return workgraph_commands.resume_all(work, workgraph)


@router.post("/workgraphs/{workgraph}/extend-scout")
def extend_scout(work: Working, workgraph: str, extension: requests.ScoutExtension) -> Changed:
    return workgraph_commands.extend_scout(work, workgraph, extension.sample)


@router.post("/workgraphs/{workgraph}/approve")
@open_to(Rank.VIEWER)
def approve(work: Working, caller: Calling, workgraph: str) -> Changed:
    """Needs the role that the ManualApproval names; if it names none, an operator or the owner."""
    return action_commands.approve(work, caller, workgraph)


@router.post("/workgraphs/{workgraph}/{command}")
def steer(work: Working, workgraph: str, command: requests.WorkgraphCommand) -> Changed:
    return workgraph_commands.steer(work, workgraph, command)


@router.post("/workgraphs/{workgraph}/feeders/{name}")
def change_feeder(
    work: Working, workgraph: str, name: str, change: requests.FeederChange
) -> Changed:
    return workgraph_commands.change_feeder(work, workgraph, name, change)


@router.post("/workgraphs/{workgraph}/actions/{verb}")
def mend_action(
    work: Working,
    caller: Calling,
    workgraph: str,
    verb: Literal["force", "rerun"],
    choice: requests.ActionChoice,
) -> Changed:
    return action_commands.mend_action(work, caller, workgraph, choice, force=verb == "force")


@router.post(f"{_STEP}/pause")
def pause(work: Working, workgraph: str, step: str) -> Changed:
    return workgraph_commands.pause(work, workgraph, step)


@router.post(f"{_STEP}/resume")
def resume(work: Working, workgraph: str, step: str) -> Changed:
    return workgraph_commands.resume(work, workgraph, step)


@router.post(f"{_STEP}/flush")
def flush(
    work: Working, workgraph: str, step: str, flushing: requests.Flushing | None = None
) -> Changed:
    return workgraph_commands.flush(work, workgraph, step, flushing.where if flushing else {})


@router.patch(f"{_STEP}/requirements")
def set_requirements(
    work: Working, workgraph: str, step: str, changes: Annotated[Json, Body()]
) -> Changed:
    return workgraph_commands.set_requirements(work, workgraph, step, changes)


@router.post(f"{_STEP}/inputs")
def add_inputs(work: Working, workgraph: str, step: str, inputs: requests.NewInputs) -> Changed:
    return adding_inputs.add(work, workgraph, step, inputs)


@router.post(f"{_STEP}/inputs/reset")
def reset_inputs(
    work: Working, workgraph: str, step: str, selection: requests.Selection, dry_run: bool = False
) -> ChangedInputs:
    return input_commands.reset(work, workgraph, step, selection, dry_run=dry_run)


@router.post(f"{_STEP}/inputs/write-off")
def write_off_inputs(
    work: Working, workgraph: str, step: str, selection: requests.Selection, dry_run: bool = False
) -> ChangedInputs:
    return input_commands.write_off(work, workgraph, step, selection, dry_run=dry_run)


@router.post("/parcels/{parcel_id}/cancel")
def cancel_parcel(work: Working, parcel_id: RowId) -> Changed:
    return parcel_commands.cancel(work, parcel_id)


@router.post("/parcels/{parcel_id}/fail")
def fail_parcel(work: Working, parcel_id: RowId) -> Changed:
    return parcel_commands.fail(work, parcel_id)


@router.post("/recover")
def recover(work: Working) -> Changed:
    count = restart(work.runtime)
    return Changed(
        message=f"{count} transformations have Reserved or Completing parcels to check.",
        count=count,
    )
