"""The Celery configuration: queues, routes and beat's sweeps."""

from celery import Celery

from tsworkers.model.statuses import JOBS_QUEUE, SLOT_QUEUES, Role
from tsworkers.settings import Settings

TRANSPORT_OPTIONS = {
    "max_retries": 0,
    "socket_timeout": 10,
    "socket_connect_timeout": 4,
    # Valkey's redelivery costs two round trips a message, and sweeps make up for a lost one.
    "ack_emulation": False,
}


def create_celery(settings: Settings) -> Celery:
    queues = {role.value: role.queue for role in Role} | {"flush": Role.PACK.queue}
    queues |= {queue: queue for queue in SLOT_QUEUES}
    # The jobs sweep must not wait behind jobs that last for days.
    sweep_queues = queues | {JOBS_QUEUE: Role.DISPATCH.queue}
    app = Celery("tsworkers", broker=settings.broker_url.get_secret_value(), set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_routes={f"tsworkers.{name}": {"queue": queue} for name, queue in queues.items()},
        task_default_queue=Role.STEER.queue,
        # A wake-up that cannot be sent is sent by a later sweep, so nobody waits on the broker.
        # The one retry is what reconnects: without it, beat stays mute once RabbitMQ has restarted.
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0, "interval_step": 0},
        broker_transport_options=TRANSPORT_OPTIONS,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        beat_scheduler="tsworkers.tasks.beat:PunctualScheduler",
        beat_schedule={
            f"sweep {name}": {
                "task": "tsworkers.sweep",
                "args": [name],
                "schedule": sweep.interval_seconds,
                "options": {
                    "queue": sweep_queues[name],
                    "expires": max(sweep.interval_seconds, settings.resend_seconds),
                },
            }
            for name, sweep in settings.sweeps
            if sweep.enabled
        },
    )
    return app
