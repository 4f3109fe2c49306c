"""The `workers` backend's own table, from which job slots claim under a lease."""

from collections.abc import Collection, Sequence

from tsworkers.db.locks import CLAIM
from tsworkers.db.session import NO_FSYNC, Record, Session, as_json
from tsworkers.db.workers import ALIVE
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Outcome

_LEASE = "lease_until = now() + make_interval(secs => %(lease)s), suspected_at = NULL"
_END = "state = 'ended', job = NULL, outcome = %(outcome)s"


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
        f"""
        SELECT pg_advisory_xact_lock({CLAIM}, 0);
        UPDATE worker_jobs SET {_END} WHERE token = ANY(%(tokens)s) AND state = 'queued';
        UPDATE worker_jobs SET cancelled = true
        WHERE token = ANY(%(tokens)s) AND state = 'running' AND NOT cancelled
        """,
        tokens=list(tokens),
        outcome=as_json(outcome),
    )


def ended(db: Session, member_id: int, after: int, limit: int) -> Sequence[Record]:
    return db.rows(
        """
        SELECT parcel_id, token, outcome::text FROM worker_jobs
        WHERE state = 'ended' AND transformation_id = %(member)s AND parcel_id > %(after)s
        ORDER BY parcel_id LIMIT %(limit)s
        """,
        member=member_id,
        after=after,
        limit=limit,
    )


def count_queued(db: Session, queue: str, slots: int) -> int:
    """How many queued jobs there are idle slots for."""
    count: int = db.value(
        """
        SELECT count(*) FROM (
            SELECT FROM worker_jobs WHERE state = 'queued' AND queue = %(queue)s
            ORDER BY priority DESC, queued_at
            LIMIT greatest(0, %(slots)s - (
                SELECT count(*) FROM worker_jobs WHERE state = 'running' AND queue = %(queue)s))
        ) waiting
        """,
        queue=queue,
        slots=slots,
    )
    return count


def claim(
    db: Session, queue: str, worker: str, slot: str, cores: int, memory_mb: int, lease: float
) -> str | None:
    """Take the first job that its workgraph has a slot for, if this worker has room for it now.

    A job that does not fit yet is waited for, so small ones cannot starve it. One too large for
    every worker runs alone on any. The lock makes the two counts exact.
    """
    take_one = db.prepared(
        f"""
        WITH running AS MATERIALIZED (
            SELECT worker, workgraph_key, slots, cores, memory_mb
            FROM worker_jobs WHERE state = 'running' AND queue = %(queue)s
        ), first AS (
            SELECT token, cores, memory_mb FROM worker_jobs j
            WHERE state = 'queued' AND queue = %(queue)s
              AND workgraph_key <> ALL(ARRAY(
                  SELECT workgraph_key FROM running GROUP BY 1 HAVING count(*) >= min(slots)))
              AND (cores <= %(cores)s AND memory_mb <= %(memory)s OR NOT EXISTS (
                  SELECT FROM workers w WHERE {ALIVE} AND %(queue)s = ANY(queues)
                      AND w.cores >= j.cores AND w.memory_mb >= j.memory_mb))
            ORDER BY priority DESC, queued_at, parcel_id LIMIT 1 FOR UPDATE SKIP LOCKED
        )
        UPDATE worker_jobs SET state = 'running', worker = %(worker)s, slot = %(slot)s, {_LEASE}
        WHERE token = (
            SELECT token FROM first, (
                SELECT count(*), sum(cores) AS cores, sum(memory_mb) AS memory_mb
                FROM running WHERE worker = %(worker)s) used
            WHERE count = 0 OR used.cores + first.cores <= %(cores)s
                           AND used.memory_mb + first.memory_mb <= %(memory)s)
        RETURNING job::text
        """
    )
    # The table is tiny one minute and large the next, so the plan must not depend on its size.
    job: str | None = db.value(
        f"""
        SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
        SET LOCAL plan_cache_mode = force_generic_plan;
        SELECT pg_advisory_xact_lock({CLAIM}, 0);
        {take_one}
        """,
        queue=queue,
        worker=worker,
        slot=slot,
        cores=cores,
        memory=memory_mb,
        lease=lease,
    )
    return job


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


def end_if_running(db: Session, token: str, outcome: Outcome) -> bool:
    """Record an outcome. One lost in a database crash leaves a job that is reaped and run again."""
    ended = db.execute(
        f"""{NO_FSYNC}
        UPDATE worker_jobs SET {_END} WHERE token = %(token)s AND (state = 'running') IS TRUE
        """,
        token=token,
        outcome=as_json(outcome),
    )
    return ended.rowcount == 1


def running_on(db: Session, worker: str) -> Sequence[Record]:
    return db.rows(
        """
        SELECT token, slot, transformation_id FROM worker_jobs
        WHERE state = 'running' AND worker = %(worker)s
        """,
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
