"""Issuing, checking and revoking API tokens."""

import hashlib
import secrets

from tsworkers.db import tokens
from tsworkers.db.session import Session
from tsworkers.engine.work import CORE
from tsworkers.model.access import Caller, IssuedToken, Token, TokenRequest, Unauthenticated
from tsworkers.model.errors import BadRequest, NotFound
from tsworkers.model.reports import Changed

# The author of what is asked through the broker, which knows no identities.
CELERY = "celery"
# Lets a secret scanner recognise a token that was committed by mistake.
_PREFIX = "tsw_"


class Tokens:
    """Token administration, with the same method names as the client."""

    def __init__(self, db: Session, author: str) -> None:
        self._db = db
        self._author = author

    def create_token(self, request: TokenRequest) -> IssuedToken:
        if request.name in (CORE, CELERY):
            raise BadRequest(
                f"In the log, '{request.name}' is the system itself. Choose another name."
            )
        secret = _PREFIX + secrets.token_urlsafe(32)
        token = tokens.insert(self._db, _digest(secret), request, self._author)
        return IssuedToken(**token.model_dump(), secret=secret)

    def tokens(self, after: int = 0, limit: int | None = None) -> list[Token]:
        return tokens.page(self._db, after, limit)

    def revoke_token(self, token_id: int) -> Changed:
        for token in tokens.revoke(self._db, token_id):
            return Changed(message=f"Token {token.id} of {token.name} is revoked.")
        raise NotFound(f"There is no token {token_id}. `tsworkers token list` lists them.")


def authenticate(db: Session, secret: str) -> Caller:
    for token in tokens.valid_with_hash(db, _digest(secret)):
        return Caller(name=token.name, roles=token.roles)
    raise Unauthenticated(
        "The token is unknown, expired or revoked. An admin makes one with `tsworkers token create`."
    )


def _digest(secret: str) -> str:
    """Hash a token's secret. It has 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
