"""Which workers are alive, and what each offers."""

from tsworkers.db.session import NO_FSYNC, Session

ANNOUNCE_SECONDS = 3
# Several missed announcements, so that a busy machine is not taken for a dead one.
ALIVE = f"seen_at > now() - interval '{5 * ANNOUNCE_SECONDS} seconds'"


def announce(
    db: Session, name: str, queues: list[str], slots: int, cores: int, memory_mb: int
) -> None:
    db.execute(
        f"""{NO_FSYNC}
        DELETE FROM workers WHERE seen_at < now() - interval '7 days' AND name <> %(name)s;
        INSERT INTO workers (name, queues, slots, cores, memory_mb)
        VALUES (%(name)s, %(queues)s, %(slots)s, %(cores)s, %(memory_mb)s)
        ON CONFLICT (name) DO UPDATE SET (queues, slots, cores, memory_mb, seen_at) =
            (excluded.queues, excluded.slots, excluded.cores, excluded.memory_mb, excluded.seen_at)
        """,
        name=name,
        queues=queues,
        slots=slots,
        cores=cores,
        memory_mb=memory_mb,
    )


def slots_by_queue(db: Session) -> dict[str, int]:
    rows = db.rows(
        f"SELECT queue, sum(slots) FROM workers, unnest(queues) queue WHERE {ALIVE} GROUP BY queue"
    )
    return dict(rows)
