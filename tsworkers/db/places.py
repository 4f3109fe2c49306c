"""The functions of `model/places.py`, in SQL."""


def of_number(number: str) -> str:
    return f"lpad(to_hex({number}), 12, '0')"


def of_part(place: str, position: str, count: str) -> str:
    suffix = f"'/' || lpad(to_hex({position}), 6, '0') || '-' || to_hex({count})"
    return f"{place} || CASE WHEN {count} = 1 THEN '' ELSE {suffix} END"


OF_INPUT = f"coalesce(place, {of_number('id')})"
