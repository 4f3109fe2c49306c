"""Sharing out a worker's GPUs between its slots."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from tsworkers.machine import usable_gpus

RETRY_SECONDS = 0.5


@contextmanager
def holding_gpus(count: int, directory: Path, stop: Event) -> Iterator[str]:
    """Yields a value for CUDA_VISIBLE_DEVICES. The locks go with a slot that dies.

    A job is claimed only if enough are free, but one that was given up for lost may still be ending.
    """
    directory.mkdir(parents=True, exist_ok=True)
    while True:
        with ExitStack() as locks:
            held: list[str] = []
            for position, name in enumerate(usable_gpus()):
                if len(held) < count:
                    lock = locks.enter_context((directory / f"gpu{position}").open("w"))
                    with suppress(BlockingIOError):
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        held.append(name)
            if len(held) == count or stop.is_set():
                yield ",".join(held)
                return
        stop.wait(RETRY_SECONDS)
