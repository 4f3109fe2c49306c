"""The dependencies that routes are given, and the checks on who may call them.

Unless it is marked with `open_to`, a route needs a viewer for GET, and for anything else an
operator or the submitter who owns the `{workgraph}` in its path.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Path, Query, Request

from tsworkers.engine.work import Runtime, Work
from tsworkers.model import limits
from tsworkers.model.access import Caller, Rank
from tsworkers.operations.access import require_control
from tsworkers.operations.references import find_workgraph

Endpoint = TypeVar("Endpoint", bound=Callable[..., object])
_RANKS: dict[object, Rank] = {}


def open_to(rank: Rank) -> Callable[[Endpoint], Endpoint]:
    def mark(endpoint: Endpoint) -> Endpoint:
        _RANKS[endpoint] = rank
        return endpoint

    return mark


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Calling = Annotated[Caller, Depends(_caller)]


def _work(request: Request, caller: Calling) -> Iterator[Work]:
    runtime: Runtime = request.app.state.runtime
    with runtime.database.session() as db:
        work = Work(runtime, db, author=caller.name)
        _authorise(request, caller, work)
        yield work


def _authorise(request: Request, caller: Caller, work: Work) -> None:
    if rank := _RANKS.get(request.scope["endpoint"]):
        caller.require(rank)
    elif request.method == "GET":
        caller.require(Rank.VIEWER)
    elif "workgraph" not in request.path_params:
        caller.require(Rank.OPERATOR)
    elif not caller.holds(Rank.OPERATOR):
        caller.require(Rank.SUBMITTER)
        workgraph = find_workgraph(work.db, request.path_params["workgraph"], destructive=True)
        require_control(caller, workgraph)
        # A name could mean someone else's workgraph by the time that the route looks it up.
        request.path_params["workgraph"] = str(workgraph.id)


@dataclass
class _Page:
    after: Annotated[int, Query(ge=0, lt=2**63, description="The last id of the page before.")] = 0
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_ROWS)] = 1000


AUTHORISED = Depends(_work, scope="function")
Working = Annotated[Work, AUTHORISED]
Page = Annotated[_Page, Depends()]
RowId = Annotated[int, Path(ge=0, lt=2**63)]
