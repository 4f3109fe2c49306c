"""The Celery tasks. Each is a few lines that call the engine."""

import logging
import time
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from celery import Task

from tsworkers.backends.workers.backend import sweep_jobs
from tsworkers.backends.workers.worker import Worker
from tsworkers.db import health, workgraphs
from tsworkers.db.workers import ANNOUNCE_SECONDS
from tsworkers.engine import restart
from tsworkers.engine.serve import serve
from tsworkers.engine.work import Work
from tsworkers.model.errors import TsworkersError
from tsworkers.model.identity import Json
from tsworkers.model.statuses import JOBS_QUEUE, SLOT_QUEUES, Role
from tsworkers.operations import workgraph_commands
from tsworkers.operations.tokens import CELERY
from tsworkers.settings import load_settings
from tsworkers.tasks import logs
from tsworkers.tasks.configuration import create_celery
from tsworkers.tasks.waker import CeleryWaker, create_runtime

if TYPE_CHECKING:
    from tsworkers.backends.workers.slot import Slot

logger = logging.getLogger(__name__)
settings = load_settings()
app = create_celery(settings)
waker = CeleryWaker(app, settings)
runtime = create_runtime(settings, waker)

# The hard limit is for code that even the deadline's signal cannot interrupt.
_ROLE_TASK: dict[str, Any] = {
    "time_limit": 5 * settings.deadline_seconds,
    "throws": (TsworkersError,),
}
_IDLE = ("nothing to do", "holds the mutex")
FLUSH_RETRIES = 8
# A slot hands control back to Celery this often, which is when a shutdown can take effect.
SLOT_SLICE_SECONDS = 5


def _serve(role: Role, subject: int, *, wanted: bool = False, flush: Json | None = None) -> str:
    """Run a role, and return a summary for Flower, such as `sim/Merge (1f3a9c0e): packed 40 parcels`."""
    try:
        label, ids = _describe(role, subject)
        logs.about(role=role, **ids)
        result = f"{label}: {serve(runtime, role, subject, wanted=wanted, flush=flush)}"
    except TsworkersError as error:
        logger.warning("%s", error)
        raise
    # Polls find nothing most of the time.
    logger.log(logging.DEBUG if result.endswith(_IDLE) else logging.INFO, "%s", result)
    return result


@lru_cache(10_000)
def _describe(role: Role, subject: int) -> tuple[str, Json]:
    """A subject's label, and its ids for the log."""
    with runtime.database.session() as db:
        if role is Role.STEER:
            workgraph = workgraphs.load(db, subject)
            return f"{workgraph.name} ({workgraph.short_id})", {"workgraph": workgraph.id}
        if workgraphs.key_of_transformation(db, subject) is None:
            return f"subject {subject}", {}
        transformation = workgraphs.transformation(db, subject)
    workgraph = transformation.workgraph
    ids = {"workgraph": workgraph.id, "transformation_id": subject}
    return f"{workgraph.name}/{transformation.name} ({workgraph.short_id})", ids


def _define_role_task(role: Role) -> None:
    @app.task(name=f"tsworkers.{role}", **_ROLE_TASK)
    def task(subject: int, wanted: bool = False) -> str:
        return _serve(role, subject, wanted=wanted)


for _role in set(Role) - {Role.PACK}:
    _define_role_task(_role)


@app.task(name="tsworkers.pack", bind=True, max_retries=FLUSH_RETRIES, **_ROLE_TASK)
def pack(
    self: "Task[Any, Any]", subject: int, flush: bool = False, where: Json | None = None
) -> str:
    try:
        return _serve(Role.PACK, subject, flush=(where or {}) if flush else None)
    except TsworkersError as error:
        if flush:
            # Nothing records a flush, so only its message can carry it through a failure.
            raise self.retry(exc=error, countdown=2**self.request.retries) from error
        raise


@app.task(name="tsworkers.flush", **_ROLE_TASK)
def flush(member: str, where: Json | None = None) -> str:
    """Flush `W/STEP`, for operators who use `celery call` or Flower."""
    reference, _, name = member.partition("/")
    with runtime.database.session() as db:
        return workgraph_commands.flush(
            Work(runtime, db, CELERY), reference, name, where or {}
        ).message


# Several a second would bury everything else in Flower.
@app.task(name="tsworkers.sweep", send_events=False, **_ROLE_TASK)
def sweep(name: str) -> str:
    _note_beat(time.time() // ANNOUNCE_SECONDS)
    if name != JOBS_QUEUE:
        return f"woke {restart.sweep(runtime, Role(name))}"
    with runtime.database.session() as db:
        affected = sweep_jobs(db, waker, settings.workers.lease_seconds)
    for transformation_id in set(affected):
        waker.report_ended_jobs(transformation_id)
    return f"reaped {len(affected)} jobs"


@lru_cache(1)
def _note_beat(_period: float) -> None:
    """Record in the database that beat is running, at most once in each period."""
    with runtime.database.session() as db:
        health.note_beat(db)


def _define_slot_task(queue: str) -> None:
    @app.task(name=f"tsworkers.{queue}", bind=True, throws=(TsworkersError,))
    def task(self: "Task[Any, Any]") -> str:
        """Acknowledged on arrival and given no time limit, so no broker timeout can matter."""
        ran, more = _slot(self.request.hostname, queue).work(SLOT_SLICE_SECONDS)
        waker.wake_slots(queue, int(more))
        return f"ran {ran} parcels"


for _queue in SLOT_QUEUES:
    _define_slot_task(_queue)


@cache
def _slot(worker_name: str, queue: str) -> "Slot":
    from tsworkers.tasks.slot import WorkerSlot  # noqa: PLC0415  # only job workers load cwltool

    node = Worker(worker_name, app.conf.worker_concurrency)
    return WorkerSlot(settings, runtime.database, node, queue, waker.report_ended_jobs)
