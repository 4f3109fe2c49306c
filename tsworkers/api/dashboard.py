"""Routes for the dashboard."""

from typing import Annotated

from fastapi import APIRouter, Query

from tsworkers.api.dependencies import Working
from tsworkers.model import limits
from tsworkers.model.dashboard import Board, MachineReport, Picture
from tsworkers.model.reports import Cause, LogEntry
from tsworkers.operations import dashboard

router = APIRouter()
Limit = Annotated[int, Query(ge=1, le=limits.PAGE_ROWS)]
Search = Annotated[str, Query(description="Part of an id, name, label, owner or status.")]


@router.get("/board")
def get_board(work: Working, search: Search = "", limit: Limit = 50) -> Board:
    return dashboard.board(work.db, search, limit)


@router.get("/machines")
def list_state_machines() -> dict[str, MachineReport]:
    return dashboard.state_machines()


@router.get("/workgraphs/{workgraph}/picture")
def get_picture(work: Working, workgraph: str) -> Picture:
    return dashboard.picture(work.db, workgraph)


@router.get("/workgraphs/{workgraph}/events")
def list_events(
    work: Working,
    workgraph: str,
    before: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    limit: Limit = 50,
) -> list[LogEntry]:
    """The log, newest first."""
    return dashboard.events(work.db, workgraph, before, limit)


@router.get("/workgraphs/{workgraph}/steps/{step}/failures")
def list_failures(work: Working, workgraph: str, step: str) -> list[Cause]:
    """The newest thousand Failed parcels, grouped by cause."""
    return dashboard.failures(work.db, workgraph, step)
