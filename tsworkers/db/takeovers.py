"""A revision's saved plan: the jobs that it is to take over as their inputs are fed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsworkers.db import places
from tsworkers.db.parcels import Plan
from tsworkers.db.planner import IN_ORDER, IN_STATUS, PER_ROW
from tsworkers.db.session import Session, id_array
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Input
from tsworkers.model.statuses import InputStatus

_PLANNED = (
    "SELECT * FROM planned_inputs WHERE (transformation_id, hash) = (%(transformation)s, i.hash)"
)
# The ids of a planned parcel's inputs, with a null for each that is not in the pool.
_POOLED = """(
    SELECT array_agg((SELECT id FROM inputs
                      WHERE -transformation_id = -%(transformation)s AND hash = asked
                        AND (status = 'Unassigned') IS TRUE) ORDER BY position)
    FROM unnest(p.hashes) WITH ORDINALITY wanted (asked, position))"""
_TAKEOVERS = f"""
    SELECT *, (SELECT min({places.OF_INPUT}) FROM inputs WHERE id = ANY(input_ids)) FROM (
        SELECT p.id, {_POOLED} AS input_ids, reuses_id, plan, group_key, packed_last, outputs
        FROM unnest(%(ids)s::bigint[]) asked_id,
            LATERAL (SELECT * FROM planned_parcels WHERE id = asked_id {PER_ROW}) p {PER_ROW}
    ) found WHERE array_position(input_ids, NULL) IS NULL ORDER BY id"""


class Takeover(NamedTuple):
    """A planned parcel whose inputs are all in the pool."""

    id: int
    input_ids: list[int]
    reuses_id: int
    plan: Plan | None
    group_key: int | None
    packed_last: bool | None
    # For each file: its `output`, `file_id`, earlier `number`, `delivered_before` and `kept`.
    outputs: list[Json]
    # That of its first input.
    place: str


class Arrival(NamedTuple):
    """An input in the pool, with what is planned for it."""

    id: int
    # Set if it is the first input of a parcel that is to be taken over.
    leads: int | None
    # Set if it is to be split: a parcel of one of its portions, and the rows of them all.
    parcel_id: int | None
    portions: list[Json] | None
    events: int
    place: str


def arrivals(db: Session, transformation_id: int, after: int, limit: int) -> list[Arrival]:
    """The next page of the pool."""
    return db.rows_as(
        Arrival,
        f"""
        SELECT i.id, CASE WHEN leads AND withheld THEN p.parcel_id END, p.parcel_id, portions, events, place
        FROM (SELECT id, hash, events, {places.OF_INPUT} AS place FROM inputs WHERE {IN_STATUS} {IN_ORDER}) i
        LEFT JOIN LATERAL ({_PLANNED} {PER_ROW}) p ON true ORDER BY i.id
        """,
        transformation=transformation_id,
        status=InputStatus.UNASSIGNED,
        after=after,
        limit=limit,
    )


def ready(db: Session, transformation_id: int, parcel_ids: Iterable[int]) -> list[Takeover]:
    return db.rows_as(
        Takeover, _TAKEOVERS, transformation=transformation_id, ids=id_array(parcel_ids)
    )


def planned_for(db: Session, transformation_id: int, input_ids: Iterable[int]) -> set[int]:
    """The ids of the planned parcels that have these inputs."""
    found = db.column(
        f"""
        SELECT p.parcel_id FROM inputs i, LATERAL ({_PLANNED} {PER_ROW}) p WHERE i.id = ANY(%(ids)s)
        """,
        transformation=transformation_id,
        ids=id_array(input_ids),
    )
    return set(found)


def strike_off(
    db: Session, transformation_id: int, parcel_ids: Sequence[int], input_ids: Iterable[int]
) -> None:
    """These parcels have been taken over, and these inputs settled."""
    db.execute(
        f"""
        DELETE FROM planned_parcels WHERE id = ANY(%(parcels)s);
        DELETE FROM planned_inputs WHERE ctid = ANY(ARRAY(
            SELECT p.ctid FROM inputs i, LATERAL (
                SELECT ctid FROM planned_inputs
                WHERE (transformation_id, hash) = (%(transformation)s, i.hash) {PER_ROW}) p
            WHERE i.id = ANY(%(inputs)s)));
        UPDATE transformations SET reused = reused + %(count)s WHERE id = %(transformation)s
        """,
        transformation=transformation_id,
        parcels=id_array(parcel_ids),
        inputs=id_array(input_ids),
        count=len(parcel_ids),
    )


def withholds(db: Session, transformation_id: int) -> bool:
    sql = "SELECT true FROM planned_inputs WHERE transformation_id = %(id)s AND withheld LIMIT 1"
    return bool(db.value(sql, id=transformation_id))


def stop_withholding(db: Session, transformation_id: int) -> None:
    """The inputs that still wait for the rest of their job's go to the packer."""
    sql = "UPDATE planned_inputs SET withheld = false WHERE transformation_id = %(id)s AND withheld"
    db.execute(sql, id=transformation_id)


def drop(db: Session, transformation_id: int) -> None:
    """Give up whatever is still planned."""
    db.execute(
        """
        WITH dropped AS (DELETE FROM planned_inputs WHERE transformation_id = %(id)s RETURNING parcel_id)
        DELETE FROM planned_parcels WHERE id = ANY(ARRAY(TABLE dropped));
        UPDATE transformations SET taking_over = false WHERE id = %(id)s AND taking_over
        """,
        id=transformation_id,
    )


def under_way(db: Session, workgraph_key: int) -> bool:
    """Whether a workgraph has jobs to take over that wait for nothing but their inputs' feeding."""
    return bool(
        db.value(
            """
            SELECT true FROM transformations t, LATERAL (
                SELECT FROM planned_inputs WHERE transformation_id = t.id AND withheld LIMIT 1) planned
            WHERE workgraph_key = %(key)s AND taking_over AND definition ->> 'transfer' IS NULL LIMIT 1
            """,
            key=workgraph_key,
        )
    )


def carried(db: Session, transformation_id: int, limit: int) -> dict[int, Input]:
    """The next inputs that count as fed although the line has removed their files, by number."""
    rows = db.rows(
        """
        SELECT number, lfn, descriptor, lfn_size, NULL, place FROM carried_inputs
        WHERE transformation_id = %(id)s ORDER BY number LIMIT %(limit)s
        """,
        id=transformation_id,
        limit=limit,
    )
    return {number: Input(*rest) for number, *rest in rows}


def forget_carried(db: Session, transformation_id: int, up_to: int) -> None:
    db.execute(
        "DELETE FROM carried_inputs WHERE transformation_id = %(id)s AND number <= %(last)s",
        id=transformation_id,
        last=up_to,
    )
