"""Writing a compiled workgraph's rows."""

import uuid_utils

from tsworkers.db import actions, dependents, pins, streams, wakeups, workgraphs
from tsworkers.engine import transitions
from tsworkers.engine.work import Batch
from tsworkers.model.definition import CompiledTransformation, CompiledWorkgraph, shared_stream
from tsworkers.model.paging import pages
from tsworkers.model.requests import Submission
from tsworkers.model.statuses import DATA_BACKEND, SIMULATED_BACKEND, ActionList
from tsworkers.operations.earlier_work import ReusedWork
from tsworkers.operations.pinning import SubmittedVersions

PINS_AT_ONCE = 20_000


def create(
    batch: Batch,
    request: Submission,
    compiled: CompiledWorkgraph,
    backend: str,
    reused: ReusedWork,
    versions: SubmittedVersions,
) -> int:
    db = batch.db
    for digest in sorted(compiled.processes):
        workgraphs.store_process(db, digest, compiled.processes[digest])
    batch.key = workgraphs.insert(
        db,
        id=str(uuid_utils.uuid7()),
        name=compiled.name,
        label=compiled.label,
        type=compiled.type,
        owner=batch.author,
        origin=request.bundle.document,
        fingerprint=compiled.fingerprint,
        backend=backend,
        slots=request.slots,
        simulation=request.simulation,
        definition=compiled.definition,
        plugins=compiled.plugins,
    )
    actions.create(db, batch.key, None, ActionList.APPROVING, compiled.approving)
    delivered = compiled.definition.delivered
    for path, stream in reused.streams.items():
        dependents.record_reuse(db, batch.key, path, stream.id, delivered=path in delivered)
    ids: dict[str, int] = {}
    for transformation in compiled.transformations:
        ids[transformation.name] = transformation_id = _create_transformation(
            batch, transformation, backend
        )
        if transformation.definition.evaluates:
            for page in pages(
                versions.expected.get(transformation.definition.workgraph_input or "", ()),
                PINS_AT_ONCE,
            ):
                pins.add(db, batch.key, page, awaited_by=transformation_id)
        for name, waits in transformation.producers.items():
            workgraphs.link(db, ids[name], transformation_id, waits=waits)
        for path in reused.streams.keys() & transformation.feeder.args.get("sources", ()):
            workgraphs.link(
                db, reused.streams[path].transformation_id, transformation_id, waits=False
            )
    pins.add(db, batch.key, versions.constants)
    wakeups.create(db, batch.key)
    transitions.log_creation(batch, ids.values())
    if reused.skipped:
        batch.log(f"reusing {request.from_workgraph} for: {', '.join(sorted(reused.skipped))}")
    return batch.key


def _create_transformation(
    batch: Batch, transformation: CompiledTransformation, backend: str
) -> int:
    definition = transformation.definition
    if backend != SIMULATED_BACKEND:
        backend = (
            DATA_BACKEND if definition.transfer else transformation.requirements.backend or backend
        )
    transformation_id = workgraphs.insert_transformation(
        batch.db, batch.key, transformation, backend
    )
    shared = [shared_stream(definition.workgraph_input or "")] if definition.shares else []
    streams.create(batch.db, transformation_id, [*definition.outputs, *shared])
    for list_, plugins in transformation.actions.items():
        actions.create(batch.db, batch.key, transformation_id, list_, plugins)
    return transformation_id
