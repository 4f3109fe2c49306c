"""Routes for the catalogue, and for the bytes of files."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from tsworkers.api.dependencies import RowId, Working, open_to
from tsworkers.model import limits, reports, requests
from tsworkers.model.access import Rank
from tsworkers.model.queries import Conditions
from tsworkers.operations import files, listings, registering, withdrawing

router = APIRouter()
BYTES = "application/octet-stream"


@router.post("/files")
def add_files(work: Working, new: requests.NewFiles) -> reports.Changed:
    return registering.add(work, new)


@router.post("/files/withdraw")
def withdraw_files(work: Working, request: requests.Withdrawal) -> reports.Changed:
    return withdrawing.withdraw(work, request)


@router.post("/files/restore")
def restore_files(work: Working, request: requests.Withdrawal) -> reports.Changed:
    return withdrawing.restore(work, request)


@router.post("/files/search")
@open_to(Rank.VIEWER)
def list_files(
    work: Working,
    conditions: Conditions,
    prefix: str = "",
    after: Annotated[str, Query(description="The last LFN of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_ROWS)] = 1000,
) -> list[reports.CataloguedFile]:
    return files.listed(work, conditions, prefix, after, limit)


@router.get("/files")
def show_file(work: Working, lfn: str) -> reports.CataloguedFile:
    return files.show(work, lfn)


@router.get("/lineage")
def get_lineage(work: Working, lfn: str) -> reports.Lineage:
    return files.lineage(work, lfn)


@router.get("/files/{file_id}/content", response_class=StreamingResponse)
def download_file(
    work: Working, file_id: RowId, verify: bool = False, part: str = ""
) -> StreamingResponse:
    """With `verify`, the replicas are first read through, to find a sound one.

    `part` names a file within a Directory.
    """
    return StreamingResponse(
        files.content(work, file_id, verify=verify, part=part), media_type=BYTES
    )


@router.get("/files/{file_id}/parts")
def list_parts(work: Working, file_id: RowId) -> list[reports.FolderPart]:
    """What a Directory holds."""
    return files.parts(work, file_id)


@router.get("/parcels/{parcel_id}/files/{name:path}", response_class=StreamingResponse)
def download_parcel_file(work: Working, parcel_id: RowId, name: str) -> StreamingResponse:
    return StreamingResponse(listings.kept_content(work, parcel_id, name), media_type=BYTES)
