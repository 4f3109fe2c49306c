"""A revision's first work: making its plan, and saving it for the feed and pack roles."""

from tsworkers.db import locks, streams, takeovers, workgraphs
from tsworkers.db.planning import needs, saving
from tsworkers.engine.revisions.planner import planned
from tsworkers.engine.revisions.steps import Steps
from tsworkers.engine.work import AT_ONCE, Again, Work
from tsworkers.model.entities import Transformations, Workgraph
from tsworkers.model.reports import StepPlan
from tsworkers.model.statuses import FINISHED_STATUSES, PARCELS_IN_FLIGHT, RUNNING_STATUSES, Role
from tsworkers.model.wording import plural

WAITING_POLL_SECONDS = 0.5


def is_due(workgraph: Workgraph) -> bool:
    running = workgraph.status in RUNNING_STATUSES and not workgraph.stopping
    return workgraph.planning and running and not workgraph.superseded_by


def plan(work: Work, transformations: Transformations) -> Again:
    """It takes as long as it needs, and not a slice. If it is cut short, nothing of it is saved."""
    key, steps = transformations[0].workgraph.key, Steps(work, transformations)
    if _awaits_jobs(steps) or _awaits_upstream(work, key):
        return WAITING_POLL_SECONDS
    with planned(work, steps) as summaries, work.batch(key) as batch:
        locks.sharing(batch.db, exclusive=True)
        if not is_due(workgraphs.load(batch.db, key)) or needs.any_removed(batch.db):
            return AT_ONCE
        saving.pin_versions(batch.db, key)
        for (transformation, step), summary in zip(steps, summaries, strict=True):
            saving.save_step(batch.db, step)
            batch.log(_described(summary), transformation.id)
            batch.wake_transformation(transformation)
        workgraphs.update(batch.db, key, planning=False)
        batch.wake(Role.STEER, key)
    return None


def _awaits_jobs(steps: Steps) -> bool:
    """Whether a superseded workgraph is still running jobs that could be taken over."""
    running = {
        old.id
        for old in steps.earlier
        if old.workgraph.superseded_by and old.parcels.count(*PARCELS_IN_FLIGHT)
    }
    unchanged = set()
    for _, step in steps:
        if step.sources and all(s.step in unchanged for s in step.all_streams if s.output):
            unchanged.add(step)
    return any(source.id in running for step in unchanged for source in step.sources)


def _awaits_upstream(work: Work, key: int) -> bool:
    """Whether a revision that it follows by an `Edge` has yet to take over its own earlier files."""
    producers = {row.transformation_id for row in streams.of_workgraph(work.db, key).values()}
    for other_key in {
        workgraphs.key_of_transformation(work.db, id_) or key for id_ in producers
    } - {key}:
        other = workgraphs.load(work.db, other_key)
        goes_on = not (other.status in FINISHED_STATUSES or other.stopping or other.superseded_by)
        if goes_on and (other.planning or takeovers.under_way(work.db, other_key)):
            return True
    return False


def _described(summary: StepPlan) -> str:
    reasons = "".join(f"; {count:,} because {why}" for why, count in summary.reasons.items())
    return f"plans to take over {plural(summary.reused, 'job')}, and to run {summary.to_run:,}{reasons}"
