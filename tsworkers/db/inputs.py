"""Reading inputs, and changing what is not their status."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from tsworkers.db import places
from tsworkers.db.planner import IN_ORDER, IN_STATUS, PER_ROW, unindexed
from tsworkers.db.session import Session, as_json, columns_of, id_array
from tsworkers.model.cells import column_name
from tsworkers.model.entities import Delays
from tsworkers.model.identity import Json
from tsworkers.model.proposals import PooledInput
from tsworkers.model.ranges import RANGE_KEY
from tsworkers.model.reports import Cause
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import Failure, InputStatus

_NOT_DELAYED = "(delayed_until > now()) IS NOT TRUE"
_ASKED = "-transformation_id = -%(transformation)s AND hash = asked::uuid"


class InputRow(NamedTuple):
    id: int
    status: InputStatus
    lfn: str | None
    lfn_size: int
    events: int
    descriptor: Json
    # The descriptor keys that make it a portion. Empty if an operator added it; None if it was fed.
    mask: list[str] | None
    parent_id: int | None
    # Its latest parcel.
    parcel_id: int | None
    error_count: int
    lost_count: int
    memory_doublings: int
    time_doublings: int
    memory_base_mb: int
    failure: Failure | None
    delayed_until: datetime | None
    reason: str | None
    place: str


_DETAILS = columns_of(InputRow).replace("place", f"{places.OF_INPUT} AS place")
_POOLED = f"id, lfn, lfn_size, descriptor, {places.OF_INPUT}"


def _pooled(id_: int, lfn: str | None, lfn_size: int, descriptor: Json, place: str) -> PooledInput:
    return PooledInput(id_, lfn, lfn_size, descriptor, place=place)


def new_ids(db: Session, count: int) -> list[int]:
    return db.column("SELECT nextval('inputs_id_seq') FROM generate_series(1, %(n)s)", n=count)


def pool(
    db: Session, transformation_id: int, after: int, limit: int, *, taking_over: bool = False
) -> list[PooledInput]:
    """Unassigned inputs that are not delayed, nor kept together for a retry, nor for a takeover."""
    withheld = f"""EXISTS (
        SELECT FROM planned_inputs p
        WHERE (p.transformation_id, p.hash) = (%(transformation)s, inputs.hash) AND withheld {PER_ROW})"""
    rows = db.rows(
        f"""
        SELECT {_POOLED} FROM inputs
        WHERE {IN_STATUS} AND {_NOT_DELAYED} AND retry_group IS NULL
          AND NOT {withheld if taking_over else "false"} {IN_ORDER}
        """,
        transformation=transformation_id,
        status=InputStatus.UNASSIGNED,
        after=after,
        limit=limit,
    )
    return [_pooled(*row) for row in rows]


def first_ids(db: Session, transformation_id: int, status: InputStatus, limit: int) -> list[int]:
    sql = f"SELECT id FROM inputs WHERE {IN_STATUS} {IN_ORDER}"
    return db.column(sql, transformation=transformation_id, status=status, after=0, limit=limit)


def retry_groups(
    db: Session, transformation_id: int, after: int, limit: int
) -> dict[int, list[PooledInput]]:
    """Whole groups that are ready to be retried, of about `limit` inputs in all."""
    ready = f"transformation_id = %(transformation)s AND retry_group > %(after)s AND {_NOT_DELAYED}"
    rows = db.rows(
        f"""
        SELECT retry_group, {_POOLED} FROM inputs
        WHERE {ready} AND retry_group <= (
            SELECT max(retry_group) FROM (
                SELECT retry_group FROM inputs WHERE {ready} ORDER BY retry_group LIMIT %(limit)s
            ) page)
        ORDER BY retry_group, id
        """,
        transformation=transformation_id,
        after=after,
        limit=limit,
    )
    groups: dict[int, list[PooledInput]] = {}
    for group, *pooled in rows:
        groups.setdefault(group, []).append(_pooled(*pooled))
    return groups


def delay_if_unassigned(db: Session, delays: Sequence[Json]) -> None:
    db.execute(
        f"""
        UPDATE inputs i
        SET delayed_until = clock_timestamp() + make_interval(secs => seconds),
            awaits = given.awaits, reason = given.reason
        FROM json_to_recordset(%(rows)s) given (id bigint, seconds float, awaits bigint, reason text)
        WHERE i.id = given.id AND {unindexed("i.status = 'Unassigned'")}
        """,
        rows=as_json(delays),
    )


def resize(db: Session, ids: Iterable[int], sizes: Mapping[str, int]) -> None:
    """Give inputs that are whole files the size that those have now, and journal the difference."""
    if sizes:
        db.execute(
            f"""
            WITH resized AS (
                UPDATE inputs i SET lfn_size = (%(sizes)s::jsonb ->> i.lfn)::bigint FROM inputs old
                WHERE i.id = ANY(%(ids)s) AND old.id = i.id AND i.parent_id IS NULL
                  AND ('{RANGE_KEY}' = ANY(i.mask)) IS NOT TRUE
                  AND i.lfn_size <> (%(sizes)s::jsonb ->> i.lfn)::bigint
                RETURNING i.transformation_id, i.status, i.lfn_size - old.lfn_size AS growth
            )
            INSERT INTO counter_journal (transformation_id, entity, status, count, size, events)
            SELECT transformation_id, 'inputs', status, 0, sum(growth), 0 FROM resized GROUP BY 1, 3
            """,
            ids=id_array(ids),
            sizes=as_json(sizes),
        )


def next_delay_end(db: Session, transformation_id: int, since: object) -> float | None:
    """Seconds until the first delay that had not ended at `since` ends."""
    seconds: float | None = db.value(
        """
        SELECT extract(epoch FROM min(delayed_until) - clock_timestamp())::float FROM inputs
        WHERE transformation_id = %(transformation)s AND delayed_until > %(since)s
        """,
        transformation=transformation_id,
        since=since,
    )
    return seconds


def count_delayed(db: Session, transformation_id: int) -> Delays:
    timed, waiting = db.rows(
        """
        SELECT count(*) - count(awaits), count(awaits) FROM inputs
        WHERE transformation_id = %(transformation)s AND delayed_until > now()
        """,
        transformation=transformation_id,
    )[0]
    return Delays(timed, waiting)


def a_reason_to_wait(db: Session, transformation_id: int) -> str | None:
    reason: str | None = db.value(
        """
        SELECT reason FROM inputs
        WHERE transformation_id = %(transformation)s AND delayed_until > now() AND awaits IS NOT NULL LIMIT 1
        """,
        transformation=transformation_id,
    )
    return reason


def by_id(db: Session, ids: Iterable[int]) -> dict[int, InputRow]:
    rows = db.rows_as(
        InputRow, f"SELECT {_DETAILS} FROM inputs WHERE id = ANY(%(ids)s)", ids=id_array(ids)
    )
    return {row.id: row for row in rows}


def failed(db: Session, transformation_id: int, limit: int) -> list[InputRow]:
    """About `limit` Failed inputs, always with the rest of those that failed in the same parcel."""
    page = db.column(
        f"SELECT parcel_id FROM inputs WHERE {IN_STATUS} {IN_ORDER}",
        transformation=transformation_id,
        status=InputStatus.FAILED,
        after=0,
        limit=limit,
    )
    parcel_ids = set(page)
    ids = db.column(
        "SELECT unnest(input_ids) FROM parcels WHERE id = ANY(%(ids)s)", ids=id_array(parcel_ids)
    )
    rows = by_id(db, ids)
    return [
        row
        for row in map(rows.__getitem__, sorted(rows))
        if row.status == InputStatus.FAILED and row.parcel_id in parcel_ids
    ]


def existing_hashes(db: Session, transformation_id: int, hashes: Iterable[str]) -> set[str]:
    found = db.column(
        f"""
        SELECT asked FROM json_array_elements_text(%(hashes)s) asked,
        LATERAL (SELECT FROM inputs WHERE {_ASKED} LIMIT 1) known
        """,
        transformation=transformation_id,
        hashes=as_json(list(hashes)),
    )
    return set(found)


_SELECTED = """
    (cardinality(%(ids)s::bigint[]) = 0 OR id = ANY(%(ids)s))
    AND (cardinality(%(lfns)s::text[]) = 0 OR lfn = ANY(%(lfns)s))
    AND (%(cause)s::text IS NULL OR strpos(reason, %(cause)s) > 0)
    AND (%(where)s = '{}' OR descriptor::jsonb @> ANY(ARRAY[%(where)s, %(by_column)s]::jsonb[]))"""


def _conditions(selection: Selection) -> dict[str, object]:
    return {
        "ids": id_array(selection.ids),
        "lfns": selection.lfns,
        "cause": selection.cause,
        "where": as_json(selection.where),
        "by_column": as_json({column_name(key): value for key, value in selection.where.items()}),
    }


def select(
    db: Session, transformation_id: int, selection: Selection, after: int, limit: int
) -> list[InputRow]:
    """The next page, by id, of the inputs that a selection means."""
    pages = (
        db.rows_as(
            InputRow,
            f"SELECT {_DETAILS} FROM inputs WHERE {IN_STATUS} AND {_SELECTED} {IN_ORDER}",
            transformation=transformation_id,
            status=status,
            after=after,
            limit=limit,
            **_conditions(selection),
        )
        for status in ([selection.status] if selection.status else InputStatus)
    )
    return sorted((row for page in pages for row in page), key=lambda row: row.id)[:limit]


def selected(
    db: Session, transformation_id: int, selection: Selection, size: int
) -> Iterator[list[InputRow]]:
    """Page after page."""
    after = 0
    while page := select(db, transformation_id, selection, after, size):
        yield page
        after = page[-1].id


def runs_selected(
    db: Session, transformation_id: int, selection: Selection
) -> list[tuple[int, int]]:
    """The first and last id of each unbroken run of the inputs that a selection means."""
    rows = db.rows(
        f"""
        SELECT min(id), max(id) FROM (
            SELECT id, id - row_number() OVER (ORDER BY id) AS run
            FROM inputs WHERE {IN_STATUS} AND {_SELECTED}
        ) numbered GROUP BY run ORDER BY 1
        """,
        transformation=transformation_id,
        status=selection.status,
        after=0,
        **_conditions(selection),
    )
    return [(first, last) for first, last in rows]


def reasons_selected(db: Session, transformation_id: int, selection: Selection) -> dict[str, int]:
    """How many of them have each reason, commonest first."""
    rows = db.rows(
        f"""
        SELECT reason, count(*) FROM inputs WHERE {IN_STATUS} AND {_SELECTED} AND reason IS NOT NULL
        GROUP BY 1 ORDER BY 2 DESC, 1
        """,
        transformation=transformation_id,
        status=selection.status,
        after=0,
        **_conditions(selection),
    )
    return dict(rows)


class OfFile(NamedTuple):
    id: int
    lfn: str
    descriptor: Json


def of_files(
    db: Session, transformation_id: int, lfns: Collection[str], statuses: Iterable[InputStatus]
) -> list[OfFile]:
    """It reads all of a transformation's inputs in those statuses, so it is for rare occasions."""
    return db.rows_as(
        OfFile,
        """
        SELECT id, lfn, descriptor FROM inputs WHERE transformation_id = %(transformation)s
          AND status = ANY(%(statuses)s::input_status[]) AND lfn = ANY(%(lfns)s::text[])
        """,
        transformation=transformation_id,
        statuses=[status.value for status in statuses],
        lfns=list(lfns),
    )


