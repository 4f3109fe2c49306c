"""Which workers are alive, and what each offers."""

from tsworkers.db.session import NO_FSYNC, Session
from tsworkers.model.resources import ROOM, Figures

ANNOUNCE_SECONDS = 3
# Several missed announcements, so that a busy machine is not taken for a dead one.
ALIVE = f"seen_at > now() - interval '{5 * ANNOUNCE_SECONDS} seconds'"


def announce(db: Session, name: str, queues: list[str], slots: int, room: Figures) -> None:
    columns = ["queues", "slots", *ROOM]
    db.execute(
        f"""{NO_FSYNC}
        DELETE FROM workers WHERE seen_at < now() - interval '7 days' AND name <> %(name)s;
        INSERT INTO workers (name, {", ".join(columns)})
        VALUES (%(name)s, {", ".join(f"%({column})s" for column in columns)})
        ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at,
            {", ".join(f"{column} = excluded.{column}" for column in columns)}
        """,
        name=name,
        queues=queues,
        slots=slots,
        **dict.fromkeys(ROOM, 0) | room,
    )


def rooms(db: Session, queue: str) -> list[Figures]:
    """Each size of live worker that a queue has, largest first."""
    rows = db.rows(
        f"""
        SELECT DISTINCT {", ".join(ROOM)} FROM workers WHERE {ALIVE} AND %(queue)s = ANY(queues)
        ORDER BY memory_mb DESC, cores DESC
        """,
        queue=queue,
    )
    return [dict(zip(ROOM, row, strict=True)) for row in rows]


def slots_by_queue(db: Session) -> dict[str, int]:
    rows = db.rows(
        f"SELECT queue, sum(slots) FROM workers, unnest(queues) queue WHERE {ALIVE} GROUP BY queue"
    )
    return dict(rows)
