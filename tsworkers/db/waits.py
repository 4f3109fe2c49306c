"""Inputs that wait for another transformation or for a partner, and what lets them go on."""

from collections.abc import Iterable, Sequence

from tsworkers.db.planner import IN_TRANSFORMATION, PER_ROW
from tsworkers.db.session import Session, as_json, id_array
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Input

_RELEASE = "UPDATE inputs SET delayed_until = NULL, awaits = NULL, reason = NULL"


def announce(db: Session, waiter_ids: Iterable[int], input_ids: Iterable[int]) -> None:
    """These inputs have ended. Each waiter's own pack reads this, so no release can be missed."""
    db.execute(
        """
        INSERT INTO releases (transformation_id, key)
        SELECT waiter, file_key FROM inputs, unnest(%(waiters)s::int[]) waiter
        WHERE id = ANY(%(ids)s) AND file_key IS NOT NULL
        """,
        waiters=id_array(waiter_ids),
        ids=id_array(input_ids),
    )


def release_announced(db: Session, transformation_id: int) -> None:
    db.execute(
        f"""
        WITH read AS (DELETE FROM releases WHERE transformation_id = %(transformation)s RETURNING key)
        {_RELEASE} WHERE id = ANY(ARRAY(
            SELECT waiting.id FROM (SELECT DISTINCT key FROM read) keys, LATERAL (
                SELECT id FROM inputs
                WHERE awaits = key AND {IN_TRANSFORMATION} {PER_ROW}
            ) waiting))
        """,
        transformation=transformation_id,
    )


def release_all(db: Session, transformation_id: int) -> None:
    db.execute(
        f"""
        {_RELEASE} WHERE transformation_id = %(transformation)s
          AND delayed_until IS NOT NULL AND awaits IS NOT NULL
        """,
        transformation=transformation_id,
    )


def statuses(db: Session, transformation_id: int, keys: Iterable[int]) -> dict[int, set[str]]:
    """The statuses of a transformation's inputs for each file, split children included."""
    rows = db.rows(
        f"""
        SELECT file_key, array_agg(DISTINCT status::text) FROM inputs
        WHERE file_key = ANY(%(keys)s) AND {IN_TRANSFORMATION} GROUP BY file_key
        """,
        transformation=transformation_id,
        keys=id_array(keys),
    )
    return {key: set(found) for key, found in rows}


def index_partners(
    db: Session, transformation_id: int, parameter: str, entries: Sequence[Json]
) -> None:
    """Add partners under their keys, and announce those keys to the transformation itself."""
    db.execute(
        """
        WITH added AS (
            INSERT INTO partners
                (transformation_id, parameter, key, identity, lfn, lfn_size, descriptor, place)
            SELECT %(transformation)s, %(parameter)s, key, identity, lfn, lfn_size, descriptor, place
            FROM json_populate_recordset(NULL::partners, %(entries)s) RETURNING key
        )
        INSERT INTO releases (transformation_id, key) SELECT %(transformation)s, key FROM added
        """,
        transformation=transformation_id,
        parameter=parameter,
        entries=as_json(entries),
    )


def partners(
    db: Session, transformation_id: int, parameter: str, keys: Iterable[int]
) -> list[tuple[str, Input]]:
    """Those under these keys, each with its identity."""
    rows = db.rows(
        f"""
        SELECT identity, lfn, lfn_size, descriptor, place FROM unnest(%(keys)s::bigint[]) asked, LATERAL (
            SELECT * FROM partners
            WHERE transformation_id = %(transformation)s AND key = asked {PER_ROW}) found
        WHERE parameter = %(parameter)s
        """,
        transformation=transformation_id,
        parameter=parameter,
        keys=id_array(set(keys)),
    )
    return [
        (identity, Input(lfn, descriptor, size, place=place))
        for identity, lfn, size, descriptor, place in rows
    ]


def joined(db: Session, transformation_id: int, parameter: str) -> set[str]:
    """The partners that a Done parcel had."""
    found = db.column(
        """
        SELECT DISTINCT partner ->> 'lfn'
        FROM parcels, json_array_elements(plan -> 'partners' -> %(parameter)s::text) partner
        WHERE transformation_id = %(transformation)s AND status = 'Done'
        """,
        transformation=transformation_id,
        parameter=parameter,
    )
    return set(found)
