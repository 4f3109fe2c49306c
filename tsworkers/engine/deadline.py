"""A limit on how long a call to a plugin or a backend may take."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tsworkers.model.errors import TsworkersError


class _Overdue(BaseException):
    """Raised at the deadline. Not an Exception, so a plugin's `except Exception` cannot catch it."""


@contextmanager
def deadline(seconds: float, who: object, error: type[TsworkersError]) -> Iterator[None]:
    """Raise `error` if the block takes longer than `seconds`.

    It interrupts sleeps and blocking reads, but only in the main thread, where every task runs. In
    an API request there is no limit, and only its caller waits.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise _Overdue

    previous = signal.signal(signal.SIGALRM, interrupt)
    outer, _ = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _Overdue:
        raise error(f"{who} did not answer within the deadline of {seconds:g} s") from None
    finally:
        signal.signal(signal.SIGALRM, previous)
        signal.setitimer(signal.ITIMER_REAL, outer)
