"""The audit: exactly-once, checked from the rows and the storage rather than from the counters."""

import json
from collections.abc import Iterable, Iterator

from tsworkers.db import inputs, invariants, parcels, pins, streams, workgraphs
from tsworkers.engine.act.inspection import EXAMPLES, Inspector
from tsworkers.engine.files import constants
from tsworkers.engine.files.stored import damage, output_pages
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation, Transformations
from tsworkers.model.jobs import (
    WORKGRAPHS_DIRECTORY,
    StoredFile,
    job_directory,
    workgraph_directory,
)
from tsworkers.model.reports import Audit, Finding
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import InputStatus, ParcelStatus, Stopper, WorkgraphStatus
from tsworkers.model.versions import Version
from tsworkers.operations import withdrawing
from tsworkers.operations.references import find_workgraph
from tsworkers.plugins import ReadsStreams, registry

_OF_EVERY_TRANSFORMATION = (
    invariants.PROCESSED_ONCE,
    invariants.ONE_LIVE_PARCEL,
    invariants.SPLITS_CLOSED,
    invariants.COUNTERS_TRUE,
    invariants.OUTPUTS_REGISTERED,
)
# From these on, rows are being deleted, and only the files can be checked.
_ROWS_GOING = (
    WorkgraphStatus.ARCHIVING,
    WorkgraphStatus.ARCHIVED,
    WorkgraphStatus.CANCELLING,
    WorkgraphStatus.CANCELLED,
)
_DAMAGE = {
    "files": "outputs that are missing or altered",
    "inputs": "inputs that are no longer what it was fed",
    "constants": "constants that are no longer what was submitted",
}


def audit(work: Work, reference: str, *, quick: bool = False) -> Audit:
    key = find_workgraph(work.db, reference).key
    with work.db.snapshot():
        transformations = workgraphs.transformations(work.db, key)
        workgraph = transformations[0].workgraph
        whole = [] if workgraph.status in _ROWS_GOING or workgraph.deletion else transformations
        findings = [
            finding for transformation in whole for finding in _check_rows(work, transformation)
        ]
        findings += _withdrawn(work, transformations)
    files = 0
    work.db.allow_idling()
    for transformation in [] if workgraph.simulated or workgraph.deletion else transformations:
        checks = {"files": (_outputs(work, transformation), not quick)}
        if whole:
            # Those that follow a shared input have the very files that its evaluator has read.
            checks["inputs"] = (
                _inputs(work, transformation),
                not quick and transformation.definition.evaluates,
            )
            checks["constants"] = _constants(work, transformation), not quick
        for check, (versions, read) in checks.items():
            count, damaged = _check_files(work, versions, read=read)
            files += count if check == "files" else 0
            if damaged:
                findings.append(
                    Finding(
                        check=check,
                        member=transformation.name,
                        message=_DAMAGE[check],
                        offenders=damaged,
                    )
                )
    fed = sum(transformation.inputs.count() for transformation in whole)
    return Audit(id=workgraph.id, ok=not findings, inputs=fed, files=files, findings=findings)


def _check_rows(work: Work, transformation: Transformation) -> Iterator[Finding]:
    checks: list[tuple[invariants.Invariant, dict[str, object]]] = [
        (i, {}) for i in _OF_EVERY_TRANSFORMATION
    ]
    if registry.declares("feeder", transformation.feeder.name, ReadsStreams):
        known = streams.of_workgraph(work.db, transformation.workgraph.key)
        edge = {
            "sources": [known[source].id for source in transformation.feeder.args["sources"]],
            "bookmarks": json.dumps(
                {known[s].id: number for s, number in transformation.feeder.state.items()}
            ),
            "exhausted": transformation.feeder.stopped_by is Stopper.EXHAUSTION
            and not transformation.external,
            "external": transformation.external,
        }
        checks.append((invariants.EDGE_EXACT, edge))
    if transformation.definition.reduces:
        checks.append((invariants.PARTIALS_POOLED, {}))
    if miscut := Inspector(work, transformation).miscut():
        message = "files whose ranges are not those that their total gives"
        yield Finding(check="ranges", member=transformation.name, message=message, offenders=miscut)
    for invariant, parameters in checks:
        if offenders := invariants.offenders(
            work.db, invariant, transformation.id, EXAMPLES, **parameters
        ):
            yield Finding(
                check=invariant.name,
                member=transformation.name,
                message=invariant.broken_by,
                offenders=offenders,
            )


def _withdrawn(work: Work, transformations: Transformations) -> Iterator[Finding]:
    if tainted := withdrawing.tainted(work.db, transformations):
        yield Finding(
            check="withdrawn",
            member=transformations[0].workgraph.name,
            message="deliverables that descend from a withdrawn file; `revise` makes them without it",
            offenders=tainted,
        )


def _outputs(work: Work, transformation: Transformation) -> Iterator[Version]:
    for files, _ in output_pages(
        work, transformation, transformation.definition.made, {}, to_check=True
    ):
        yield from (file.version for file in files)
    if transformation.workgraph.definition.user_job and not transformation.workgraph.stopping:
        for parcel in parcels.in_status(work.db, transformation.id, ParcelStatus.DONE, 1):
            directory = job_directory(transformation.directory, parcel.id, parcel.token)
            for kept in parcel.kept_outputs or ():
                yield StoredFile(**kept).version(parcel.storage, directory)


def _inputs(work: Work, transformation: Transformation) -> Iterator[Version]:
    """Yield the pinned versions of the external input files that were not written off.

    The workgraph's own files are checked as outputs instead.
    """
    workgraph = transformation.workgraph
    # Along its edges, a revision also gets the files of the jobs that it took over.
    along_edges = workgraph.revision and not transformation.definition.workgraph_input
    own = WORKGRAPHS_DIRECTORY if along_edges else f"{workgraph_directory(workgraph.id)}/"
    for status in filter(
        transformation.inputs.count, set(InputStatus) - {InputStatus.NOT_PROCESSED}
    ):
        for page in inputs.selected(
            work.db, transformation.id, Selection(status=status), work.settings.batch_size
        ):
            lfns = (r.lfn for r in page if r.lfn and not (r.parent_id or r.lfn.startswith(own)))
            found = pins.versions(work.db, transformation.workgraph.key, transformation.id, lfns)
            # With no replica it was removed, or was never a catalogued file.
            yield from (version for version in found.values() if version.replicas)


def _constants(work: Work, transformation: Transformation) -> Iterator[Version]:
    found = pins.versions(
        work.db, transformation.workgraph.key, transformation.id, constants.names(transformation)
    )
    return (version for version in found.values() if version.replicas)


def _check_files(work: Work, versions: Iterable[Version], *, read: bool) -> tuple[int, list[str]]:
    count, damaged = 0, list[str]()
    for version in versions:
        count += 1
        if (
            (fault := damage(work, version, read=read))
            and len(damaged) < EXAMPLES
            and fault not in damaged
        ):
            damaged.append(fault)
    return count, damaged
