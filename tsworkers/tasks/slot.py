"""A slot in a Celery worker: it names the parcel in the log, and takes no job while stopping."""

import logging

from tsworkers.backends.slot import Slot
from tsworkers.model.jobs import Job, Outcome
from tsworkers.tasks import logs, shutdown

logger = logging.getLogger(__name__)


class WorkerSlot(Slot):
    def _claim_next(self) -> Job | None:
        return None if shutdown.stopping.value else super()._claim_next()

    def _run(self, job: Job) -> None:
        logs.about(transformation_id=job.transformation_id, parcel_id=job.parcel_id)
        logger.info("job started")
        super()._run(job)
        logs.about()

    def _record(self, job: Job, outcome: Outcome) -> bool:
        logger.info("job %s", ": ".join(filter(None, [outcome.ending, outcome.reason])))
        return super()._record(job, outcome)
