"""Routes about the installation itself."""

from fastapi import APIRouter

from tsworkers.api.dependencies import Calling, Page, RowId, Working, open_to
from tsworkers.model.access import Caller, IssuedToken, Rank, Token, TokenRequest
from tsworkers.model.reports import Changed
from tsworkers.operations import tokens

router = APIRouter()


@router.get("/me")
def get_me(caller: Calling) -> Caller:
    return caller


@router.post("/tokens")
@open_to(Rank.ADMIN)
def create_token(work: Working, request: TokenRequest) -> IssuedToken:
    return tokens.issue(work.db, request, work.author)


@router.get("/tokens")
@open_to(Rank.ADMIN)
def list_tokens(work: Working, page: Page) -> list[Token]:
    return tokens.listed(work.db, page.after, page.limit)


@router.delete("/tokens/{token_id}")
@open_to(Rank.ADMIN)
def revoke_token(work: Working, token_id: RowId) -> Changed:
    return tokens.revoke(work.db, token_id)
