"""User jobs, each a workgraph of one transformation that runs once; and past parcels, to run again."""

from tsworkers.db import parcels, workgraphs
from tsworkers.engine.dispatch.jobs import jobs_for
from tsworkers.engine.work import Work
from tsworkers.model.errors import NotFound, Refused
from tsworkers.model.jobs import Rerun
from tsworkers.model.reports import JobReport
from tsworkers.model.statuses import ParcelStatus
from tsworkers.operations.listings import parcel_detail
from tsworkers.operations.parcel_commands import find_parcel
from tsworkers.operations.references import find_workgraph


def status(work: Work, reference: str) -> JobReport:
    workgraph = find_workgraph(work.db, reference)
    if not workgraph.definition.user_job:
        raise NotFound(f"{workgraph.short_id} is a workgraph, not a job. Use `tsworkers status`.")
    with work.db.snapshot():
        (transformation,) = workgraphs.transformations(work.db, workgraph.key)
        found = [
            p
            for s in filter(transformation.parcels.count, ParcelStatus)
            for p in parcels.in_status(work.db, transformation.id, s, 1)
        ]
        parcel = parcel_detail(work, found[0].id) if found else None
    workgraph = transformation.workgraph
    if parcel:
        state: str = parcel.status
    elif workgraph.stopping:
        state = ParcelStatus.CANCELLED
    else:
        state = ParcelStatus.UNASSIGNED if transformation.runs else workgraph.status
    return JobReport(id=workgraph.id, name=workgraph.name, status=state, parcel=parcel)


def rerun(work: Work, parcel_id: int) -> Rerun:
    transformation, parcel = find_parcel(work.db, parcel_id)
    if parcel.reuses_id:
        transformation, parcel = find_parcel(work.db, parcel.reuses_id)
    if parcel.recovers_id:
        parcel = find_parcel(work.db, parcel.recovers_id)[1]
    if transformation.definition.transfer or transformation.workgraph.simulated:
        raise Refused(f"Parcel {parcel_id} ran no CWL process, so there is nothing to run again.")
    (job,) = jobs_for(work, transformation, [parcel], lambda: "rerun")
    return Rerun(job=job, process=workgraphs.process(work.db, job.process))
