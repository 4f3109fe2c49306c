"""Creating a workgraph from a draft, or only pretending to, for a dry run."""

import uuid_utils

from tsworkers.db import (
    actions,
    catalogue,
    dependents,
    locks,
    pins,
    streams,
    wakeups,
    withdrawals,
    workgraphs,
)
from tsworkers.db.session import Session
from tsworkers.engine import transitions
from tsworkers.engine.changes import lifecycle, succession
from tsworkers.engine.files import mounts
from tsworkers.engine.revisions.outside import removals
from tsworkers.engine.revisions.planner import planned
from tsworkers.engine.revisions.steps import Steps
from tsworkers.engine.work import Batch, Work
from tsworkers.model.definition import CompiledTransformation, shared_stream
from tsworkers.model.entities import Workgraph
from tsworkers.model.errors import BadDocument, Problem
from tsworkers.model.identity import short_id
from tsworkers.model.paging import pages
from tsworkers.model.reports import Plan, Submitted
from tsworkers.model.requests import Revising
from tsworkers.model.statuses import DATA_BACKEND, SIMULATED_BACKEND, ActionList
from tsworkers.operations import pinning
from tsworkers.operations.drafts import Draft
from tsworkers.operations.pinning import SubmittedVersions

PINS_AT_ONCE = 20_000
# No workgraph has this key, so its gate guards nothing.
NO_WORKGRAPH = 0


def prepare(work: Work, draft: Draft) -> SubmittedVersions:
    """Check a draft's files, and find their versions. That takes long, so no lock is held."""
    problems = [*_unusable_constants(work, draft), *_empty_feeders(work, draft)]
    if problems:
        raise BadDocument(problems)
    mounts.mark_new(work.db, work.runtime.storage)
    return pinning.at_submission(work, draft.compiled, simulated=draft.simulated)


def launch(batch: Batch, draft: Draft, versions: SubmittedVersions, request: Revising) -> Submitted:
    """Create the workgraph, supersede those that it revises, and start it if asked."""
    earlier = to_supersede(batch.db, draft)
    # Jobs may still be running in one that an earlier revision superseded.
    to_stop = (
        workgraphs.in_lines(batch.db, [draft.line or 0])[::-1] if earlier and request.now else []
    )
    for other in to_stop or earlier:
        locks.gate(batch.db, other.key, exclusive=True)
    workgraph = _create(batch, draft, versions)
    locks.gate(batch.db, batch.key, exclusive=True)
    for other in earlier:
        succession.supersede(batch, workgraphs.load(batch.db, other.key), workgraph.id)
    for other in to_stop:
        succession.kill_jobs(batch.about(other.key))
    if earlier:
        succession.review_followers(batch, workgraph.line)
    if request.start:
        lifecycle.start(batch, batch.transformations())
    return Submitted(
        id=workgraph.id,
        status=workgraphs.load(batch.db, batch.key).status,
        resumed=False,
        revises=draft.revision and draft.revision.of,
        supersedes=draft.supersedes,
        changes=draft.changes,
        warnings=draft.warnings,
    )


def rehearse(work: Work, draft: Draft) -> Plan:
    """Create and plan the workgraph, and undo it all."""
    with work.db.rehearsal():
        versions = prepare(work, draft)
        with work.batch(NO_WORKGRAPH) as batch:
            _create(batch, draft, versions)
        with planned(work, Steps(work, batch.transformations())) as steps:
            return Plan(
                revises=draft.revision and draft.revision.of,
                supersedes=draft.supersedes,
                changes=draft.changes,
                transformations=steps,
                warnings=draft.warnings,
            )


def to_supersede(db: Session, draft: Draft) -> list[Workgraph]:
    line = workgraphs.in_lines(db, [draft.line or 0]) if draft.supersedes else []
    return [other for other in reversed(line) if not (other.superseded_by or other.deletion)]


