"""Starting a worker."""

import gc
import logging
import os
import signal
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from celery import bootsteps

from tsworkers.backends.workers.worker import Worker, end_jobs_of_dead_slots
from tsworkers.db import migrations, workers
from tsworkers.engine.restart import restart
from tsworkers.model.errors import Refused, Unavailable
from tsworkers.model.statuses import JOBS_QUEUE, SLOT_QUEUES
from tsworkers.plugins import registry
from tsworkers.tasks import logs, shutdown
from tsworkers.tasks.app import app, runtime, settings, waker
from tsworkers.tasks.heartbeat import Heartbeat

logger = logging.getLogger(__name__)


def run_worker(
    queues: Sequence[str],
    concurrency: int,
    name: str | None,
    heartbeat: Path | None,
    log_level: str,
) -> None:
    logs.configure(settings, log_level)
    if JOBS_QUEUE in queues:
        # Before the fork, so that every slot starts warm.
        import tsworkers.tasks.slot  # noqa: F401, PLC0415
        from tsworkers.cwl.load import warm_up  # noqa: PLC0415

        warm_up()
    if not set(queues) <= set(SLOT_QUEUES):
        registry.load_built_ins()
    migrations.prepare(runtime.database, upgrading=settings.local)
    os.register_at_fork(after_in_child=runtime.database.disown)
    name = name or "-".join(queues)
    node = Worker(name if "@" in name else f"{name}@{socket.gethostname()}", concurrency)
    pulse = Heartbeat(heartbeat, settings, queues) if heartbeat else None
    shutdown.announce_to_pool()
    app.steps["consumer"].add(_presence(node, queues, pulse))
    app.conf.worker_concurrency = concurrency
    options = [f"--queues={','.join(queues)}", f"--hostname={node.name}", f"--loglevel={log_level}"]
    # What is imported lives for ever, and a batch makes thousands of objects but no cycles.
    gc.freeze()
    gc.set_threshold(50_000)
    app.worker_main(["--quiet", "worker", *options, "--without-mingle", "--without-gossip"])


def _presence(node: Worker, queues: Sequence[str], heartbeat: Heartbeat | None) -> type:
    # The job workers' database role reaches none of the tables that the routine needs.
    recovers = set(queues) != {JOBS_QUEUE}

    class Presence(bootsteps.StartStopStep):
        """Starts with each connection to the broker, which may have come back empty."""

        requires: ClassVar = ("celery.worker.consumer.tasks:Tasks",)  # type: ignore[misc]

        def start(self, parent: Any) -> None:
            self._restarted = False
            self._tick()
            self._timer = parent.timer.call_repeatedly(workers.ANNOUNCE_SECONDS, self._tick)

        def stop(self, parent: Any) -> None:
            if timer := getattr(self, "_timer", None):
                timer.cancel()
            if heartbeat:
                heartbeat.carry_on_disconnected()

        def _tick(self) -> None:
            try:
                _announce(node, queues)
                if recovers and not self._restarted:
                    restart(runtime)
                self._restarted = True
            except Unavailable as error:
                # After an outage the routine runs again: wake-ups were dropped meanwhile.
                self._restarted = False
                logger.warning("%s", error)
            except Refused as error:
                logger.error("%s This worker stops.", error)
                signal.raise_signal(signal.SIGTERM)
            if heartbeat:
                heartbeat.beat()

    return Presence


def _announce(node: Worker, queues: Sequence[str]) -> None:
    with runtime.database.session() as db:
        migrations.require_head(db)
        has_slots = bool(set(SLOT_QUEUES) & set(queues))
        room = node.room(settings) if has_slots else {}
        workers.announce(db, node.name, list(queues), node.slots, room)
        affected = end_jobs_of_dead_slots(db, settings, node) if has_slots else set()
    for transformation_id in affected:
        waker.report_ended_jobs(transformation_id)
