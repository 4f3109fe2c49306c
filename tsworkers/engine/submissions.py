"""Describing parcels as the jobs that a backend is given."""

from collections.abc import Callable, Sequence
from typing import Any

from tsworkers.db import catalogue, inputs
from tsworkers.db.session import Record
from tsworkers.engine.work import Work
from tsworkers.model.entities import Member
from tsworkers.model.hints import Requirements
from tsworkers.model.jobs import Job, JobInput, job_directory
from tsworkers.model.values import objects_in

# What a job that asked for no memory is taken to have outgrown.
UNSTATED_MEMORY_MB = 1024


def jobs_for(
    work: Work, member: Member, parcels: Sequence[Record], token: Callable[[], str]
) -> list[Job]:
    definition, directory = member.definition, member.directory
    rows = inputs.by_id(work.db, (id_ for parcel in parcels for id_ in parcel.input_ids))
    partners = [
        p for parcel in parcels for found in _plan(parcel, "partners", {}).values() for p in found
    ]
    lfns = [
        *(row.lfn for row in rows.values()),
        *(p["lfn"] for p in partners),
        *(value["lfn"] for value in objects_in(definition.constants) if _is_catalogued(value)),
    ]
    files = {} if member.workgraph.simulated else catalogue.locations(work.db, lfns)

    def described(id_: int, lfn: str | None, lfn_size: int, descriptor: dict[str, Any]) -> JobInput:
        file = files.get(lfn)
        where = {"replicas": file.replicas or [], "checksum": file.checksum} if file else {}
        return JobInput(id=id_, lfn=lfn, lfn_size=lfn_size, descriptor=descriptor, **where)

    constants, jobs = _with_replicas(definition.constants, files), []
    for parcel in parcels:
        own, tag = [rows[id_] for id_ in parcel.input_ids], token()
        destination, transfer = _plan(parcel, "destination"), definition.transfer
        if transfer and destination:
            transfer = transfer.model_copy(update={"storages": [destination]})
        jobs.append(
            Job(
                token=tag,
                parcel_id=parcel.id,
                transformation_id=member.id,
                process=definition.process,
                driving_input=definition.driving_input,
                inputs=[described(row.id, row.lfn, row.lfn_size, row.descriptor) for row in own],
                partners={
                    name: [
                        described(row.id, **partner)
                        for row, partner in zip(own, found, strict=True)
                    ]
                    for name, found in _plan(parcel, "partners", {}).items()
                },
                constants=constants,
                outputs=definition.outputs,
                sandbox=definition.sandbox,
                requirements=_doubled(member.requirements, own, work.settings.max_doublings),
                storage=destination or member.requirements.output_storage or "",
                directory=job_directory(directory, parcel.id, tag),
                transfer=transfer,
                keep_all=member.workgraph.definition.user_job,
                was_lost=any(row.lost_count for row in own),
            )
        )
    return jobs


def _plan(parcel: Record, part: str, default: Any = None) -> Any:
    return parcel.plan[part] if parcel.plan else default


def _doubled(requirements: Requirements, inputs: Sequence[Record], most: int) -> Requirements:
    """A retry asks for twice what one of its inputs last outgrew."""
    memory = min(max(row.memory_doublings for row in inputs), most)
    time = min(max(row.time_doublings for row in inputs), most)
    changes = {}
    if memory:
        changes["memory_mb"] = min((requirements.memory_mb or UNSTATED_MEMORY_MB) << memory, 2**30)
    if time and requirements.time_limit_seconds:
        changes["time_limit_seconds"] = requirements.time_limit_seconds << time
    return requirements.model_copy(update=changes) if changes else requirements


def _is_catalogued(value: dict[str, Any]) -> bool:
    return value.get("class") in ("File", "URL") and "lfn" in value


def _with_replicas(value: Any, files: dict[str | None, Record]) -> Any:
    if isinstance(value, list):
        return [_with_replicas(item, files) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: _with_replicas(item, files) for key, item in value.items()}
    if _is_catalogued(value):
        file = files.get(value["lfn"])
        copy["replicas"] = (file and file.replicas) or []
    return copy