def _unusable_constants(work: Work, draft: Draft) -> list[Problem]:
    compiled, nowhere = draft.compiled, (draft.origin, 1)
    known = catalogue.by_lfn(work.db, compiled.lfns)
    faults = {
        lfn: f"the catalogue has no replica of {lfn}. Register it with `tsworkers files add`."
        for lfn in compiled.lfns
        if not (lfn in known and known[lfn].replicas)
    }
    withdrawn = withdrawals.among(work.db, [*compiled.lfns, *(file.lfn for file in compiled.files)])
    faults |= {
        str(lfn): f"{lfn} was {how}. Name another file, or `tsworkers files restore` it."
        for lfn, how in withdrawn.items()
    }
    return [
        Problem(rule="unreadable-input", message=message, file=place[0], line=place[1])
        for lfn, message in faults.items()
        for place in [compiled.lfns.get(lfn, nowhere)]
    ]


def _empty_feeders(work: Work, draft: Draft) -> list[Problem]:
    """A feeder may find nothing if the line itself removes that input's files."""
    if not draft.compiled.empty:
        return []
    lines = [draft.line or 0, *(draft.revision.lines if draft.revision else ())]
    earlier = [
        transformation
        for other in workgraphs.in_lines(work.db, lines)
        for transformation in workgraphs.transformations(work.db, other.key)
    ]
    return [
        problem for name, problem in draft.compiled.empty.items() if not removals(earlier, name)
    ]


def _create(batch: Batch, draft: Draft, versions: SubmittedVersions) -> Workgraph:
    db, compiled = batch.db, draft.compiled
    for digest in sorted(compiled.processes):
        workgraphs.store_process(db, digest, compiled.processes[digest])
    batch.key = workgraphs.insert(
        db,
        id=str(uuid_utils.uuid7()),
        name=compiled.name,
        label=compiled.label,
        type=compiled.type,
        owner=draft.owner,
        origin=draft.origin,
        inputs_file=draft.inputs_file,
        fingerprint=compiled.fingerprint,
        backend=draft.backend,
        slots=draft.slots,
        simulation=draft.simulation,
        definition=compiled.definition,
        plugins=compiled.plugins,
        line=draft.line,
        revision=draft.revision,
        planning=draft.revision is not None,
    )
    actions.create(db, batch.key, None, ActionList.APPROVING, compiled.approving)
    delivered = compiled.definition.delivered
    for path, stream in draft.borrowed.items():
        dependents.record_borrowed(db, batch.key, path, stream.id, delivered=path in delivered)
    ids: dict[str, int] = {}
    for transformation in compiled.transformations:
        ids[transformation.name] = id_ = _create_transformation(
            batch, transformation, draft.backend
        )
        if transformation.definition.evaluates:
            expected = versions.expected.get(transformation.definition.workgraph_input or "", ())
            for page in pages(expected, PINS_AT_ONCE):
                pins.add(db, batch.key, page, awaited_by=id_)
        for name, waits in transformation.producers.items():
            workgraphs.link(db, ids[name], id_, waits=waits)
        for path in draft.borrowed.keys() & transformation.feeder.args.get("sources", ()):
            workgraphs.link(db, draft.borrowed[path].transformation_id, id_, waits=False)
    pins.add(db, batch.key, versions.constants)
    wakeups.create(db, batch.key)
    transitions.log_creation(batch, ids.values())
    _log_revision(batch, draft)
    return workgraphs.load(db, batch.key)


def _log_revision(batch: Batch, draft: Draft) -> None:
    if revision := draft.revision:
        verb = "revises" if draft.supersedes else "builds on"
        batch.log(
            ": ".join(filter(None, [f"{verb} {short_id(revision.of)}", "; ".join(draft.changes)]))
        )
        for name in revision.keep:
            batch.log(f"--keep lets the results of '{name}' stand, whatever has changed in it")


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
    streams.create(batch.db, transformation_id, [*definition.made, *shared])
    for list_, plugins in transformation.actions.items():
        actions.create(batch.db, batch.key, transformation_id, list_, plugins)
    return transformation_id
