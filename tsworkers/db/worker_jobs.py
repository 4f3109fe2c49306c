"""The `workers` backend's own table, from which job slots claim under a lease."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tsworkers.db.job_tables import AMONG_TOKENS, ended_job
from tsworkers.db.locks import CLAIM
from tsworkers.db.planner import NO_TABLE_SCANS, PLAN_ONCE, unindexed
from tsworkers.db.session import NO_FSYNC, Session, as_json, columns_of
from tsworkers.db.workers import ALIVE
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Outcome
from tsworkers.model.resources import ROOM
from tsworkers.ports import Ended

_LEASE = "lease_until = now() + make_interval(secs => %(lease)s), suspected_at = NULL"
_ENDED = "state = 'ended', job = NULL"
_END = f"{_ENDED}, outcome = %(outcome)s"
# Taken by whatever moves several jobs at once, so that no two can deadlock.
_ALONE = f"SELECT pg_advisory_xact_lock({CLAIM}, 0);"
_QUEUED = "state = 'queued' AND queue = %(queue)s"
_IN_TURN = "ORDER BY priority DESC, turn, parcel_id"
# Claiming more at once would save nothing that can be measured.
_MOST_CLAIMED = 50


def enqueue(db: Session, rows: Sequence[Json]) -> None:
    columns = ", ".join(rows[0])
    db.execute(
        f"""
        INSERT INTO worker_jobs ({columns})
        SELECT {columns} FROM json_populate_recordset(NULL::worker_jobs, %(rows)s)
        ON CONFLICT DO NOTHING
        """,
        rows=as_json(rows),
    )


def cancel(db: Session, tokens: Collection[str], outcome: Outcome) -> None:
    """End the jobs that are still queued, and ask the slots of the others to kill them."""
    db.execute(
        f"""{_ALONE}
        UPDATE worker_jobs SET {_END} WHERE token = ANY(%(tokens)s) AND state = 'queued';
        UPDATE worker_jobs SET cancelled = true
        WHERE token = ANY(%(tokens)s) AND state = 'running' AND NOT cancelled
        """,
        tokens=list(tokens),
        outcome=as_json(outcome),
    )


def ended(db: Session, transformation_id: int, after: int, limit: int) -> list[Ended]:
    return db.rows_as(
        ended_job,
        """
        SELECT parcel_id, token, outcome::text FROM worker_jobs
        WHERE state = 'ended' AND transformation_id = %(transformation)s AND parcel_id > %(after)s
        ORDER BY parcel_id LIMIT %(limit)s
        """,
        transformation=transformation_id,
        after=after,
        limit=limit,
    )


def present_turn(db: Session, queue: str, priority: int) -> float:
    """How far one priority's queue has come. Not its head, which may be waiting for its own slots."""
    alike = "FROM worker_jobs WHERE queue = %(queue)s AND priority = %(priority)s"
    turn: float = db.value(
        f"""
        SELECT coalesce((SELECT max(turn) {alike} AND state = 'running'),
                        (SELECT min(turn) {alike} AND state = 'queued'), 0)
        """,
        queue=queue,
        priority=priority,
    )
    return turn


def count_startable(db: Session, queue: str, slots: int) -> int:
    """How many queued jobs there are idle slots for."""
    count: int = db.value(
        f"""
        SELECT count(*) FROM (
            SELECT FROM worker_jobs WHERE {_QUEUED} {_IN_TURN}
            LIMIT greatest(0, %(slots)s - (
                SELECT count(DISTINCT (worker, slot)) FROM worker_jobs
                WHERE state = 'running' AND queue = %(queue)s
                  AND worker IN (SELECT name FROM workers WHERE {ALIVE})))
        ) waiting
        """,
        queue=queue,
        slots=slots,
    )
    return count


class Claimant(NamedTuple):
    """A slot, with the room that its whole worker has."""

    queue: str
    worker: str
    slot: str
    cores: int
    memory_mb: int
    disk_mb: int = 0
    gpus: int = 0


def _of_room(term: str, between: str = " AND ") -> str:
    return between.join(term.format(name) for name in ROOM)


