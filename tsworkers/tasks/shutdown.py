"""Telling a worker's pool that it is stopping, which Celery tells only the main process."""

import ctypes
from multiprocessing import RawValue

from celery import signals

# Shared memory, so this module must be imported before the pool is forked.
stopping = RawValue(ctypes.c_bool)


def announce_to_pool() -> None:
    signals.worker_shutting_down.connect(lambda **_: setattr(stopping, "value", True), weak=False)
