"""Finding out how a transformation's batch jobs have ended, from the spool and the scheduler."""

from collections import defaultdict
from collections.abc import Sequence

from tsworkers.backends.batch.scheduler import Scheduler, Sighting, State
from tsworkers.backends.batch.spool import Spool
from tsworkers.backends.in_database import CANCELLED
from tsworkers.db import batch_jobs
from tsworkers.db.batch_jobs import BatchJob
from tsworkers.db.session import Session
from tsworkers.model.jobs import Ending, Outcome
from tsworkers.settings.batch import Batch

# However much is happening, a transformation's listings are this far apart.
CLOSEST_LISTINGS_SECONDS = 2
# Outcomes are recorded in groups, so that a long collection that is cut short keeps its progress.
OUTCOMES_AT_ONCE = 200
HELD, MISSING = "held", "missing"


class Poller:
    def __init__(
        self, db: Session, scheduler: Scheduler, spool: Spool, settings: Batch, deadline: float
    ) -> None:
        self._db = db
        self._scheduler = scheduler
        self._spool = spool
        self._settings = settings
        self._deadline = deadline

    def take(self, jobs: Sequence[BatchJob], *, at_once: bool = False) -> None:
        """Record the outcomes of the jobs that have ended. Query the scheduler only when a poll is due."""
        unlisted_for = min((job.unlisted_for for job in jobs), default=0)
        reported = self._spool.reports(jobs)
        # Where files are carried back, the outcome may arrive before the outputs that it lists.
        # And of a job that did not succeed, the scheduler may know more than the node did.
        if self._scheduler.mounted is None:
            final = {t: o for t, o in reported.items() if o.ending is Ending.SUCCEEDED}
            batch_jobs.end(self._db, final)
            jobs = [job for job in jobs if job.token not in final]
        if not jobs:
            return
        # Young jobs are looked at often: a broken setup script should show within seconds.
        urgent = any(job.cancelled or job.token in reported for job in jobs)
        interval = max(CLOSEST_LISTINGS_SECONDS, 0 if urgent else max(job.age for job in jobs) / 2)
        if at_once or unlisted_for >= min(interval, self._settings.listing_seconds):
            self._consult(jobs)

    def _consult(self, jobs: Sequence[BatchJob]) -> None:
        batch_jobs.mark_listed(self._db, [job.token for job in jobs])
        listing = self._scheduler.listing({job.tag for job in jobs})
        # After the listing, so that a job which has left the queue has had its say.
        reported = self._spool.reports(jobs)
        outcomes, unwanted, doubts = [], [], defaultdict(list)
        for job in jobs:
            seen = listing.get((job.tag, job.position))
            outcome = self._judge(job, seen, reported.get(job.token))
            if outcome:
                outcomes.append((job, outcome))
            elif (doubt := _doubt(job, seen)) != job.doubt:
                doubts[doubt].append(job.token)
            if seen and seen.state is not State.OVER and (outcome or job.cancelled):
                unwanted.append(seen.id)
        if unwanted:
            self._scheduler.remove(unwanted)
        for doubt, tokens in doubts.items():
            batch_jobs.set_doubt(self._db, tokens, doubt)
        for start in range(0, len(outcomes), OUTCOMES_AT_ONCE):
            group = outcomes[start : start + OUTCOMES_AT_ONCE]
            batch_jobs.end(self._db, {job.token: self._spool.collect(job, o) for job, o in group})

    def _judge(
        self, job: BatchJob, seen: Sighting | None, report: Outcome | None
    ) -> Outcome | None:
        """Decide a job's outcome, or return None while it may still run.

        A report of CANCELLED means only that the node was signalled.
        """
        if seen and seen.state is State.ALIVE:
            return None
        gone = seen is None or seen.state is State.OVER
        outgrown = seen and seen.exceeded and report and report.ending is Ending.FAILED
        if gone and report and report.ending is not Ending.CANCELLED and not outgrown:
            return report
        verdict = CANCELLED if job.cancelled else self._verdict(job, seen)
        if verdict is None:
            return None
        known = report or Outcome(ending=verdict.ending, log_tail=self._spool.log_tail(job))
        judged = verdict.model_dump(include={"ending", "reason", "exceeded"})
        memory = verdict.outgrown_mb or known.outgrown_mb
        return known.model_copy(update=judged | {"outputs": [], "outgrown_mb": memory})

    def _verdict(self, job: BatchJob, seen: Sighting | None) -> Outcome | None:
        name = self._scheduler.name
        if seen and seen.state is not State.HELD:
            return seen.verdict
        if seen:
            overdue = job.doubt == HELD and job.doubted_for >= self._settings.held_seconds
            return seen.verdict if overdue else None
        if job.doubt == MISSING and job.doubted_for >= self._settings.missing_seconds:
            return Outcome(ending=Ending.LOST, reason=f"it vanished from {name} with no outcome")
        if not job.accepted and job.age > self._deadline:
            return Outcome(ending=Ending.LOST, reason=f"its submission never reached {name}")
        return None


def _doubt(job: BatchJob, seen: Sighting | None) -> str | None:
    if seen:
        return HELD if seen.state is State.HELD else None
    return MISSING if job.accepted else None
