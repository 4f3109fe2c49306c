"""The `data` backend: copies and removals run on the Celery workers of the `transfers` queue."""

from tsworkers.backends.workers.backend import Workers
from tsworkers.model.statuses import TRANSFERS_QUEUE


class Data(Workers):
    queue = TRANSFERS_QUEUE
