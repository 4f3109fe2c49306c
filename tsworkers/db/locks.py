"""Advisory locks: the mutex of each (role, subject), and each workgraph's gate."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import DBAPIError

from tsworkers.db.session import DatabaseUnavailable, Session
from tsworkers.model.statuses import Role

# The first half of each lock's key. Running workers of two versions must agree on these.
_MUTEX = {
    Role.FEED: 1,
    Role.PACK: 2,
    Role.DISPATCH: 3,
    Role.COMPLETE: 4,
    Role.ACT: 5,
    Role.STEER: 6,
}
_GATE, _SLOTS, _ORIGIN, CLAIM, _FILE, _SHARING = 10, 11, 12, 13, 14, 15


@contextmanager
def mutex(db: Session, role: Role, subject: int, *, wait_seconds: float = 0) -> Iterator[bool]:
    """Hold the mutex, if it can be had, on the very connection that does the role's writes."""
    try:
        yield _acquire(db, _MUTEX[role], subject, wait_seconds)
    finally:
        with suppress(DatabaseUnavailable):
            db.execute("SELECT pg_advisory_unlock_all()")


def _acquire(db: Session, space: int, key: int, wait_seconds: float) -> bool:
    if not wait_seconds:
        return bool(db.value("SELECT pg_try_advisory_lock(%(s)s, %(k)s)", s=space, k=key))
    try:
        db.execute(
            "SET LOCAL lock_timeout = %(ms)s; SELECT pg_advisory_lock(%(s)s, %(k)s)",
            ms=max(1, int(wait_seconds * 1000)),
            s=space,
            k=key,
        )
    except DatabaseUnavailable as error:
        cause = error.__cause__
        if isinstance(cause, DBAPIError) and getattr(cause.orig, "pgcode", None) == "55P03":
            return False
        raise
    return True


def gate(db: Session, workgraph_key: int, *, exclusive: bool) -> None:
    """Take it first in a transaction, and read the workgraph's state only afterwards."""
    function = "pg_advisory_xact_lock" if exclusive else "pg_advisory_xact_lock_shared"
    db.execute(f"SELECT {function}({_GATE}, %(key)s)", key=workgraph_key)


def slots(db: Session, workgraph_key: int) -> None:
    """Makes a workgraph's dispatchers count its free slots one at a time."""
    db.execute(f"SELECT pg_advisory_xact_lock({_SLOTS}, %(key)s)", key=workgraph_key)


def origin(db: Session, document: str) -> None:
    """Makes two `run` commands for one document find the same workgraph."""
    db.execute(f"SELECT pg_advisory_xact_lock({_ORIGIN}, hashtext(%(path)s))", path=document)


def sharing(db: Session, *, exclusive: bool) -> None:
    """Makes a plan that comes to share files (exclusive) and a removal of them (shared) take turns."""
    function = "pg_advisory_xact_lock" if exclusive else "pg_advisory_xact_lock_shared"
    db.execute(f"SELECT {function}({_SHARING}, 0)")


@contextmanager
def file(db: Session, file_id: int) -> Iterator[None]:
    """Makes the copies and removals of one file happen one at a time."""
    db.execute(f"SELECT pg_advisory_lock({_FILE}, %(key)s)", key=file_id % 2**31)
    try:
        yield
    finally:
        with suppress(DatabaseUnavailable):
            db.execute("SELECT pg_advisory_unlock_all()")
