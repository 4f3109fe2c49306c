"""Log lines, as text or JSON, that carry the ids of what is being worked on."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from celery import signals

from tsworkers.settings import Settings

_ids: ContextVar[dict[str, object]] = ContextVar("ids")


def about(**ids: object) -> None:
    """Add ids to the log lines until the next task, including Celery's report of a failure."""
    _ids.set(ids)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **_ids.get({}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        ids = "".join(f" {name}={value}" for name, value in _ids.get({}).items())
        return f"{self.formatTime(record)} {record.levelname}{ids} {record.message}"


def configure(settings: Settings, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.service.log_format == "json" else _Text())
    # At INFO, the libraries would write three lines for every sweep.
    libraries = level if level in ("DEBUG", "ERROR") else "WARNING"
    logging.basicConfig(level=libraries, handlers=[handler], force=True)
    logging.getLogger("tsworkers").setLevel(level)
    logging.captureWarnings(capture=True)
    # With any receiver here, Celery leaves logging alone.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.task_prerun.connect(lambda **_: about(), weak=False)
