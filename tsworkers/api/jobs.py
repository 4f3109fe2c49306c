"""Routes for user jobs. One is submitted, and cancelled, as a workgraph is."""

from fastapi import APIRouter

from tsworkers.api.dependencies import RowId, Working
from tsworkers.model.jobs import Rerun
from tsworkers.model.reports import JobReport
from tsworkers.operations import user_jobs

router = APIRouter()


@router.get("/jobs/{job}")
def get_job(work: Working, job: str) -> JobReport:
    return user_jobs.status(work, job)


@router.get("/parcels/{parcel_id}/job")
def get_parcel_job(work: Working, parcel_id: RowId) -> Rerun:
    return user_jobs.rerun(work, parcel_id)
