"""Finding a submission's place: it resumes a workgraph, revises one, or begins a line."""

from tsworkers.db import workgraphs
from tsworkers.engine.work import Work
from tsworkers.model.entities import Workgraph
from tsworkers.model.errors import BadRequest, Refused, suggest
from tsworkers.model.requests import Revising, Submission
from tsworkers.model.revisions import Revision
from tsworkers.model.statuses import (
    COMPLETED_STATUSES,
    FINISHED_STATUSES,
    InputStatus,
    Stopper,
    WorkgraphStatus,
)
from tsworkers.operations.differences import changes_since
from tsworkers.operations.drafts import Draft, require_usable
from tsworkers.operations.references import find_workgraph


class Succession:
    def __init__(self, work: Work, request: Submission, draft: Draft) -> None:
        self._work = work
        self._request = request
        self._draft = draft
        self._named = None
        if request.from_workgraph:
            self._named = named = find_workgraph(work.db, request.from_workgraph)
            require_usable(named, draft)
            if not request.name and named.origin == draft.origin:
                draft.compiled.name = named.name
        self._latest = self._find_latest()

    def is_current(self) -> bool:
        """Whether no other submission has joined the line since this was made."""
        now = self._find_latest()
        return (now and now.key) == (self._latest and self._latest.key)

    def place(self) -> Workgraph | None:
        """Return the workgraph to resume, or else tell the draft what it builds on."""
        request, draft, named, latest = self._request, self._draft, self._named, self._latest
        draft.line, draft.revision = None, None
        if named and named.simulated != draft.simulated:
            draft.warnings.append("A simulated workgraph takes over no real job.")
            named = None
        if (base := named or latest) is None:
            if request.remaining or request.keep or request.redo:
                raise BadRequest(
                    "--remaining, --keep and --redo need an earlier workgraph. Name it with --from W."
                )
            return None
        _check_names(request, draft)
        draft.changes = changes_since(self._work, latest or base, draft)
        if request.resume and latest and not draft.changes and self._asked_the_same(latest):
            return latest
        if latest and latest.remaining and not request.remaining:
            draft.changes.append("that one delivered only what earlier workgraphs had left")
        if not latest:
            draft.changes.append("this one begins a new line, and supersedes nothing")
        draft.line = latest.line if latest else None
        draft.revision = revision_of(self._work, request, draft, base, latest)
        return None

    def _find_latest(self) -> Workgraph | None:
        """The newest workgraph of the line that the submission belongs to, if it belongs to any."""
        request, draft, named, db = self._request, self._draft, self._named, self._work.db
        if request.new_line:
            return None
        ours = draft.compiled.name, draft.owner, draft.simulated
        if named and (named.name, named.owner, named.simulated) == ours:
            return next((w for w in workgraphs.in_lines(db, [named.line]) if not w.deletion), named)
        runs = (
            workgraphs.runs_of(db, draft.origin, draft.owner, draft.compiled.name)
            if request.resume
            else []
        )
        if (run := next(filter(self._has_same_inputs_file, runs), None)) is None:
            return None
        if named and named.simulated == draft.simulated and named.line not in _other_lines(run):
            return None
        return next((w for w in workgraphs.in_lines(db, [run.line]) if not w.deletion), run)

    def _has_same_inputs_file(self, run: Workgraph) -> bool:
        draft = self._draft
        if run.simulated != draft.simulated:
            return False
        if run.inputs_file is not None:
            return run.inputs_file == draft.inputs_file
        # It was stored without the file's name, so only its values can tell.
        return (
            not draft.inputs_file
            or run.fingerprint["the inputs"] == draft.compiled.fingerprint["the inputs"]
        )

    def _asked_the_same(self, latest: Workgraph) -> bool:
        """Whether this is the command that made the newest workgraph, or asks for nothing more."""
        request, named, made = self._request, self._named, latest.revision
        if request.remaining != latest.remaining:
            return False
        unfinished = latest.status not in FINISHED_STATUSES
        same = made is not None and (made.keep, made.redo) == (
            sorted(request.keep),
            sorted(request.redo),
        )
        if request.remaining and self._left_nothing(latest) and (named or latest) == latest:
            return True
        if named and named.simulated == latest.simulated:
            # By now, a name means the revision itself.
            return (
                same
                and made is not None
                and (made.of == named.id or (unfinished and named == latest))
            )
        if unfinished:
            return same or not (request.keep or request.redo)
        return not (request.redo or request.remaining)

    def _left_nothing(self, latest: Workgraph) -> bool:
        """Whether it was fed all that there was, and processed it."""
        return (
            latest.status is WorkgraphStatus.COMPLETED
            and not latest.closing
            and all(
                each.feeder.stopped_by is Stopper.EXHAUSTION
                and not each.inputs.count(InputStatus.NOT_PROCESSED)
                for each in workgraphs.transformations(self._work.db, latest.key)
            )
        )


