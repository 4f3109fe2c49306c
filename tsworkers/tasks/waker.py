"""Sending wake-ups as Celery messages."""

import logging
from typing import Any

from celery import Celery

from tsworkers.backends import BACKENDS
from tsworkers.db.session import Database
from tsworkers.engine.work import Runtime
from tsworkers.model.errors import Unavailable
from tsworkers.model.identity import Json
from tsworkers.model.statuses import Role
from tsworkers.settings import Settings
from tsworkers.storage import Storage
from tsworkers.tasks.configuration import create_celery

logger = logging.getLogger(__name__)


class CeleryWaker:
    def __init__(self, app: Celery, settings: Settings) -> None:
        self._app = app
        self._expires = settings.resend_seconds

    def wake(self, role: Role, subject: int) -> None:
        self._try(role.value, [subject])

    def report_ended_jobs(self, transformation_id: int) -> None:
        """Wake the complete role by message alone, since a job's worker may write only to its own table."""
        self._try(Role.COMPLETE.value, [transformation_id], {"wanted": True})

    def wake_slots(self, queue: str, count: int) -> None:
        for _ in range(count):
            self._try(queue, [])

    def flush(self, transformation_id: int, where: Json | None = None) -> None:
        self._send(
            Role.PACK.value, [transformation_id], {"flush": True, "where": where or {}}, None
        )

    def _try(self, name: str, args: list[Any], kwargs: Json | None = None) -> None:
        try:
            self._send(name, args, kwargs or {}, self._expires)
        except Unavailable as error:
            logger.warning("%s", error)

    def _send(self, name: str, args: list[Any], kwargs: Json, expires: float | None) -> None:
        try:
            self._app.send_task(
                f"tsworkers.{name}", args, kwargs, expires=expires, ignore_result=True
            )
        except Exception as error:  # each transport has its own
            raise Unavailable(
                f"The broker is unavailable ({error}). Ask again once it is back."
            ) from error


def create_runtime(settings: Settings, waker: CeleryWaker | None = None) -> Runtime:
    waker = waker or CeleryWaker(create_celery(settings), settings)
    return Runtime(settings, Database(settings), Storage(settings), waker, BACKENDS)
