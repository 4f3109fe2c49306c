"""Starting beat, which only sends the sweeps and so needs neither the tasks nor the database."""

from tsworkers.settings import Settings
from tsworkers.tasks.configuration import create_celery


def run_beat(settings: Settings, log_level: str) -> None:
    app = create_celery(settings)
    app.set_current()
    app.Beat(loglevel=log_level, quiet=True).run()
