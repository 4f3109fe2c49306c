"""Default places, as `model/places.py` writes them, in SQL."""


def of_number(number: str) -> str:
    return f"lpad(to_hex({number}), 12, '0')"


OF_INPUT = f"coalesce(place, {of_number('id')})"
