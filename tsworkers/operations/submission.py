"""Submitting a document: compiled, then written in one transaction."""

from collections.abc import Collection
from contextlib import suppress

from tsworkers.compiler.compile import compile_bundle
from tsworkers.cwl import load
from tsworkers.db import catalogue, locks, workgraphs
from tsworkers.engine.changes import holds, lifecycle
from tsworkers.engine.files import mounts
from tsworkers.engine.work import Work
from tsworkers.model.definition import CompiledTransformation, CompiledWorkgraph, files_of_input
from tsworkers.model.entities import Transformations
from tsworkers.model.errors import BadDocument, BadRequest, Problem, Refused, suggest
from tsworkers.model.jobs import Simulation
from tsworkers.model.reports import Submitted
from tsworkers.model.requests import Submission
from tsworkers.model.statuses import DATA_BACKEND, SIMULATED_BACKEND, Role, WorkgraphStatus
from tsworkers.operations import earlier_work, pinning
from tsworkers.operations.creation import create
from tsworkers.operations.workgraph_commands import check_backend
from tsworkers.plugins import registry

# No workgraph has this key, so its gate guards nothing.
_NO_WORKGRAPH = 0


def warm_up() -> None:
    with load.SCHEMAS_IN_USE:
        load.warm_up()
        registry.load_built_ins()


def submit(work: Work, request: Submission) -> Submitted:
    backend = request.backend or work.settings.backend
    if backend not in (known := work.runtime.backends.keys() - {DATA_BACKEND}):
        raise BadRequest(f"There is no backend '{backend}'. {suggest(backend, known)}")
    if backend != SIMULATED_BACKEND and request.simulation != Simulation():
        raise BadRequest("A duration or a rate can be set only with `--backend simulated`.")
    compiled, problems = _compile(work, request, backend)
    compiled.fingerprint["the backend"] = f"{backend} {request.simulation.model_dump_json()}"
    compiled, reused = _build_on_earlier(work, request, compiled, backend)
    mounts.mark_new(work.db, work.runtime.storage)
    # Looking at files takes long, so it is done before the lock is taken.
    work.db.allow_idling()
    earlier = _same_run(work, request, compiled)
    simulated = backend == SIMULATED_BACKEND
    versions = (
        pinning.SubmittedVersions()
        if earlier
        else pinning.at_submission(work, compiled, simulated=simulated)
    )
    with work.batch(_NO_WORKGRAPH) as batch:
        locks.origin(batch.db, request.bundle.document)
        earlier = earlier or _same_run(work, request, compiled)
        if not (earlier or compiled.transformations):
            raise Refused(
                f"No step has changed since {request.from_workgraph}. `tsworkers outputs` delivers its files."
            )
        batch.key = earlier or create(batch, request, compiled, backend, reused, versions)
        locks.gate(batch.db, batch.key, exclusive=True)
        transformations = batch.transformations()
        for transformation in transformations:
            holds.probe_now(batch, transformation)
        if request.slots and request.slots != transformations[0].workgraph.slots:
            workgraphs.update(batch.db, batch.key, slots=request.slots)
            batch.log(f"slots set to {request.slots}")
            batch.wake(Role.DISPATCH, *(transformation.id for transformation in transformations))
        if request.start and transformations[0].workgraph.status is WorkgraphStatus.NEW:
            lifecycle.start(batch, transformations)
        workgraph = workgraphs.load(batch.db, batch.key)
    return Submitted(
        id=workgraph.id,
        status=workgraph.status,
        resumed=bool(earlier),
        warnings=list(map(str, problems)),
    )


