"""Starting a worker."""

import logging
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from celery import bootsteps

from tsworkers.backends.node import Node, bury_dead_slots
from tsworkers.db import migrations, workers
from tsworkers.engine.recover import restart
from tsworkers.model.errors import Unavailable
from tsworkers.model.statuses import JOBS_QUEUE, SLOT_QUEUES
from tsworkers.tasks.app import app, runtime, settings, waker

logger = logging.getLogger(__name__)


def run_worker(
    queues: Sequence[str],
    concurrency: int,
    name: str | None,
    heartbeat: Path | None,
    log_level: str,
) -> None:
    if JOBS_QUEUE in queues:
        # Before the fork, so that every slot starts warm.
        import tsworkers.backends.slot  # noqa: F401, PLC0415
        from tsworkers.cwl.load import warm_up  # noqa: PLC0415

        warm_up()
    migrations.prepare(runtime.database, upgrading=settings.local)
    runtime.database.close()
    name = name or "-".join(queues)
    node = Node(name if "@" in name else f"{name}@{socket.gethostname()}", concurrency)

    class Presence(bootsteps.StartStopStep):
        """Starts with each connection to the broker, which may have come back empty."""

        requires: ClassVar = ("celery.worker.consumer.tasks:Tasks",)  # type: ignore[misc]

        def start(self, parent: Any) -> None:
            self._restarted = False
            self._announce()
            self._timer = parent.timer.call_repeatedly(workers.ANNOUNCE_SECONDS, self._announce)

        def stop(self, parent: Any) -> None:
            if timer := getattr(self, "_timer", None):
                timer.cancel()

        def _announce(self) -> None:
            try:
                _announce(node, queues)
                if not self._restarted:
                    restart(runtime)
                self._restarted = True
            except Unavailable as error:
                # After an outage the routine runs again: wake-ups were dropped meanwhile.
                self._restarted = False
                logger.warning("%s", error)
            finally:
                # A pool process forked later must inherit no connection.
                runtime.database.close()
            if heartbeat:
                heartbeat.touch()

    app.steps["consumer"].add(Presence)
    app.conf.worker_concurrency = concurrency
    options = [f"--queues={','.join(queues)}", f"--hostname={node.name}", f"--loglevel={log_level}"]
    app.worker_main(["--quiet", "worker", *options, "--without-mingle", "--without-gossip"])


def _announce(node: Node, queues: Sequence[str]) -> None:
    with runtime.database.session() as db:
        workers.announce(db, node.name, list(queues), node.slots, node.cores, node.memory_mb)
        bereaved = bury_dead_slots(db, settings, node) if set(SLOT_QUEUES) & set(queues) else set()
    for transformation_id in bereaved:
        waker.report_ended_jobs(transformation_id)