def revision_of(
    work: Work, request: Revising, draft: Draft, base: Workgraph, latest: Workgraph | None
) -> Revision | None:
    """How a draft builds on `base`. A user job keeps its outputs with its parcel, and builds on nothing."""
    if draft.compiled.definition.user_job or base.definition.user_job:
        draft.line = None
        return None
    _check_names(request, draft)
    _check_kept(work, request, draft, base)
    if request.remaining:
        _check_remaining(work, draft, base)
    draft.changes += (f"--redo names '{name}'" for name in request.redo)
    lines = {base.line, *_other_lines(base), *(_other_lines(latest) if latest else ())}
    return Revision(
        of=base.id,
        lines=sorted(lines - {draft.line or 0}),
        remaining=request.remaining,
        keep=sorted(request.keep),
        redo=sorted(request.redo),
    )


def _other_lines(workgraph: Workgraph) -> list[int]:
    return workgraph.revision.lines if workgraph.revision else []


def _check_names(request: Revising, draft: Draft) -> None:
    steps = [each.name for each in draft.compiled.transformations]
    for name in sorted({*request.keep, *request.redo}.difference(steps)):
        raise BadRequest(f"There is no step '{name}' to keep or redo. {suggest(name, steps)}")
    for name in set(request.keep) & set(request.redo):
        raise BadRequest(f"'{name}' cannot be both kept and redone. Choose one.")
    if request.remaining and request.redo:
        raise BadRequest("--redo would deliver again what --remaining leaves out. Choose one.")


def _check_kept(work: Work, request: Revising, draft: Draft, base: Workgraph) -> None:
    steps = {each.name: each.definition for each in draft.compiled.transformations}
    before = {each.name: each.definition for each in workgraphs.transformations(work.db, base.key)}
    for name in request.keep:
        if name not in before or not set(steps[name].outputs) <= set(before[name].outputs):
            raise BadRequest(
                f"Workgraph {base.short_id} has no step '{name}' with all of today's outputs, "
                "so there are no results to keep. Leave out --keep."
            )


def _check_remaining(work: Work, draft: Draft, base: Workgraph) -> None:
    if base.status not in {WorkgraphStatus.FINALIZING, *COMPLETED_STATUSES}:
        raise Refused(
            f"Workgraph {base.short_id} is {base.status}. What it left is known only once it "
            "has closed: `drain` or `halt` it."
        )
    if base.superseded_by:
        raise Refused(
            f"Workgraph {base.short_id} is superseded. Name its revision, {base.superseded_by}."
        )
    before = workgraphs.transformations(work.db, base.key)
    if base.status in (WorkgraphStatus.ARCHIVING, WorkgraphStatus.ARCHIVED) and not any(
        old.recorded for old in before
    ):
        raise Refused(
            f"Workgraph {base.short_id} has no record of what it processed, since its archiving kept "
            "none or has only begun. Leave out --remaining."
        )
    computing = {each.name for each in draft.compiled.transformations if each.definition.process}
    if computing != {old.name for old in before if old.definition.process}:
        raise Refused(
            f"--remaining needs the steps that workgraph {base.short_id} has, named as they were."
        )
    cuts = {each.name: each.definition.ranges for each in draft.compiled.transformations}
    for old in before:
        if cuts.get(old.name) != old.definition.ranges:
            raise Refused(
                f"'{old.name}' now cuts its files otherwise than in workgraph {base.short_id}, so "
                "--remaining cannot tell which ranges are left. Put its packer back as it was."
            )
