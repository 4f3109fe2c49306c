"""A slot in a Celery worker: it names the parcel in the log, and takes no job while stopping."""

import logging
from threading import Event

from tsworkers.backends.workers.slot import Slot
from tsworkers.model.jobs import Job, Outcome
from tsworkers.tasks import logs, shutdown

logger = logging.getLogger(__name__)


class WorkerSlot(Slot):
    def _claim(self) -> list[Job]:
        return [] if shutdown.stopping.value else super()._claim()

    def _run(self, job: Job, stop: Event) -> Outcome:
        logs.about(transformation_id=job.transformation_id, parcel_id=job.parcel_id)
        logger.info("job started")
        outcome = super()._run(job, stop)
        logger.info("job %s", ": ".join(filter(None, [outcome.ending, outcome.reason])))
        logs.about()
        return outcome
