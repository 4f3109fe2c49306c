"""Routes that change nothing."""

from typing import Annotated

from fastapi import APIRouter, Query

from tsworkers.api.dependencies import Page, RowId, Working, open_to
from tsworkers.model import limits, reports
from tsworkers.model.access import Rank
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import ParcelStatus
from tsworkers.operations import listings, outputs
from tsworkers.operations.audit import audit
from tsworkers.operations.status import overview, status
from tsworkers.operations.why import why

router = APIRouter()


@router.get("/workgraphs")
def list_workgraphs(
    work: Working,
    before: str | None = None,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_ROWS)] = 100,
) -> list[reports.WorkgraphSummary]:
    return overview(work.db, before, limit)


@router.get("/workgraphs/{workgraph}")
def get_status(work: Working, workgraph: str, unambiguous: bool = False) -> reports.WorkgraphReport:
    return status(work.db, workgraph, destructive=unambiguous)


@router.get("/workgraphs/{workgraph}/why")
def get_why(work: Working, workgraph: str) -> reports.Why:
    return why(work.db, workgraph)


@router.get("/workgraphs/{workgraph}/log")
def list_log(work: Working, workgraph: str, page: Page) -> list[reports.LogEntry]:
    return listings.log_entries(work.db, workgraph, page.after, page.limit)


@router.get("/workgraphs/{workgraph}/actions")
def list_actions(work: Working, workgraph: str) -> list[reports.ActionReport]:
    return listings.action_lists(work.db, workgraph)


@router.get("/workgraphs/{workgraph}/audit")
def get_audit(work: Working, workgraph: str, quick: bool = False) -> reports.Audit:
    return audit(work, workgraph, quick=quick)


@router.get("/workgraphs/{workgraph}/outputs/{output}")
def list_outputs(
    work: Working, workgraph: str, output: str, page: Page
) -> list[reports.FileReport]:
    return outputs.output_files(work, workgraph, output, page.after, page.limit)


@router.post("/workgraphs/{workgraph}/steps/{step}/inputs/search")
@open_to(Rank.VIEWER)
def list_inputs(
    work: Working, workgraph: str, step: str, selection: Selection, page: Page
) -> list[reports.InputReport]:
    return listings.selected_inputs(work.db, workgraph, step, selection, page.after, page.limit)


@router.get("/workgraphs/{workgraph}/parcels")
def list_parcels(
    work: Working,
    workgraph: str,
    page: Page,
    step: str | None = None,
    status: ParcelStatus | None = None,
) -> list[reports.ParcelReport]:
    return listings.parcel_page(work.db, workgraph, step, status, page.after, page.limit)


@router.get("/parcels/{parcel_id}")
def get_parcel(work: Working, parcel_id: RowId) -> reports.ParcelDetail:
    return listings.parcel_detail(work, parcel_id)
