"""The audit: exactly-once, checked from the rows and the storage rather than from the counters."""

import json
from collections.abc import Iterator

from tsworkers.db import invariants, streams, workgraphs
from tsworkers.engine.inspection import EXAMPLES
from tsworkers.engine.stored_files import damage, output_pages
from tsworkers.engine.work import Work
from tsworkers.model.entities import Member
from tsworkers.model.reports import Audit, Finding
from tsworkers.model.statuses import Stopper, WorkgraphStatus
from tsworkers.operations.references import find_workgraph

_OF_EVERY_MEMBER = (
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


def audit(work: Work, reference: str) -> Audit:
    key = find_workgraph(work.db, reference).key
    with work.db.snapshot():
        members = workgraphs.members(work.db, key)
        workgraph = members[0].workgraph
        whole = [] if workgraph.status in _ROWS_GOING else members
        findings = [finding for member in whole for finding in _check_rows(work, member)]
    files = 0
    work.db.allow_idling()
    for member in [] if workgraph.simulated else members:
        count, damaged = _check_files(work, member)
        files += count
        if damaged:
            message = "registered files that are missing or altered"
            findings.append(
                Finding(check="files", member=member.name, message=message, offenders=damaged)
            )
    inputs = sum(member.inputs.count() for member in whole)
    return Audit(id=workgraph.id, ok=not findings, inputs=inputs, files=files, findings=findings)


def _check_rows(work: Work, member: Member) -> Iterator[Finding]:
    checks: list[tuple[invariants.Invariant, dict[str, object]]] = [
        (i, {}) for i in _OF_EVERY_MEMBER
    ]
    if member.feeder.name == "Edge" and member.definition.remainder_of is None:
        known = streams.of_workgraph(work.db, member.workgraph.key)
        edge = {
            "sources": [known[source].id for source in member.feeder.args["sources"]],
            "bookmarks": json.dumps(
                {known[s].id: number for s, number in member.feeder.state.items()}
            ),
            "exhausted": member.feeder.stopped_by is Stopper.EXHAUSTION and not member.external,
        }
        checks.append((invariants.EDGE_EXACT, edge))
    for invariant, parameters in checks:
        if offenders := invariants.offenders(work.db, invariant, member.id, EXAMPLES, **parameters):
            yield Finding(
                check=invariant.name,
                member=member.name,
                message=invariant.broken_by,
                offenders=offenders,
            )


def _check_files(work: Work, member: Member) -> tuple[int, list[str]]:
    count, damaged = 0, list[str]()
    for files, _ in output_pages(work, member, member.definition.outputs, {}):
        for file in files:
            count += 1
            if (fault := damage(work, file, thorough=True)) and len(damaged) < EXAMPLES:
                damaged.append(fault)
    return count, damaged
