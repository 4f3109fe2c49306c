"""Working out what each job asks for: its CWL's figures, those set for its step, and doublings."""

import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

from tsworkers.cwl import load
from tsworkers.cwl.expressions import Evaluator
from tsworkers.cwl.resources import request_of
from tsworkers.db import inputs, workgraphs
from tsworkers.db.inputs import InputRow
from tsworkers.engine.work import Work
from tsworkers.job.errors import JobFailed
from tsworkers.job.outline import outline
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Unavailable
from tsworkers.model.hints import MOST_MB, Requirements
from tsworkers.model.jobs import Job
from tsworkers.model.resources import ROOM, TIME, Figures, Request
from tsworkers.storage.versions import Changed

# What a job that asked for no memory is taken to have outgrown, at least.
UNSTATED_MEMORY_MB = 1024
# Expressions are evaluated between reserving and submitting, which must not be far apart.
MOST_EVALUATED = 200
EVALUATION_SECONDS = 20


def size(
    job: Job,
    transformation: Transformation,
    rows: Sequence[InputRow],
    most_doublings: int,
    request: Request | None = None,
) -> None:
    """Set a job's figures. `request` is its own, where its step has expressions."""
    requirements = transformation.requirements
    if request := request or transformation.definition.request:
        unset = {n: request.wanted[n] for n in _open(transformation) if n in request.wanted}
        requirements = requirements.model_copy(update=unset) if unset else requirements
    job.needs = needs(requirements, request)
    job.requirements = _doubled(requirements, rows, most_doublings)
    asked = request.wanted if request else _room(requirements)
    job.granted = {
        n: value for n, value in _room(job.requirements).items() if value != asked.get(n)
    }


def needs(requirements: Requirements, request: Request | None) -> Figures:
    """The room without which a job must not run: what its CWL requires, or was set in its place."""
    if request is None:
        return {}
    least = {
        name: request.required.get(name) if value == request.wanted.get(name) else value
        for name, value in _room(requirements).items()
    }
    return {name: value for name, value in least.items() if value}


def has_expressions(transformation: Transformation) -> bool:
    # A rehearsal's files have no sizes to work from.
    return bool(_open(transformation)) and not transformation.workgraph.simulated


def evaluate(work: Work, transformation: Transformation, jobs: Sequence[Job]) -> None:
    """Size each job again from its own inputs. One that cannot be keeps the figures that it has."""
    rows = inputs.by_id(work.db, (input_.id for job in jobs for input_ in job.inputs))
    stored = workgraphs.process(work.db, transformation.definition.process)
    with (
        tempfile.TemporaryDirectory(prefix="tsworkers-") as name,
        closing(Evaluator(EVALUATION_SECONDS)) as evaluator,
    ):
        directory = Path(name).resolve()
        with load.SCHEMAS_IN_USE:
            process = load.load(stored, directory)
        for job in takewhile(lambda _: not evaluator.late, jobs):
            # If the fault lasts, the job meets it on its node, where that is recorded.
            with suppress(JobFailed, Changed, Unavailable):
                known = outline(job, process, work.runtime.storage, directory)
                request = request_of(process, known, evaluator)
                own = [rows[input_.id] for input_ in job.inputs]
                size(job, transformation, own, work.settings.max_doublings, request)


def _open(transformation: Transformation) -> list[str]:
    """The figures that depend on a job's inputs, and that nobody has set."""
    request, requirements = transformation.definition.request, transformation.requirements
    return [name for name in request.open if getattr(requirements, name) is None] if request else []


def _room(requirements: Requirements) -> Figures:
    return {name: value for name in ROOM if (value := getattr(requirements, name))}


def _doubled(requirements: Requirements, rows: Sequence[InputRow], most: int) -> Requirements:
    """A retry asks for twice what one of its inputs last outgrew."""
    changes, memory = {}, requirements.memory_mb or UNSTATED_MEMORY_MB
    if doubled := [
        max(memory, row.memory_base_mb) << doublings
        for row in rows
        if (doublings := min(row.memory_doublings, most))
    ]:
        changes["memory_mb"] = min(max(doubled), MOST_MB)
    longer = min(max(row.time_doublings for row in rows), most)
    if longer and requirements.time_limit_seconds:
        changes[TIME] = requirements.time_limit_seconds << longer
    return requirements.model_copy(update=changes) if changes else requirements
