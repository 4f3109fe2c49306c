"""Ranges: the parts that the core cuts a file into as it feeds it."""

from pydantic import BaseModel

from tsworkers.model import limits
from tsworkers.model.cells import count_in, value_of
from tsworkers.model.identity import Json

# The descriptor key, and the mask, of an input that is a range: `[start, stop)`.
RANGE_KEY = "range"


class Ranges(BaseModel, frozen=True):
    size: int
    total_key: str

    def fault(self, descriptor: Json) -> str | None:
        """Why an input cannot be cut, if it cannot."""
        stated = value_of(descriptor, self.total_key)
        if RANGE_KEY in descriptor:
            return f"its descriptor already has a '{RANGE_KEY}'"
        if stated is None:
            return f"its descriptor lacks '{self.total_key}'"
        if (total := count_in(stated)) is None:
            return f"its '{self.total_key}' is not a count"
        if total > self.size * limits.FILE_RANGES:
            return f"its '{self.total_key}' would make more than {limits.FILE_RANGES:,} ranges"
        return None

    def of(self, descriptor: Json) -> list[tuple[int, int]]:
        """An input's ranges: none if it cannot be cut, and an empty one if its total is 0."""
        if self.fault(descriptor):
            return []
        total = count_in(value_of(descriptor, self.total_key)) or 0
        return [(start, min(start + self.size, total)) for start in range(0, total or 1, self.size)]
