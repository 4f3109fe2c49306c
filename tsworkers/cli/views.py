"""Formatting reports as text."""

import textwrap
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tsworkers.cli.terminal import table
from tsworkers.model import reports
from tsworkers.model.identity import short_id
from tsworkers.model.statuses import Deletion
from tsworkers.model.wording import plural


def moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M:%S}"


def counts(by_status: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in by_status.items()) or "-"


def headline(report: reports.WorkgraphSummary) -> str:
    closing = f", {report.closing}ing" if report.closing and report.status == "Active" else ""
    return f"{report.name} ({report.short_id}) is {report.status}{closing}{standing(report)}"


def standing(report: reports.WorkgraphSummary) -> str:
    """What to add to its status if it is deleted or superseded."""
    if report.deletion:
        return ", deleted" if report.deletion is Deletion.DONE else ", partly deleted"
    return f", superseded by {short_id(report.superseded_by)}" if report.superseded_by else ""


def revising(verb: str, what: reports.Submitted | reports.Plan) -> str:
    why = f": {'; '.join(what.changes)}" if what.changes else ""
    return f"{verb} {short_id(what.revises or '')}{why}."


def plan(report: reports.Plan) -> str:
    if report.resumes:
        return f"Nothing has changed. This would resume workgraph {short_id(report.revises or '')}."
    rows = [
        (
            step.name,
            f"{step.reused:,}",
            f"{step.to_run:,}",
            "; ".join(f"{count:,}: {reason}" for reason, count in step.reasons.items()),
        )
        for step in report.transformations
    ]
    verb = "This would revise" if report.supersedes else "This would build on"
    what = revising(verb, report) if report.revises else "This would begin a new line."
    return f"{what}\n{table(('STEP', 'TAKEN OVER', 'TO RUN', 'WHY'), rows)}"


def status(report: reports.WorkgraphReport) -> str:
    transformations = report.transformations
    rows = [
        (
            transformation.name,
            transformation.status,
            "on" if transformation.feeder.enabled else "off",
            counts(transformation.inputs)
            + (f" ({transformation.delayed:,} delayed)" if transformation.delayed else ""),
            counts(transformation.parcels)
            + (f" ({transformation.reused:,} taken over)" if transformation.reused else ""),
        )
        for transformation in transformations
    ]
    lines = [
        headline(report),
        table(("STEP", "STATUS", "FEEDER", "INPUTS", "PARCELS"), rows),
        *_moved(report),
        *_tainted(report),
        *errors(report),
    ]
    return "\n".join(lines)


def _moved(report: reports.WorkgraphReport) -> list[str]:
    return [
        f"{transformation.name}: {plural(moved.files, 'file')}, {moved.bytes:,} bytes "
        f"{'removed from' if transformation.operation == 'remove' else 'copied to'} {storage}"
        for transformation in report.transformations
        for storage, moved in transformation.storages.items()
    ]


def _tainted(report: reports.WorkgraphReport) -> list[str]:
    advice = f"`tsworkers revise {report.short_id} --start` does without it"
    heading = f"These deliverables descend from a withdrawn file; {advice}:"
    return [heading, *(f"  {lfn}" for lfn in report.tainted)] if report.tainted else []


def errors(report: reports.WorkgraphReport) -> list[str]:
    owners = [
        (report.name, report.errors),
        *(
            (transformation.name, transformation.errors)
            for transformation in report.transformations
        ),
    ]
    return [
        *(
            f"{transformation.name} is held: {transformation.held}"
            for transformation in report.transformations
            if transformation.held
        ),
        *(
            f"{name}: {error.role} is failing: {error.message}"
            for name, found in owners
            for error in found
        ),
    ]


def why(report: reports.Why) -> str:
    person = " Nothing can move without a person." if report.needs_person else ""
    lines = [f"Workgraph {report.short_id} is {report.status}.{person}"]
    for hold in report.holds:
        lines.append(f"- {hold.member}: {hold.message}" if hold.member else f"- {hold.message}")
        for cause in hold.causes:
            lines.append(f"    {cause.count} x {cause.reason}")
            example = [cause.lfn, cause.parcel_id and f"`tsworkers parcels logs {cause.parcel_id}`"]
            if any(example):
                lines.append(
                    f"      for example: {', see '.join(str(part) for part in example if part)}"
                )
            if tail := "\n".join((cause.log_tail or "").splitlines()[-5:]):
                lines.append(textwrap.indent(tail, "      | "))
        lines += (f"    $ {command}" for command in hold.commands)
    return "\n".join(lines)


def parcel(detail: reports.ParcelDetail) -> str:
    usage = detail.usage
    facts = {
        "step": detail.member,
        "status": f"{detail.status} since {moment(detail.status_since)}",
        "reason": detail.reason,
        "recovers": detail.recovers_id,
        "takes over": detail.reuses_id,
        "exit code": usage and usage.exit_code,
        "used": usage and f"{usage.wall_seconds:.2f} s wall, {usage.cpu_seconds:.2f} s CPU",
        "peak memory": usage and f"{usage.peak_memory_bytes / 2**20:.0f} MiB",
        "folder": detail.url,
    }
    rows = [(name, value) for name, value in facts.items() if value is not None]
    rows += [
        ("input", f"{i.id} {i.status} {i.lfn or ''} {i.descriptor or ''}") for i in detail.inputs
    ]
    rows += [
        *(("output", lfn) for lfn in detail.outputs),
        *(("kept", name) for name in detail.kept),
    ]
    return table(("parcel", str(detail.id)), rows)


def audit(report: reports.Audit) -> str:
    verdict = "sound" if report.ok else "NOT sound"
    lines = [
        f"Audited {plural(report.inputs, 'input')} and {plural(report.files, 'file')}: {verdict}."
    ]
    for finding in report.findings:
        lines += [
            f"- {finding.member}: {finding.message} [{finding.check}]",
            *(f"    {o}" for o in finding.offenders),
        ]
    return "\n".join(lines)
