"""Describing parcels as the jobs that a backend is given."""

from collections.abc import Callable, Sequence
from itertools import chain

from tsworkers.db import inputs, pins, workgraphs
from tsworkers.db.parcels import ParcelRow
from tsworkers.engine.dispatch import resources
from tsworkers.engine.files import constants
from tsworkers.engine.work import Work
from tsworkers.model.definition import Join
from tsworkers.model.entities import Transformation
from tsworkers.model.jobs import Job, JobInput, job_directory


def jobs_for(
    work: Work,
    transformation: Transformation,
    parcels: Sequence[ParcelRow],
    token: Callable[[], str],
) -> list[Job]:
    definition, directory = transformation.definition, transformation.directory
    rows = inputs.by_id(work.db, (id_ for parcel in parcels for id_ in parcel.input_ids))
    partners = [p for parcel in parcels for found in parcel.partners.values() for p in found]
    of_constants = constants.names(transformation)
    lfns = [*(row.lfn for row in rows.values()), *(p["lfn"] for p in partners), *of_constants]
    # A transfer looks its files up as it goes, under their locks.
    reads = not (transformation.workgraph.simulated or definition.transfer)
    files = (
        pins.versions(work.db, transformation.workgraph.key, transformation.id, lfns)
        if reads
        else {}
    )
    staged_on, jobs = _staged_on(work, transformation), []
    shared = definition.joined(Join.SHARED)
    for parcel in parcels:
        own, tag = [rows[id_] for id_ in parcel.input_ids], token()
        fed = [
            JobInput(id=r.id, lfn=r.lfn, lfn_size=r.lfn_size, descriptor=r.descriptor) for r in own
        ]
        joined = {
            name: [JobInput(id=0, **partner) for partner in found]
            for name, found in parcel.partners.items()
        }
        read = [*(input_.lfn for input_ in chain(fed, *joined.values())), *of_constants]
        destination, transfer = parcel.destination, definition.transfer
        if transfer and destination:
            transfer = transfer.model_copy(update={"storages": [destination]})
        jobs.append(
            Job(
                token=tag,
                parcel_id=parcel.id,
                transformation_id=transformation.id,
                process=definition.process,
                driving_input=definition.driving_input,
                inputs=fed,
                partners=joined,
                shared=shared,
                flattened=definition.flattened,
                plain=definition.plain,
                constants=definition.constants,
                files={lfn: files[lfn] for lfn in read if lfn in files},
                staged_on=staged_on,
                outputs=definition.outputs,
                sandbox=definition.sandbox,
                requirements=transformation.requirements,
                storage=destination or transformation.requirements.output_storage or "",
                directory=job_directory(directory, parcel.id, tag),
                transfer=transfer,
                keep_all=transformation.workgraph.definition.user_job,
                was_lost=any(row.lost_count for row in own),
            )
        )
        resources.size(jobs[-1], transformation, own, work.settings.max_doublings)
    return jobs


def _staged_on(work: Work, transformation: Transformation) -> list[str]:
    """Where the copies that it waits for are made."""
    if not (awaited := {wait.member for wait in transformation.definition.after}):
        return []
    return [
        storage
        for other in workgraphs.transformations(work.db, transformation.workgraph.key)
        if other.name in awaited
        and (transfer := other.definition.transfer)
        and not other.definition.removes
        for storage in (*transfer.storages, *other.definition.packer.args.get("destinations", ()))
    ]
