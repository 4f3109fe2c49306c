"""The tasks. Each is a few lines that call the rules."""

from functools import cache
from typing import TYPE_CHECKING, Any

from celery import Task

from tsworkers.backends import workers
from tsworkers.backends.node import Node
from tsworkers.engine import recover
from tsworkers.engine.serve import serve
from tsworkers.engine.work import Work
from tsworkers.model.errors import TsworkersError
from tsworkers.model.identity import Json
from tsworkers.model.statuses import JOBS_QUEUE, SLOT_QUEUES, Role
from tsworkers.operations import steering
from tsworkers.settings import load_settings
from tsworkers.tasks.configuration import create_celery
from tsworkers.tasks.waker import CeleryWaker, create_runtime

if TYPE_CHECKING:
    from tsworkers.backends.slot import Slot

settings = load_settings()
app = create_celery(settings)
waker = CeleryWaker(app, settings)
runtime = create_runtime(settings, waker)

# The hard limit is for code that even the deadline's signal cannot interrupt.
_ROLE_TASK: dict[str, Any] = {
    "time_limit": 5 * settings.deadline_seconds,
    "throws": (TsworkersError,),
}
FLUSH_RETRIES = 8
# A slot hands control back to Celery this often, which is when a shutdown can take effect.
SLOT_SLICE_SECONDS = 5


def _define_role_task(role: Role) -> None:
    @app.task(name=f"tsworkers.{role}", **_ROLE_TASK)
    def task(subject: int, wanted: bool = False) -> str:
        return serve(runtime, role, subject, wanted=wanted)


for _role in set(Role) - {Role.PACK}:
    _define_role_task(_role)


@app.task(name="tsworkers.pack", bind=True, max_retries=FLUSH_RETRIES, **_ROLE_TASK)
def pack(
    self: "Task[Any, Any]", subject: int, flush: bool = False, where: Json | None = None
) -> str:
    try:
        return serve(runtime, Role.PACK, subject, flush=(where or {}) if flush else None)
    except TsworkersError as error:
        if flush:
            # Nothing records a flush, so only its message can carry it through a failure.
            raise self.retry(exc=error, countdown=2**self.request.retries) from error
        raise


@app.task(name="tsworkers.flush", **_ROLE_TASK)
def flush(member: str, where: Json | None = None) -> str:
    """Flush `W/STEP`, for operators who use `celery call` or Flower."""
    reference, _, step = member.partition("/")
    with runtime.database.session() as db:
        return steering.flush(Work(runtime, db, "celery"), reference, step, where or {}).message


@app.task(name="tsworkers.sweep", **_ROLE_TASK)
def sweep(name: str) -> str:
    if name != JOBS_QUEUE:
        return f"woke {recover.sweep(runtime, Role(name))}"
    with runtime.database.session() as db:
        bereaved = workers.tend(db, waker, settings.workers.lease_seconds)
    for transformation_id in set(bereaved):
        waker.report_ended_jobs(transformation_id)
    return f"reaped {len(bereaved)} jobs"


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
    from tsworkers.backends.slot import Slot  # noqa: PLC0415  # only job workers load cwltool

    node = Node(worker_name, app.conf.worker_concurrency)
    return Slot(settings, runtime.database, node, queue, waker.report_ended_jobs)
