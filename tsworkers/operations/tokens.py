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


def issue(db: Session, request: TokenRequest, author: str) -> IssuedToken:
    if request.name in (CORE, CELERY):
        raise BadRequest(f"In the log, '{request.name}' is the system itself. Choose another name.")
    secret = _PREFIX + secrets.token_urlsafe(32)
    token = tokens.insert(db, _digest(secret), request, author)
    return IssuedToken(**token.model_dump(), secret=secret)


def authenticate(db: Session, secret: str) -> Caller:
    for token in tokens.valid_with_hash(db, _digest(secret)):
        return Caller(name=token.name, roles=token.roles)
    raise Unauthenticated(
        "The token is unknown, expired or revoked. An admin makes one with `tsworkers token create`."
    )


def listed(db: Session, after: int, limit: int) -> list[Token]:
    return tokens.page(db, after, limit)


def revoke(db: Session, token_id: int) -> Changed:
    for token in tokens.revoke(db, token_id):
        return Changed(message=f"Token {token.id} of {token.name} is revoked.")
    raise NotFound(f"There is no token {token_id}. `tsworkers token list` lists them.")


def _digest(secret: str) -> str:
    """A secret has 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
