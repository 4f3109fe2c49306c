"""Alembic migrations, and the check that a database has the schema that this code knows."""

import time
from pathlib import Path

from tsworkers.db import jobs_role
from tsworkers.db.session import Database, DatabaseUnavailable, Session
from tsworkers.model.errors import Refused

# The newest revision, named here so that checking it need not import Alembic.
HEAD = "0004"
PATIENCE_SECONDS = 60
_ONE_AT_A_TIME = "SELECT pg_advisory_xact_lock(hashtextextended('tsworkers migration', 0))"


def current(db: Session) -> str | None:
    if db.value("SELECT to_regclass('alembic_version')") is None:
        return None
    if not db.value("SELECT has_table_privilege('alembic_version', 'SELECT')"):
        raise Refused(
            "This database user may not read the schema. For a job worker's, set "
            "service.jobs_database_url and run `tsworkers db upgrade`."
        )
    revision: str | None = db.value("SELECT version_num FROM alembic_version")
    return revision


def require_head(db: Session) -> None:
    if (revision := current(db)) != HEAD:
        raise _mismatch(revision)


def prepare(database: Database, *, upgrading: bool) -> None:
    """Wait for a database that may be starting too, then upgrade it or refuse a foreign schema."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            with database.session() as db:
                revision = current(db)
            break
        except DatabaseUnavailable:
            if time.monotonic() > give_up:
                raise
            time.sleep(0.05)
    if upgrading:
        upgrade(database)
    elif revision != HEAD:
        raise _mismatch(revision)


def upgrade(database: Database) -> None:
    with database.session() as db:
        if (revision := current(db)) == HEAD:
            return
        if revision is not None and revision > HEAD:
            raise _mismatch(revision)
        from alembic import command, config  # noqa: PLC0415  # a third of a second, rarely needed

        alembic = config.Config(attributes={"connection": db.connection})
        alembic.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        with db.transaction():
            db.execute(_ONE_AT_A_TIME)
            command.upgrade(alembic, "head")


def grant_jobs_role(database: Database, url: str) -> None:
    with database.session() as db, db.transaction():
        db.execute(_ONE_AT_A_TIME)
        jobs_role.provide(db, url)


def _mismatch(revision: str | None) -> Refused:
    newer = revision is not None and revision > HEAD
    remedy = "Install the newer tsworkers that wrote it" if newer else "Run `tsworkers db upgrade`"
    return Refused(f"The database has schema {revision or 'none'}, not {HEAD}. {remedy}.")
