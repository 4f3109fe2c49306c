"""Errors that a user is meant to read. Each message names the cause and the remedy."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Literal

from pydantic import BaseModel, ValidationError


class Problem(BaseModel):
    """One fault in a document."""

    rule: str
    severity: Literal["error", "warning"] = "error"
    message: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity}: {self.message} [{self.rule}]"


class TsworkersError(Exception):
    exit_status = 1


class Refused(TsworkersError):
    """The request is well formed, but not possible now."""


class NotFound(TsworkersError):
    """The request names something that does not exist."""


class Unavailable(TsworkersError):
    """A server or a storage element cannot be reached."""


class PluginError(TsworkersError):
    """A plugin raised, hung or proposed nonsense."""


class BadRequest(TsworkersError):
    """The request could never succeed as written."""

    exit_status = 2


class NoInput(BadRequest):
    """A feeder's arguments match nothing."""


class BadDocument(BadRequest):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)


def suggest(word: object, known: Iterable[str]) -> str:
    """Build the hint that follows "unknown X": the closest known word, or else the choices."""
    choices = {name.lower(): name for name in sorted(known)}
    if close := get_close_matches(str(word).lower(), choices, n=1):
        return f"Did you mean '{choices[close[0]]}'?"
    return f"Choose from: {', '.join(choices.values())}." if choices else "There are none."


def explain(error: ValidationError) -> str:
    """Format a validation error on one line, without the values, which may be huge or secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(_key_alone, fault["loc"])), fault["msg"]]))
        for fault in error.errors()[:5]
    )


def _key_alone(key: object) -> str:
    """Cut off a value that became part of its key, because a colon or its space was missing."""
    return re.sub(r"(?s)([:= ]).+", r"\1…", str(key))
