"""The durable record of who has work. A message only hurries along what these rows say."""

from collections.abc import Mapping
from typing import NamedTuple

from tsworkers.db.session import NO_FSYNC, Session
from tsworkers.model.statuses import Role

_OWED = "(wanted > served OR due_at <= clock_timestamp()) IS TRUE"
_ALLOWED = "(not_before > clock_timestamp()) IS NOT TRUE"
_ONE = "role = %(role)s AND subject = %(subject)s"
_WORKGRAPHS_ROWS = """
    SELECT 'steer'::role, %(key)s
    UNION ALL
    SELECT role, id FROM transformations, unnest(enum_range(NULL::role)) role
    WHERE workgraph_key = %(key)s AND role <> 'steer'"""
_OF_WORKGRAPH = f"(role, subject) IN ({_WORKGRAPHS_ROWS})"


def create(db: Session, workgraph_key: int) -> None:
    db.execute(f"INSERT INTO wakeups (role, subject) {_WORKGRAPHS_ROWS}", key=workgraph_key)


def delete(db: Session, workgraph_key: int) -> None:
    db.execute(f"DELETE FROM wakeups WHERE {_OF_WORKGRAPH}", key=workgraph_key)


def want(
    db: Session, wakes: Mapping[tuple[Role, int], bool], *, forgive: bool = False
) -> list[tuple[Role, int]]:
    """Record work, and return the urgent wake-ups that now need a message.

    Call it last in a transaction: with the ordered locking, that rules out deadlock.
    `forgive` ends a back-off.
    """
    rows = db.rows(
        f"""
        WITH locked AS (
            SELECT role, subject, urgent AND sent_at IS NULL AND (%(forgive)s OR {_ALLOWED}) AS send
            FROM wakeups
            JOIN unnest(%(roles)s::role[], %(subjects)s::int[], %(urgent)s::bool[])
                AS asked (role, subject, urgent) USING (role, subject)
            ORDER BY role, subject FOR UPDATE OF wakeups
        )
        UPDATE wakeups w SET
            wanted = wanted + 1,
            sent_at = CASE WHEN send THEN clock_timestamp() ELSE sent_at END,
            not_before = CASE WHEN NOT %(forgive)s THEN not_before END,
            plugin_at_fault = plugin_at_fault AND NOT %(forgive)s
        FROM locked WHERE (w.role, w.subject) = (locked.role, locked.subject)
        RETURNING w.role, w.subject, send
        """,
        roles=[role.value for role, _ in wakes],
        subjects=[subject for _, subject in wakes],
        urgent=list(wakes.values()),
        forgive=forgive,
    )
    return [(Role(role), subject) for role, subject, send in rows if send]


def claim_owed(
    db: Session, role: Role, stale_seconds: float, subject: int | None = None
) -> list[int]:
    """Mark as sent, and return, the subjects with work and no fresh message on its way."""
    return db.column(
        f"""{NO_FSYNC}
        UPDATE wakeups SET sent_at = clock_timestamp()
        WHERE role = %(role)s AND subject = ANY(ARRAY(
            SELECT subject FROM wakeups
            WHERE {"role = %(role)s" if subject is None else _ONE} AND {_OWED} AND {_ALLOWED}
              AND (sent_at > clock_timestamp() - make_interval(secs => %(stale)s)) IS NOT TRUE
            FOR UPDATE {"SKIP LOCKED" if subject is None else ""}))
        RETURNING subject
        """,
        role=role,
        subject=subject,
        stale=stale_seconds,
    )


def begin(db: Session, role: Role, subject: int, *, forced: bool, max_backoff: float) -> int | None:
    """Start serving, and return the `wanted` being served, or None if nothing is to be done now.

    The back-off is written first, so that it also holds for a task that takes its process down.
    """
    wanted: int | None = db.value(
        f"""{NO_FSYNC}
        UPDATE wakeups SET
            sent_at = clock_timestamp(), attempts = attempts + 1,
            not_before = clock_timestamp()
                + make_interval(secs => least(2 ^ least(attempts - 1, 20), %(most)s))
        WHERE {_ONE} AND (%(forced)s OR {_OWED} AND {_ALLOWED}) RETURNING wanted
        """,
        role=role,
        subject=subject,
        forced=forced,
        most=max_backoff,
    )
    if wanted is None:
        db.execute(
            f"{NO_FSYNC} UPDATE wakeups SET sent_at = NULL WHERE {_ONE}", role=role, subject=subject
        )
    return wanted


def finish(db: Session, role: Role, subject: int, wanted: int, again_in: float | None) -> None:
    db.execute(
        f"""{NO_FSYNC}
        UPDATE wakeups SET
            served = %(wanted)s, due_at = clock_timestamp() + make_interval(secs => %(again_in)s),
            sent_at = NULL, not_before = NULL, attempts = 0, error = NULL, plugin_at_fault = false
        WHERE {_ONE}
        """,
        role=role,
        subject=subject,
        wanted=wanted,
        again_in=again_in,
    )


def fail(
    db: Session, role: Role, subject: int, error: str, *, plugin: bool, max_backoff: float
) -> None:
    db.execute(
        f"""
        UPDATE wakeups SET
            wanted = wanted + 1, sent_at = NULL, error = %(error)s, plugin_at_fault = %(plugin)s,
            not_before = clock_timestamp()
                + make_interval(secs => least(2 ^ least(attempts - 2, 20), %(most)s))
        WHERE {_ONE}
        """,
        role=role,
        subject=subject,
        error=error,
        plugin=plugin,
        most=max_backoff,
    )


def forget_messages(db: Session) -> None:
    """Treat every message as lost, every back-off as over and every backend as worth asking."""
    db.execute(
        """
        UPDATE wakeups SET
            sent_at = NULL, not_before = NULL, plugin_at_fault = false,
            due_at = CASE WHEN due_at IS NOT NULL THEN now() END
        WHERE (role, subject) IN (
            SELECT role, subject FROM wakeups
            WHERE coalesce(sent_at, not_before) IS NOT NULL
               OR role IN ('dispatch', 'complete') AND due_at IS NOT NULL
            FOR UPDATE SKIP LOCKED)
        """
    )


class WakeupRow(NamedTuple):
    role: Role
    # A workgraph's key for `steer`, and otherwise a transformation's id.
    subject: int
    attempts: int
    error: str | None
    plugin_at_fault: bool


def of_workgraph(db: Session, workgraph_key: int) -> list[WakeupRow]:
    """Its wake-ups that are owed, or whose task is failing."""
    return db.rows_as(
        WakeupRow,
        f"""
        SELECT role, subject, attempts, error, plugin_at_fault
        FROM wakeups WHERE {_OF_WORKGRAPH} AND ({_OWED} OR attempts > 0) ORDER BY subject, role
        """,
        key=workgraph_key,
    )
