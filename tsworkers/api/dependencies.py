"""What routes are given."""

import getpass
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from tsworkers.engine.work import Runtime, Work
from tsworkers.model import limits


def _work(request: Request) -> Iterator[Work]:
    runtime: Runtime = request.app.state.runtime
    with runtime.database.session() as db:
        # Only its owner can reach the socket.
        yield Work(runtime, db, author=getpass.getuser())


@dataclass
class _Page:
    after: Annotated[int, Query(ge=0, lt=2**63, description="The last id of the page before.")] = 0
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_ROWS)] = 1000


Working = Annotated[Work, Depends(_work, scope="function")]
Page = Annotated[_Page, Depends()]
RowId = Annotated[int, Path(ge=0, lt=2**63)]