def _compile(
    work: Work, request: Submission, backend: str, without: Collection[str] = ()
) -> tuple[CompiledWorkgraph, list[Problem]]:
    with load.SCHEMAS_IN_USE:
        compiled, problems = compile_bundle(
            request.bundle, work.settings, backend=backend, without=without
        )
    if compiled is None:
        raise BadDocument(problems)
    for transformation in compiled.transformations:
        check_backend(work, transformation.requirements.backend)
    known = catalogue.by_lfn(work.db, compiled.lfns)
    if unknown := {
        lfn: place
        for lfn, place in compiled.lfns.items()
        if not (lfn in known and known[lfn].replicas)
    }:
        said = "the catalogue has no replica of {}. Register it with `tsworkers files add`."
        raise BadDocument(
            [
                Problem(rule="unreadable-input", message=said.format(lfn), file=file, line=line)
                for lfn, (file, line) in unknown.items()
            ]
        )
    return compiled, problems


def _build_on_earlier(
    work: Work, request: Submission, compiled: CompiledWorkgraph, backend: str
) -> tuple[CompiledWorkgraph, earlier_work.ReusedWork]:
    reused = earlier_work.ReusedWork()
    if request.from_workgraph is None and request.remaining:
        raise BadRequest("--remaining needs --from W, the workgraph that left the work.")
    if request.from_workgraph:
        earlier = earlier_work.usable_workgraph(work.db, request.from_workgraph, backend)
        if request.remaining:
            earlier_work.feed_only_the_rest(work.db, compiled, earlier)
            compiled.fingerprint["what it is the remainder of"] = earlier.id
        elif (reused := earlier_work.reusable_steps(work.db, compiled, earlier)).skipped:
            rest = _compile(work, request, backend, reused.skipped)[0]
            compiled = rest.model_copy(
                update={
                    "fingerprint": compiled.fingerprint,
                    "transformations": _signed(rest, compiled),
                }
            )
    earlier_work.follow_edges(work.db, compiled, backend, reused)
    return compiled, reused


def _signed(rest: CompiledWorkgraph, whole: CompiledWorkgraph) -> list[CompiledTransformation]:
    """Return the transformations of `rest`, with the signatures that they have in the whole graph.

    A later workgraph can then reuse them in turn.
    """
    signatures = {
        transformation.name: transformation.definition.signature
        for transformation in whole.transformations
    }
    for transformation in rest.transformations:
        transformation.definition.signature = signatures.get(
            transformation.name, transformation.definition.signature
        )
    return rest.transformations


def _same_run(work: Work, request: Submission, compiled: CompiledWorkgraph) -> int | None:
    """Return the key of the earlier run that this submission resumes, or None to start a new one.

    If the document or its inputs have changed, refuse: resuming would present old results as new,
    and starting again could redo days of work unasked.
    """
    runs = (
        workgraphs.runs_of(work.db, request.bundle.document, work.author) if request.resume else []
    )
    for run in runs:
        if run.fingerprint == compiled.fingerprint:
            return int(run.key)
    if not runs or request.from_workgraph:
        return None
    last, now = runs[0].fingerprint, compiled.fingerprint
    changed = [what for what in last | now if last.get(what) != now.get(what)]
    transformations = workgraphs.transformations(work.db, runs[0].key)
    workgraph = transformations[0].workgraph
    if all(_finds_same_files(work, transformations, what, last.get(what)) for what in changed):
        return workgraph.key
    raise Refused(
        f"This document was run before, as workgraph {workgraph.short_id} ({workgraph.status}), but "
        f"these have changed since: {'; '.join(changed)}. Add --new to run it afresh, or "
        f"--from {workgraph.short_id} to reuse the steps that are unchanged."
    )


def _finds_same_files(
    work: Work, transformations: Transformations, what: str, digest: str | None
) -> bool:
    """Whether a stored feeder still finds the files that it found at submission.

    The stored feeder is asked because a migration may have added to its arguments.
    """
    for transformation in transformations:
        feeds = files_of_input(transformation.definition.workgraph_input or "")
        if not transformation.external or feeds != what:
            continue
        if again := registry.attribute("feeder", transformation.feeder, "survey"):
            with suppress(BadRequest):
                return bool(again(work.runtime.storage) == digest)
    return False
