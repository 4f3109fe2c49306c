"""Submitting a document: it is compiled, and then resumes a workgraph or creates one."""

from tsworkers.compiler.compile import compile_bundle
from tsworkers.cwl import load
from tsworkers.db import locks, workgraphs
from tsworkers.engine.changes import holds, lifecycle
from tsworkers.engine.work import Work
from tsworkers.model.entities import Workgraph
from tsworkers.model.errors import BadDocument, BadRequest, suggest
from tsworkers.model.jobs import Simulation
from tsworkers.model.reports import Plan, StepPlan, Submitted
from tsworkers.model.requests import Submission
from tsworkers.model.statuses import (
    DATA_BACKEND,
    PARCELS_IN_FLIGHT,
    SIMULATED_BACKEND,
    ParcelStatus,
    Role,
    WorkgraphStatus,
)
from tsworkers.model.wording import plural
from tsworkers.operations import creation
from tsworkers.operations.drafts import Draft, follow_edges
from tsworkers.operations.succession import Succession
from tsworkers.operations.workgraph_commands import check_backend
from tsworkers.plugins import registry


def warm_up() -> None:
    with load.SCHEMAS_IN_USE:
        load.warm_up()
        registry.load_built_ins()


def submit(work: Work, request: Submission) -> Submitted:
    draft = _draft(work, request)
    while True:
        succession = Succession(work, request, draft)
        if earlier := succession.place():
            return _resume(work, request, draft, earlier)
        if request.ask and (question := _question(work, draft)):
            return question
        versions = creation.prepare(work, draft)
        with work.batch(creation.NO_WORKGRAPH) as batch:
            locks.origin(batch.db, draft.origin)
            if succession.is_current():
                return creation.launch(batch, draft, versions, request)


def plan(work: Work, request: Submission) -> Plan:
    """What `submit` would do. Nothing is changed."""
    draft = _draft(work, request)
    with work.db.rehearsal():
        earlier = Succession(work, request, draft).place()
    if earlier is None:
        return creation.rehearse(work, draft)
    steps = [
        StepPlan(name=each.name, reused=each.parcels.count(ParcelStatus.DONE), to_run=0, reasons={})
        for each in workgraphs.transformations(work.db, earlier.key)
    ]
    return Plan(
        revises=earlier.id, resumes=True, changes=[], transformations=steps, warnings=draft.warnings
    )


def _draft(work: Work, request: Submission) -> Draft:
    backend = request.backend or work.settings.backend
    if backend not in (known := work.runtime.backends.keys() - {DATA_BACKEND}):
        raise BadRequest(f"There is no backend '{backend}'. {suggest(backend, known)}")
    if backend != SIMULATED_BACKEND and request.simulation != Simulation():
        raise BadRequest("A duration or a rate can be set only with `--backend simulated`.")
    # Looking at files takes long.
    work.db.allow_idling()
    with load.SCHEMAS_IN_USE:
        compiled, problems = compile_bundle(request.bundle, work.settings, backend=backend)
    if compiled is None:
        raise BadDocument(problems)
    for transformation in compiled.transformations:
        check_backend(work, transformation.requirements.backend)
    compiled.name = request.name or compiled.name
    compiled.fingerprint["the backend"] = f"{backend} {request.simulation.model_dump_json()}"
    draft = Draft(
        compiled=compiled,
        owner=work.author,
        origin=request.bundle.document,
        inputs_file=request.bundle.inputs or "",
        backend=backend,
        slots=request.slots,
        simulation=request.simulation,
        warnings=list(map(str, problems)),
    )
    follow_edges(work.db, draft)
    return draft


def _resume(work: Work, request: Submission, draft: Draft, earlier: Workgraph) -> Submitted:
    with work.batch(earlier.key, exclusive=True) as batch:
        transformations = batch.transformations()
        for transformation in transformations:
            holds.probe_now(batch, transformation)
        if request.slots and request.slots != transformations[0].workgraph.slots:
            workgraphs.update(batch.db, batch.key, slots=request.slots)
            batch.log(f"slots set to {request.slots}")
            batch.wake(Role.DISPATCH, *(transformation.id for transformation in transformations))
        if request.start and transformations[0].workgraph.status is WorkgraphStatus.NEW:
            lifecycle.start(batch, transformations)
        status = workgraphs.load(batch.db, batch.key).status
    return Submitted(id=earlier.id, status=status, resumed=True, warnings=draft.warnings)


def _question(work: Work, draft: Draft) -> Submitted | None:
    for earlier in creation.to_supersede(work.db, draft):
        transformations = workgraphs.transformations(work.db, earlier.key)
        if count := sum(each.parcels.count(*PARCELS_IN_FLIGHT) for each in transformations):
            why = f", as {'; '.join(draft.changes)}" if draft.changes else ""
            question = (
                f"This would revise workgraph {earlier.short_id}{why}. That one has "
                f"{plural(count, 'job')} in flight: it is paused, and they may end, unless --now kills them."
            )
            return Submitted(id=earlier.id, status=earlier.status, resumed=False, question=question)
    return None
