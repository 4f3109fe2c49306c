"""Results go to stdout, as text or as one JSON value; everything else goes to stderr."""

import re
import sys
from collections.abc import Iterable, Sequence

import typer

as_json = False

# Follows a link that was printed where it may be logged.
NO_TOKEN = " (`tsworkers up --show-token` prints a link that signs you in)"

# Names and logs are users' text, and must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def result(value: object, text: str | None) -> None:
    if as_json:
        from pydantic_core import to_json

        print(to_json(value, indent=2, ensure_ascii=True).decode(), flush=True)
    elif text:
        print(printable(text), flush=True)


def failure(message: str, kind: str, status: int, problems: Sequence[object] = ()) -> int:
    say(message)
    result({"error": kind, "message": printable(message), "problems": problems}, None)
    return status


def confirm(what: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        from tsworkers.model.errors import Refused

        raise Refused(f"{what} Nothing was changed; add --yes to go ahead.")
    typer.confirm(f"{printable(what)} Go ahead?", abort=True, err=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [header, *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
