"""Conditions on catalogue metadata, and the files that a plugin finds there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json

Bound = int | float | str | None


class Conditions(Strict):
    """All must hold. Both ends of a range are included, and either may be open."""

    any_of: dict[str, list[Any]] = {}
    ranges: dict[str, tuple[Bound, Bound]] = {}

    @classmethod
    def equal_to(
        cls, values: Json, ranges: dict[str, tuple[Bound, Bound]] | None = None
    ) -> "Conditions":
        """A list means any of its values."""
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
        """Outputs inherit descriptors, so what describes only this very file is left out."""
        own = ("file_type", "workgraph", "step", "output")
        return {key: value for key, value in self.metadata.items() if key not in own}
