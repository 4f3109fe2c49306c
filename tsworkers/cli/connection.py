"""Connecting to the configured server, or to a local one that runs for as long as it is needed."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from tsworkers.cli import terminal

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.local.attachment import Attachment
    from tsworkers.model.reports import Changed

T = TypeVar("T")
STOPPED = "The workers are not running, so nothing moves until `tsworkers up` or `tsworkers run`."


@dataclass
class Connection:
    client: "Client"
    # None with a configured server.
    home: "Attachment | None"

    @property
    def stopped(self) -> bool:
        return self.home is not None and not self.home.working


@contextmanager
def connect(*, work: bool = False, slots: int | None = None) -> Iterator[Connection]:
    from tsworkers.client import Client
    from tsworkers.home import Home
    from tsworkers.local.attachment import Attachment, Need

    home = None
    if not os.environ.get("TSWORKERS_SERVER"):
        home = Attachment(Home.current(), Need.WORK if work else Need.READ, terminal.say, slots)
    try:
        if home:
            home.attach()
        with Client() as client:
            yield Connection(client, home)
    finally:
        if home:
            home.release()


def change(request: Callable[["Client"], "Changed"]) -> None:
    """Make one change, and report it."""
    with connect() as connection:
        changed = request(connection.client)
    terminal.result(changed, changed.message)
    if connection.stopped:
        terminal.say(STOPPED)


def listing(request: Callable[["Client"], Iterator[T]], limit: int) -> list[T]:
    with connect() as connection:
        rows = list(islice(request(connection.client), limit + 1 if limit else None))
    if limit and len(rows) > limit:
        terminal.say(f"These are the first {limit}; --limit 0 lists them all.")
    return rows[: limit or None]
