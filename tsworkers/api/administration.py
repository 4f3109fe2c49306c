"""Routes about the installation itself."""

from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from tsworkers.api.dependencies import Calling, Page, RowId, Working, open_to
from tsworkers.model.access import Caller, IssuedToken, Rank, Token, TokenRequest
from tsworkers.model.errors import Unavailable
from tsworkers.model.health import Diagnosis
from tsworkers.model.reports import Changed
from tsworkers.operations.doctor import diagnose
from tsworkers.operations.metrics import Metrics
from tsworkers.operations.tokens import Tokens
from tsworkers.tasks.broker import queue_depths

router = APIRouter()


@router.get("/me")
def get_me(caller: Calling) -> Caller:
    return caller


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(work: Working) -> PlainTextResponse:
    depths = None
    with suppress(Unavailable):
        depths = queue_depths(work.settings)
    text = generate_latest(Metrics(work.db, depths))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/doctor")
@open_to(Rank.OPERATOR)
def get_diagnosis(work: Working) -> Diagnosis:
    return diagnose(work.runtime, lambda: queue_depths(work.settings))


@router.post("/tokens")
@open_to(Rank.ADMIN)
def create_token(work: Working, request: TokenRequest) -> IssuedToken:
    return Tokens(work.db, work.author).create_token(request)


@router.get("/tokens")
@open_to(Rank.ADMIN)
def list_tokens(work: Working, page: Page) -> list[Token]:
    return Tokens(work.db, work.author).tokens(page.after, page.limit)


@router.delete("/tokens/{token_id}")
@open_to(Rank.ADMIN)
def revoke_token(work: Working, token_id: RowId) -> Changed:
    return Tokens(work.db, work.author).revoke_token(token_id)
