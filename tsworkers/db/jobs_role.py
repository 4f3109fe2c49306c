"""The database role of job workers, which run submitters' code and so get the least that works."""

from psycopg2.errors import InsufficientPrivilege
from psycopg2.extensions import encrypt_password
from sqlalchemy.exc import ProgrammingError

from tsworkers.db.session import Session, parse_url
from tsworkers.model.errors import Refused
from tsworkers.model.statuses import JOBS_QUEUE

_GRANTS = """
    GRANT SELECT ON alembic_version, processes, worker_jobs TO {role};
    GRANT UPDATE (state, worker, slot, lease_until, suspected_at, job, outcome)
        ON worker_jobs TO {role};
    GRANT SELECT, INSERT, UPDATE, DELETE ON workers TO {role}
"""
# Transfers share the table, and are run by workers that have the full role.
_POLICY = f"""
    ALTER TABLE worker_jobs ENABLE ROW LEVEL SECURITY;
    CREATE POLICY only_jobs ON worker_jobs
    USING (queue = '{JOBS_QUEUE}' OR has_table_privilege('worker_jobs', 'INSERT'))
"""


def provide(db: Session, url: str) -> None:
    """Create the role that a URL names, unless it exists, and grant it what a job worker needs."""
    parsed = parse_url(url, "service.jobs_database_url")
    name = parsed.username or ""
    role = db.connection.dialect.identifier_preparer.quote_identifier(name)
    if not name:
        raise Refused("service.jobs_database_url names no user. Give job workers one of their own.")
    if db.value("SELECT count(*) FROM pg_roles WHERE rolname = %(name)s", name=name) == 0:
        _create(db, role, name, parsed.password)
    if db.value("SELECT has_table_privilege(%(name)s, 'tokens', 'SELECT, INSERT')", name=name):
        raise Refused(
            f"The role '{name}' can reach every table. "
            "Name a user of the job workers' own in service.jobs_database_url."
        )
    db.execute(_GRANTS.format(role=role))
    # Only once, since it locks the table.
    if db.value("SELECT count(*) FROM pg_policy WHERE polrelid = 'worker_jobs'::regclass") == 0:
        db.execute(_POLICY)


def _create(db: Session, role: str, name: str, password: str | None) -> None:
    # Hashed here, so that the server's log cannot hold the password.
    connection = db.connection.connection.dbapi_connection
    verifier = password and encrypt_password(password, name, connection, "scram-sha-256")  # type: ignore[arg-type]
    try:
        db.execute(f"CREATE ROLE {role} LOGIN PASSWORD %(verifier)s", verifier=verifier)
    except ProgrammingError as error:
        if not isinstance(error.orig, InsufficientPrivilege):
            raise
        raise Refused(
            f"The role '{name}' does not exist, and this user may not create it. As the database's "
            f"administrator, run `createuser --pwprompt {name}`."
        ) from None
