"""Starting Flower, always behind a password."""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from flower.app import Flower  # type: ignore[import-untyped]
from flower.options import options  # type: ignore[import-untyped]
from flower.urls import settings as pages  # type: ignore[import-untyped]
from flower.views.monitor import Metrics  # type: ignore[import-untyped]
from kombu.exceptions import OperationalError
from tornado.web import authenticated

from tsworkers.model.errors import Refused
from tsworkers.settings import Settings
from tsworkers.tasks.configuration import create_celery

# Each pod that is replaced leaves a worker's name behind.
FORGET_WORKERS_SECONDS = 600


class _PrivateMetrics(Metrics):  # type: ignore[misc]
    """Flower's metrics behind the password. Flower's own handler answers anyone."""

    get = authenticated(Metrics.get)


def run_flower(
    settings: Settings, host: str, port: int, password: str, ready: Callable[[], None]
) -> None:
    options.address, options.port = host, port
    options.basic_auth = [f"{settings.service.flower_user}:{password}"]
    options.tasks_columns = "name,result,state,received,runtime,worker,exception,uuid"
    options.purge_offline_workers = FORGET_WORKERS_SECONDS
    celery = create_celery(settings)
    flower = Flower(capp=celery, options=options, **pages)
    flower.add_handlers(".*", [("/metrics", _PrivateMetrics)])
    # Flower repeats this every few seconds, but would miss the tasks before the first time.
    with suppress(OperationalError):
        celery.control.enable_events()
    try:
        flower.start_http_server()
    except OSError as error:
        raise Refused(f"Cannot listen on {host}:{port}: {error}. Choose another --port.") from error
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    ready()
    try:
        flower.start()
    finally:
        flower.stop()