_ROOM = ", ".join(ROOM)
_CLAIM = f"""
    WITH running AS MATERIALIZED (
        SELECT worker, workgraph_key, min(slots) AS slots, {_ROOM}
        FROM worker_jobs WHERE state = 'running' AND queue = %(queue)s
        GROUP BY worker, slot, workgraph_key, {_ROOM}
    ), first AS (
        SELECT token, workgraph_key, priority, {_ROOM}, seconds FROM worker_jobs j
        WHERE {_QUEUED}
          AND workgraph_key <> ALL(ARRAY(
              SELECT workgraph_key FROM running GROUP BY 1 HAVING count(*) >= min(slots)))
          AND ({_of_room("{0} <= %({0})s")} OR NOT EXISTS (
              SELECT FROM workers w WHERE {ALIVE} AND %(queue)s = ANY(queues)
                  AND {_of_room("w.{0} >= j.{0}")}))
        {_IN_TURN} LIMIT 1
    ), fitting AS MATERIALIZED (
        SELECT first.* FROM first, (
            SELECT count(*), {_of_room("sum({0}) AS {0}", ", ")}
            FROM running WHERE worker = %(worker)s) used
        WHERE count = 0 OR {_of_room("used.{0} + first.{0} <= %({0})s")}
    ), alike AS (
        SELECT next.token, sum(next.seconds) OVER (ORDER BY turn, parcel_id) AS total
        FROM fitting f, LATERAL (
            SELECT * FROM worker_jobs
            WHERE {_QUEUED} AND priority = f.priority AND f.seconds < %(seconds)s
            ORDER BY turn, parcel_id LIMIT {_MOST_CLAIMED}) next
        WHERE next.workgraph_key = f.workgraph_key AND {_of_room("next.{0} = f.{0}")}
          AND next.seconds IS NOT NULL
    ), claimed AS (
        UPDATE worker_jobs SET state = 'running', worker = %(worker)s, slot = %(slot)s, {_LEASE}
        WHERE token = ANY(ARRAY(
            SELECT token FROM fitting UNION SELECT token FROM alike WHERE total <= %(seconds)s))
        RETURNING job::text, priority, turn, parcel_id
    )
    SELECT job FROM claimed {_IN_TURN}"""


def claim(db: Session, claimant: Claimant, lease: float, seconds: float = 0) -> list[str]:
    """Take the first job that its workgraph has a slot for, if this worker has room for it now.

    With it come the next ones that need the same room, as far as all should end within `seconds`.
    A job that does not fit yet is waited for, so small ones cannot starve it. One too large for
    every worker goes alone to any, to be refused or run. The lock makes the two counts exact.
    """
    # The table is tiny one minute and large the next, so the plan must not depend on its size.
    return db.column(
        f"""{_ALONE}
        {NO_TABLE_SCANS} {PLAN_ONCE}
        {db.prepared(_CLAIM)}
        """,
        lease=lease,
        seconds=seconds,
        **claimant._asdict(),
    )


def give_back(db: Session, claimant: Claimant, tokens: Collection[str]) -> None:
    """Queue again, in their old places, jobs that a slot claimed and has not started."""
    db.execute(
        f"""{_ALONE}
        UPDATE worker_jobs SET state = 'queued', worker = NULL, slot = NULL
        WHERE {AMONG_TOKENS} AND (state, worker, slot) = ('running', %(worker)s, %(slot)s)
        """,
        tokens=as_json(list(tokens)),
        worker=claimant.worker,
        slot=claimant.slot,
    )


def renew_if_running(db: Session, token: str, lease: float) -> bool:
    """Whether the job should go on: it was neither reaped nor cancelled."""
    return bool(
        db.value(
            f"""{NO_FSYNC}
            UPDATE worker_jobs SET {_LEASE}
            WHERE token = %(token)s AND state = 'running' RETURNING NOT cancelled
            """,
            token=token,
            lease=lease,
        )
    )


def end_if_running(db: Session, outcomes: Mapping[str, Outcome]) -> list[str]:
    """Record outcomes, by token. One lost in a database crash leaves a job that is run again."""
    return db.column(
        f"""{NO_FSYNC} {_ALONE}
        UPDATE worker_jobs SET {_ENDED}, outcome = given.outcome::json
        FROM unnest(%(tokens)s, %(outcomes)s) given (tag, outcome)
        WHERE token = tag AND {unindexed("state = 'running'")} RETURNING token
        """,
        tokens=list(outcomes),
        outcomes=list(map(as_json, outcomes.values())),
    )


class RunningJob(NamedTuple):
    token: str
    slot: str
    transformation_id: int


def running_on(db: Session, worker: str) -> list[RunningJob]:
    return db.rows_as(
        RunningJob,
        f"SELECT {columns_of(RunningJob)} FROM worker_jobs WHERE state = 'running' AND worker = %(worker)s",
        worker=worker,
    )


def reap(db: Session, lease: float, outcome: Outcome) -> list[int]:
    """End jobs whose lease stayed expired for a further period; return their transformations.

    That period passes with the database up, so an outage alone never loses a job.
    """
    return db.column(
        f"""
        UPDATE worker_jobs SET suspected_at = now() WHERE token = ANY(ARRAY(
            SELECT token FROM worker_jobs WHERE state = 'running' AND lease_until < now()
              AND (suspected_at > pg_postmaster_start_time()) IS NOT TRUE FOR UPDATE SKIP LOCKED));
        UPDATE worker_jobs SET {_END} WHERE token = ANY(ARRAY(
            SELECT token FROM worker_jobs WHERE state = 'running'
              AND suspected_at < now() - make_interval(secs => %(lease)s) FOR UPDATE SKIP LOCKED))
        RETURNING transformation_id
        """,
        lease=lease,
        outcome=as_json(outcome),
    )
