"""Checking each part of an installation."""

from collections.abc import Callable, Iterator

from tsworkers.db import health, migrations, workers
from tsworkers.db.session import DatabaseUnavailable, Session
from tsworkers.engine.files import mounts
from tsworkers.engine.work import Runtime
from tsworkers.model.errors import Refused, TsworkersError
from tsworkers.model.health import Check, Diagnosis
from tsworkers.model.statuses import QUEUES
from tsworkers.settings import Settings

# Beyond the sweeps' own interval: one may wait in its queue, and is noted only now and then.
BEAT_SLACK_SECONDS = 30


def diagnose(runtime: Runtime, reach_broker: Callable[[], object]) -> Diagnosis:
    checks = [
        *_through_database(runtime),
        _attempt("broker", reach_broker, "Check broker_url, and that the broker is running."),
        *_storage(runtime),
    ]
    return Diagnosis(ok=all(check.ok for check in checks), checks=checks)


def _through_database(runtime: Runtime) -> Iterator[Check]:
    try:
        with runtime.database.session() as db:
            yield Check(name="database", ok=True, message="reachable")
            migrations.require_head(db)
            yield Check(name="schema", ok=True, message=f"at {migrations.HEAD}")
            mounts.mark_new(db, runtime.storage)
            yield from _queues(db, runtime.settings)
            yield _beat(db, runtime.settings)
    except DatabaseUnavailable as error:
        remedy = "Check database_url, and that PostgreSQL is running."
        yield Check(name="database", ok=False, message=f"{error}. {remedy}")
    except Refused as error:
        yield Check(name="schema", ok=False, message=str(error))


def _queues(db: Session, settings: Settings) -> Iterator[Check]:
    slots = workers.slots_by_queue(db)
    for queue in QUEUES:
        message = f"{slots.get(queue)} processes"
        if queue not in slots:
            message = f"No worker serves it. {_start(settings, f'worker --queues {queue}')}"
        yield Check(name=f"queue {queue}", ok=queue in slots, message=message)


def _beat(db: Session, settings: Settings) -> Check:
    age = health.seconds_since_beat(db)
    interval = min((s.interval_seconds for _, s in settings.sweeps if s.enabled), default=0)
    if age is not None and age < interval + BEAT_SLACK_SECONDS:
        return Check(name="beat", ok=True, message=f"a sweep ran {age:.0f} s ago")
    message = f"No sweep has reached a worker lately. {_start(settings, 'beat')}"
    return Check(name="beat", ok=False, message=message)


def _storage(runtime: Runtime) -> Iterator[Check]:
    settings = runtime.settings
    if settings.output_storage not in settings.storage:
        message = f"No storage element is named '{settings.output_storage}'. Add it to `storage`."
        yield Check(name="output_storage", ok=False, message=message)
    for name in settings.storage:
        remedy = f"Mount or create it, or correct storage.{name}."
        yield _attempt(f"storage {name}", runtime.storage[name].check_reachable, remedy)


def _attempt(name: str, reach: Callable[[], object], remedy: str) -> Check:
    try:
        reach()
    except TsworkersError as error:
        return Check(name=name, ok=False, message=f"{str(error).rstrip('.')}. {remedy}")
    return Check(name=name, ok=True, message="reachable")


def _start(settings: Settings, command: str) -> str:
    return f"Run `tsworkers {'up' if settings.local else command}`."
