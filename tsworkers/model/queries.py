"""Conditions on catalogue metadata, and the files that a plugin finds there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import field_validator

from tsworkers.model.cells import number_in
from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json

Bound = int | float | str | None


class Conditions(Strict):
    """All must hold. Both ends of a range are included, and either may be open."""

    any_of: dict[str, list[Any]] = {}
    ranges: dict[str, tuple[Bound, Bound]] = {}

    @field_validator("ranges")
    @classmethod
    def _numbers_in_bounds(
        cls, ranges: dict[str, tuple[Bound, Bound]]
    ) -> dict[str, tuple[Bound, Bound]]:
        """Parse numeric bounds, so that a range from `"0099"` to `"1000"` compares numbers."""
        return {
            key: (number_in(low), number_in(high))
            if all(bound is None or number_in(bound) is not None for bound in (low, high))
            else (low, high)
            for key, (low, high) in ranges.items()
        }

    @property
    def keys(self) -> list[str]:
        return list(self.any_of | self.ranges)

    def only(self, key: str) -> "Conditions":
        return Conditions(
            any_of={k: v for k, v in self.any_of.items() if k == key},
            ranges={k: v for k, v in self.ranges.items() if k == key},
        )

    @classmethod
    def equal_to(
        cls, values: Json, ranges: dict[str, tuple[Bound, Bound]] | None = None
    ) -> "Conditions":
        """Build conditions from metadata values. A list matches any of its values."""
        any_of = {
            key: value if isinstance(value, list) else [value] for key, value in values.items()
        }
        return cls(any_of=any_of, ranges=ranges or {})


@dataclass(frozen=True, slots=True)
class CatalogueFile:
    lfn: str
    size: int
    metadata: Json
    storages: Sequence[str] = ()

    @property
    def descriptor(self) -> Json:
        """Return the metadata that an input carries, less what its outputs should not inherit."""
        own = ("file_type", "workgraph", "step", "output")
        return {key: value for key, value in self.metadata.items() if key not in own}
