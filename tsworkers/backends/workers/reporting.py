"""When a slot tells the complete role that jobs have ended."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

# Completing a few quick jobs costs more than running them. So while a transformation's jobs keep
# ending, its reports come ever further apart, up to this.
LONGEST_GAP_SECONDS = 1
# With no end for this long it may be waiting for the report, and its next streak starts anew.
LULL_SECONDS = 0.25
# A small transformation is over before delaying its reports could save anything.
PROMPT_JOBS = 30


@dataclass
class _Streak:
    began: float
    last_end: float
    due: float
    unreported: bool = True
    jobs: int = 0


class EndReports:
    def __init__(self, report: Callable[[int], None]) -> None:
        self._report = report
        self._streaks: dict[int, _Streak] = {}

    def add(self, transformation_ids: Iterable[int]) -> None:
        now = time.monotonic()
        for id_ in transformation_ids:
            streak = self._streaks.setdefault(id_, _Streak(now, now, now))
            streak.last_end, streak.unreported = now, True
            streak.jobs += 1

    def send(self, *, everything: bool) -> None:
        now = time.monotonic()
        for id_, streak in list(self._streaks.items()):
            if over := everything or now - streak.last_end > LULL_SECONDS:
                del self._streaks[id_]
            if streak.unreported and (over or streak.jobs <= PROMPT_JOBS or streak.due <= now):
                streak.due = now + min(2 * (now - streak.began), LONGEST_GAP_SECONDS)
                streak.unreported = False
                self._report(id_)
