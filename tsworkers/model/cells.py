"""Reading the cells and columns of tables. A cell keeps its text, and is parsed where needed."""

import re
from collections.abc import Mapping
from typing import Any

# Written so that PostgreSQL reads it too.
NUMERAL = r"^[-+]?([0-9]{1,40}[.]?[0-9]{0,40}|[.][0-9]{1,40})([eE][-+]?[0-9]{1,2})?$"
# Longer numbers are not exact in JSON.
_MOST_CHARACTERS = 15


def number_in(value: object) -> int | float | None:
    """Parse a value as a number: 3 for `3`, `3.0` and `003`, and None if it is not one."""
    if isinstance(value, str) and re.fullmatch(NUMERAL, value):
        value = int(value) if value.lstrip("+-").isdigit() else float(value)
    if type(value) is float and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def count_in(value: object) -> int | None:
    number = number_in(value)
    return number if isinstance(number, int) and 0 <= number < 2**63 else None


def cell_value(cell: str) -> str | int | float:
    """Convert a cell to a number only if it prints back the same, so `3`, `3.0` and `03` differ."""
    number = number_in(cell) if len(cell.lstrip("-")) <= _MOST_CHARACTERS else None
    return number if number is not None and str(number) == cell else cell


def column_name(header: str) -> str:
    return "_".join(header.lower().split())


def value_of(values: Mapping[str, Any], key: str) -> Any:
    """Look up a column's value, or None if it is absent. `Sample ID` finds the column `sample_id`."""
    return values[key] if key in values else values.get(column_name(key))
