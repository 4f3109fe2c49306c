"""Wording counts in messages, such as "1 input" and "2 inputs"."""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
