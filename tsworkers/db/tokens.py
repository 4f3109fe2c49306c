"""API tokens, found by the hash of their secret."""

from tsworkers.db.session import Session
from tsworkers.model.access import Token, TokenRequest


def insert(db: Session, digest: str, request: TokenRequest, author: str) -> Token:
    return _tokens(
        db,
        """
        INSERT INTO tokens (hash, name, roles, created_by, expires_at)
        VALUES (%(hash)s, %(name)s, %(roles)s, %(author)s,
                clock_timestamp() + make_interval(secs => %(expires_in)s))
        RETURNING *
        """,
        hash=digest,
        author=author,
        **request.model_dump(),
    )[0]


def valid_with_hash(db: Session, digest: str) -> list[Token]:
    return _tokens(
        db,
        "SELECT * FROM tokens WHERE hash = %(hash)s AND revoked_at IS NULL AND expires_at > now()",
        hash=digest,
    )


def page(db: Session, after: int, limit: int | None) -> list[Token]:
    sql = "SELECT * FROM tokens WHERE id > %(after)s ORDER BY id LIMIT %(limit)s"
    return _tokens(db, sql, after=after, limit=limit)


def revoke(db: Session, token_id: int) -> list[Token]:
    sql = "UPDATE tokens SET revoked_at = coalesce(revoked_at, now()) WHERE id = %(id)s RETURNING *"
    return _tokens(db, sql, id=token_id)


def _tokens(db: Session, sql: str, **parameters: object) -> list[Token]:
    return list(map(Token.model_validate, db.mappings(sql, **parameters)))
