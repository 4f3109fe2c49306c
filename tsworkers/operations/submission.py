"""Submitting a document: compiled, then written in one transaction."""

from threading import Lock

import uuid_utils

from tsworkers.compiler.compile import compile_bundle
from tsworkers.cwl import load
from tsworkers.db import actions, locks, streams, wakeups, workgraphs
from tsworkers.engine import lifecycle, transitions
from tsworkers.engine.work import Batch, Work
from tsworkers.model.definition import CompiledWorkgraph, shared_stream
from tsworkers.model.errors import BadDocument, BadRequest, Refused, suggest
from tsworkers.model.jobs import Simulation
from tsworkers.model.reports import Submitted
from tsworkers.model.requests import Submission
from tsworkers.model.statuses import ActionList, Role, WorkgraphStatus

# cwltool keeps its schemas in module-level caches.
_compiling = Lock()
# No workgraph has this key, so its gate guards nothing.
_UNBORN = 0


def warm_up() -> None:
    with _compiling:
        load.warm_up()


def submit(work: Work, request: Submission) -> Submitted:
    backend = request.backend or work.settings.backend
    if backend not in work.runtime.backends:
        raise BadRequest(
            f"There is no backend '{backend}'. {suggest(backend, work.runtime.backends)}"
        )
    if backend != "simulated" and request.simulation != Simulation():
        raise BadRequest("A duration or a rate can be set only with `--backend simulated`.")
    with _compiling:
        compiled, problems = compile_bundle(request.bundle, work.settings, backend=backend)
    if compiled is None:
        raise BadDocument(problems)
    compiled.fingerprint["the backend"] = f"{backend} {request.simulation.model_dump_json()}"

    with work.batch(_UNBORN) as batch:
        locks.origin(batch.db, request.bundle.document)
        earlier = _same_run(batch, request, compiled) if request.resume else None
        batch.key = earlier or _create(batch, request, compiled, backend)
        locks.gate(batch.db, batch.key, exclusive=True)
        members = batch.members()
        if request.slots and request.slots != members[0].workgraph.slots:
            workgraphs.update(batch.db, batch.key, slots=request.slots)
            batch.log(f"slots set to {request.slots}")
            batch.wake(Role.DISPATCH, *(member.id for member in members))
        if request.start and members[0].workgraph.status is WorkgraphStatus.NEW:
            lifecycle.start(batch, members)
        workgraph = workgraphs.load(batch.db, batch.key)
    return Submitted(
        id=workgraph.id,
        status=workgraph.status,
        resumed=bool(earlier),
        warnings=list(map(str, problems)),
    )


def _same_run(batch: Batch, request: Submission, compiled: CompiledWorkgraph) -> int | None:
    """Old results must never be passed off as new, nor days of work be redone unasked."""
    runs = workgraphs.runs_of(batch.db, request.bundle.document, batch.author)
    for run in runs:
        if run.fingerprint == compiled.fingerprint:
            return int(run.key)
    if not runs:
        return None
    last, now = runs[0].fingerprint, compiled.fingerprint
    changed = [what for what in last | now if last.get(what) != now.get(what)]
    workgraph = workgraphs.load(batch.db, runs[0].key)
    raise Refused(
        f"This document was run before, as workgraph {workgraph.short_id} ({workgraph.status}), but "
        f"these have changed since: {'; '.join(changed)}. Add --new to run it afresh."
    )


def _create(batch: Batch, request: Submission, compiled: CompiledWorkgraph, backend: str) -> int:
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
    ids: dict[str, int] = {}
    for member in compiled.members:
        producers = [ids[name] for name in member.producers]
        ids[member.name] = workgraphs.insert_member(db, batch.key, member, producers)
        definition = member.definition
        shared = [shared_stream(definition.workgraph_input or "")] if definition.shares else []
        streams.create(db, ids[member.name], [*definition.outputs, *shared])
        for list_, plugins in member.actions.items():
            actions.create(db, batch.key, ids[member.name], list_, plugins)
    wakeups.create(db, batch.key)
    transitions.log_creation(batch, ids.values())
    return batch.key