def added_by_hand(db: Session, transformation_id: int) -> list[OfFile]:
    """The files that an operator added, which have an empty mask."""
    return db.rows_as(
        OfFile,
        """
        SELECT id, lfn, descriptor FROM inputs
        WHERE transformation_id = %(transformation)s AND mask = '{}' AND lfn IS NOT NULL
        """,
        transformation=transformation_id,
    )


def count_as_fed(db: Session, input_id: int, fed: Json) -> None:
    """An input that an operator added turns out to be this one of the feeder's."""
    db.execute(
        """
        UPDATE inputs SET hash = %(hash)s, descriptor = %(descriptor)s, mask = %(mask)s::text[],
            place = %(place)s
        WHERE id = %(id)s
        """,
        mask=fed.get("mask"),
        place=fed["place"],
        id=input_id,
        hash=fed["hash"],
        descriptor=as_json(fed["descriptor"]),
    )


def causes(db: Session, transformation_id: int, limit: int) -> list[Cause]:
    """Quarantined inputs grouped by reason, commonest first, each with one example."""
    rows = db.mappings(
        """
        SELECT cause.reason, count, i.lfn, p.id AS parcel_id,
               (p.usage ->> 'exit_code')::int AS exit_code, p.log_tail
        FROM (SELECT coalesce(reason, '') AS reason, count(*), min(id) AS example FROM inputs
              WHERE transformation_id = %(transformation)s AND status = 'Problematic'
              GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT %(limit)s) cause
        JOIN inputs i ON i.id = example LEFT JOIN parcels p ON p.id = i.parcel_id
        ORDER BY count DESC, 1
        """,
        transformation=transformation_id,
        limit=limit,
    )
    return list(map(Cause.model_validate, rows))


def places_by_hash(db: Session, transformation_id: int, hashes: Iterable[str]) -> dict[str, str]:
    rows = db.rows(
        f"""
        SELECT asked, place FROM json_array_elements_text(%(hashes)s) asked,
        LATERAL (SELECT {places.OF_INPUT} AS place FROM inputs WHERE {_ASKED} LIMIT 1) known
        """,
        transformation=transformation_id,
        hashes=as_json(list(hashes)),
    )
    return dict(rows)
