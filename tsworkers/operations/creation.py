"""Writing a compiled workgraph's rows."""

import uuid_utils

from tsworkers.db import actions, loans, pins, streams, wakeups, workgraphs
from tsworkers.engine import transitions
from tsworkers.engine.work import Batch
from tsworkers.model.definition import CompiledMember, CompiledWorkgraph, shared_stream
from tsworkers.model.paging import pages
from tsworkers.model.requests import Submission
from tsworkers.model.statuses import DATA_BACKEND, SIMULATED_BACKEND, ActionList
from tsworkers.operations.borrowing import Loans
from tsworkers.operations.pinning import SubmittedVersions

PINS_AT_ONCE = 20_000


def create(
    batch: Batch,
    request: Submission,
    compiled: CompiledWorkgraph,
    backend: str,
    borrowed: Loans,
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
    for path, stream in borrowed.streams.items():
        loans.borrow(db, batch.key, path, stream.id, delivered=path in delivered)
    ids: dict[str, int] = {}
    for member in compiled.members:
        ids[member.name] = member_id = _create_member(batch, member, backend)
        if member.definition.evaluates:
            for page in pages(
                versions.expected.get(member.definition.workgraph_input or "", ()), PINS_AT_ONCE
            ):
                pins.add(db, batch.key, page, awaited_by=member_id)
        for name, waits in member.producers.items():
            workgraphs.link(db, ids[name], member_id, waits=waits)
        for path in borrowed.streams.keys() & member.feeder.args.get("sources", ()):
            workgraphs.link(db, borrowed.streams[path].transformation_id, member_id, waits=False)
    pins.add(db, batch.key, versions.constants)
    wakeups.create(db, batch.key)
    transitions.log_creation(batch, ids.values())
    if borrowed.skipped:
        batch.log(f"reusing {request.from_workgraph} for: {', '.join(sorted(borrowed.skipped))}")
    return batch.key


def _create_member(batch: Batch, member: CompiledMember, backend: str) -> int:
    definition = member.definition
    if backend != SIMULATED_BACKEND:
        backend = DATA_BACKEND if definition.transfer else member.requirements.backend or backend
    member_id = workgraphs.insert_member(batch.db, batch.key, member, backend)
    shared = [shared_stream(definition.workgraph_input or "")] if definition.shares else []
    streams.create(batch.db, member_id, [*definition.outputs, *shared])
    for list_, plugins in member.actions.items():
        actions.create(batch.db, batch.key, member_id, list_, plugins)
    return member_id
