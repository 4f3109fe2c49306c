"""Starting beat, which only sends the sweeps and so needs neither the tasks nor the database."""

from pathlib import Path

from celery import signals
from celery.beat import Scheduler

from tsworkers.settings import Settings
from tsworkers.tasks import logs
from tsworkers.tasks.configuration import create_celery


class PunctualScheduler(Scheduler):
    """A beat scheduler that sleeps until an entry is due. Celery's own wakes 10 ms early and spins."""

    def adjust(self, n: float, drift: float = 0) -> float:
        return n


def run_beat(settings: Settings, heartbeat: Path | None, log_level: str) -> None:
    logs.configure(settings, log_level)
    if heartbeat:
        signals.after_task_publish.connect(lambda **_: heartbeat.touch(), weak=False)
    app = create_celery(settings)
    app.set_current()
    app.Beat(loglevel=log_level, quiet=True).run()
