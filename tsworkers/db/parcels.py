"""Reading parcels, and changing what is not their status."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, NotRequired, TypedDict

from tsworkers.db import counters
from tsworkers.db.planner import (
    IN_ORDER,
    IN_STATUS,
    IN_TRANSFORMATION,
    PER_ROW,
    status_as_range,
    unindexed,
)
from tsworkers.db.session import Session, id_array
from tsworkers.model.identity import Json
from tsworkers.model.statuses import ParcelStatus
from tsworkers.ports import Consumption


class Partner(TypedDict):
    lfn: str | None
    lfn_size: int
    descriptor: Json


class Plan(TypedDict):
    """What its packer chose, besides its inputs."""

    # By parameter: one for each input, in the same order.
    partners: dict[str, list[Partner]]
    destination: str | None
    partial: NotRequired[bool]


class ParcelRow(NamedTuple):
    id: int
    transformation_id: int
    status: ParcelStatus
    status_since: datetime
    created_at: datetime
    input_ids: list[int]
    # Of a recovery parcel: the PartiallyDone one whose work it claims.
    recovers_id: int | None
    plan: Plan | None
    # These three are empty until it is reserved.
    backend: str
    token: str
    storage: str
    # Whether the backend is known to have its job.
    accepted: bool
    cancelling: bool
    reason: str | None
    usage: Json | None
    kept: list[str] | None
    kept_outputs: list[Json] | None
    # Of one that was taken over: the parcel whose job did the work.
    reuses_id: int | None

    @property
    def partners(self) -> dict[str, list[Partner]]:
        return self.plan["partners"] if self.plan else {}

    @property
    def destination(self) -> str | None:
        return self.plan["destination"] if self.plan else None

    @property
    def partial(self) -> bool:
        """Whether its output goes back into its own transformation's pool."""
        return bool(self.plan and self.plan.get("partial"))


_COLUMNS = ", ".join(
    f"coalesce({name}, '')" if name in ("backend", "token", "storage") else name
    for name in ParcelRow._fields
)


def new_ids(db: Session, count: int) -> list[int]:
    return db.column("SELECT nextval('parcels_id_seq') FROM generate_series(1, %(n)s)", n=count)


def in_status(
    db: Session, transformation_id: int, status: ParcelStatus, limit: int | None, after: int = 0
) -> list[ParcelRow]:
    return db.rows_as(
        ParcelRow,
        f"SELECT {_COLUMNS} FROM parcels WHERE {IN_STATUS} {IN_ORDER}",
        transformation=transformation_id,
        status=status,
        after=after,
        limit=limit,
    )


def by_id(db: Session, ids: Iterable[int]) -> dict[int, ParcelRow]:
    rows = db.rows_as(
        ParcelRow, f"SELECT {_COLUMNS} FROM parcels WHERE id = ANY(%(ids)s)", ids=id_array(ids)
    )
    return {row.id: row for row in rows}


def next_to_dispatch(
    db: Session, transformation_id: int, limit: int, input_limit: int
) -> list[ParcelRow]:
    """The oldest Unassigned parcels: at least one, and about `input_limit` inputs at most."""
    return db.rows_as(
        ParcelRow,
        f"""
        SELECT {_COLUMNS} FROM (
            SELECT *, sum(cardinality(input_ids)) OVER (ORDER BY id) AS total
            FROM (SELECT * FROM parcels WHERE {IN_STATUS} {IN_ORDER}) page
        ) sized WHERE total - cardinality(input_ids) < %(input_limit)s ORDER BY id
        """,
        transformation=transformation_id,
        status=ParcelStatus.UNASSIGNED,
        after=0,
        limit=limit,
        input_limit=input_limit,
    )


def unconfirmed(db: Session, transformation_id: int, limit: int) -> list[ParcelRow]:
    """Parcels that were tagged for submission, and that the backend may or may not have."""
    return db.rows_as(
        ParcelRow,
        f"""
        SELECT {_COLUMNS} FROM parcels
        WHERE transformation_id = %(transformation)s AND status IN ('Reserved', 'Completing')
          AND NOT accepted
        LIMIT %(limit)s
        """,
        transformation=transformation_id,
        limit=limit,
    )


def packed_groups(db: Session, transformation_id: int, keys: Iterable[int]) -> set[int]:
    """Those that have a parcel that is Done, or may yet be."""
    found = db.column(
        f"""
        SELECT group_key FROM parcels
        WHERE group_key = ANY(%(keys)s) AND {IN_TRANSFORMATION}
          AND {unindexed("status NOT IN ('PartiallyDone', 'Failed', 'Cancelled')")}
        """,
        transformation=transformation_id,
        keys=id_array(keys),
    )
    return set(found)


def mark_accepted(db: Session, ids: Iterable[int]) -> None:
    db.execute("UPDATE parcels SET accepted = true WHERE id = ANY(%(ids)s)", ids=id_array(ids))


def recent_wall_seconds(db: Session, transformation_id: int) -> float | None:
    """How long its newest jobs took, on average."""
    seconds: float | None = db.value(
        f"""
        SELECT avg((usage ->> 'wall_seconds')::float) FROM (
            SELECT usage FROM parcels
            WHERE transformation_id = %(transformation)s AND {status_as_range("Done")}
            ORDER BY status DESC, id DESC LIMIT 20
        ) recent
        """,
        transformation=transformation_id,
    )
    return seconds


def consumption(db: Session, transformation_id: int) -> Consumption:
    return db.rows_as(
        Consumption,
        """
        SELECT count(*),
            coalesce(sum((usage ->> 'cpu_seconds')::float), 0),
            coalesce(max((usage ->> 'wall_seconds')::float), 0),
            coalesce(max((usage ->> 'peak_memory_bytes')::bigint), 0)
        FROM parcels
        WHERE transformation_id = %(transformation)s AND status = 'Done' AND reuses_id IS NULL
        """,
        transformation=transformation_id,
    )[0]


def transformations_with_stranded(db: Session) -> list[int]:
    """Transformations with a parcel in one of the two states that a crash can strand."""
    return db.column(
        f"""
        SELECT t.id FROM transformations t
        WHERE t.status IN ('Active', 'Paused', 'Cancelling', 'CancellingBlocked') AND EXISTS (
            SELECT FROM parcels
            WHERE transformation_id = t.id AND status IN ('Reserved', 'Completing') {PER_ROW})
        """
    )


def load_on(db: Session, backend: str) -> tuple[int, int]:
    """A backend's parcels in flight, and how many transformations are using or awaiting it."""
    in_flight, users = db.rows(
        f"""
        SELECT coalesce(sum(count) FILTER (WHERE c.status <> 'Unassigned'), 0)::bigint, count(DISTINCT t.id)
        FROM transformations t, LATERAL ({counters.current("t.id")}) c
        WHERE t.backends[1] = %(backend)s AND t.status IN ('Active', 'Paused', 'Cancelling')
          AND entity = 'parcels' AND (c.status IN ('Reserved', 'Assigned', 'Completing')
                                      OR c.status = 'Unassigned' AND t.status = 'Active')
        """,
        backend=backend,
    )[0]
    return in_flight, users
