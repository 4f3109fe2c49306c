"""What the table definitions share."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Column, Integer

metadata = sa.MetaData()
Time = sa.DateTime(timezone=True)
NOW = "clock_timestamp()"

# Vacuumed after a fixed number of dead rows, however large the table.
CHURNING = {"autovacuum_vacuum_scale_factor": 0, "autovacuum_vacuum_threshold": 5000}
LARGE = {"autovacuum_vacuum_scale_factor": 0.05, "autovacuum_analyze_scale_factor": 0.05}


def enum(name: str, values: type[StrEnum]) -> sa.Enum:
    return sa.Enum(*(value.value for value in values), name=name, metadata=metadata)


def required(name: str, type_: Any, default: str | None = None) -> Column[Any]:
    return Column(name, type_, nullable=False, server_default=sa.text(default) if default else None)


def place() -> Column[str]:
    """Where something stands in its feeder's order; see `model/places.py`."""
    return Column("place", sa.Text(collation="C"))


def serial(name: str = "id", type_: Any = BigInteger) -> Column[int]:
    return Column(name, type_, sa.Identity(), primary_key=True)


def reference(name: str, target: str, *, nullable: bool = False, **options: Any) -> Column[int]:
    return Column(name, Integer, sa.ForeignKey(target), nullable=nullable, **options)
