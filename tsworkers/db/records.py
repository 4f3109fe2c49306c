"""Records: what a transformation's Done jobs read.

Until it is archived, its own input and parcel rows are the records. Archiving copies what a revision
needs of them into tables of their own. The SQL here reads from whichever holds, for `%(source)s`.
"""

from collections.abc import Iterable

from tsworkers.db import trees
from tsworkers.db.planner import IN_ORDER, IN_STATUS, PER_ROW
from tsworkers.db.session import Session
from tsworkers.model.statuses import InputStatus, ParcelStatus

# A step that reduces writes its records as it goes, by `save_trees`.
_ARCHIVED = """(SELECT recorded OR (definition ->> 'reduces')::bool IS TRUE
    FROM transformations WHERE id = %(source)s)"""
_OF_SOURCE = "transformation_id = %(source)s"

_INPUT_COLUMNS = "id, root_id, parcel_id, hash, lfn, lfn_size, events, descriptor, mask, place"
_FROM_INPUT = """id, root_id, CASE WHEN status = 'Processed' THEN parcel_id END AS parcel_id,
    hash, lfn, lfn_size, events, descriptor, mask, place"""
_PARCEL_COLUMNS = "id, reuses_id, input_count, plan, group_key, packed_last"
# A recovery parcel is part of a group, however few inputs it has.
_FROM_PARCEL = """id, reuses_id, cardinality(input_ids) AS input_count, plan, group_key,
    CASE WHEN recovers_id IS NULL THEN packed_last ELSE false END AS packed_last"""


def _portions_of(fed: str) -> str:
    """SQL for the leaves of the split trees of some inputs."""
    return f"""(
        WITH RECURSIVE tree AS (
            SELECT id AS root_id, * FROM ({fed}) fed WHERE status = 'Split'
            UNION ALL SELECT root_id, child.* FROM tree,
                LATERAL (SELECT * FROM inputs WHERE parent_id = tree.id {PER_ROW}) child
            WHERE tree.status = 'Split'
        ) SELECT {_FROM_INPUT} FROM tree WHERE status <> 'Split')"""


_FED = f"FROM inputs WHERE {_OF_SOURCE} AND parent_id IS NULL AND NOT {_ARCHIVED}"
_RECORDED = f"SELECT {_INPUT_COLUMNS} FROM recorded_inputs WHERE {_OF_SOURCE} AND {_ARCHIVED}"

# Fed inputs that were Processed, or Split. The latter have no parcel.
INPUTS = f"""(
    SELECT {_FROM_INPUT} FROM (SELECT id AS root_id, * {_FED} AND status IN ('Processed', 'Split')) fed
    UNION ALL {_RECORDED} AND id = root_id)"""
# What the Split ones ended in. Those that were not Processed have no parcel.
PORTIONS = f"""({_portions_of(f"SELECT * {_FED} AND status = 'Split'")}
    UNION ALL {_RECORDED} AND id <> root_id)"""
PARCELS = f"""(
    SELECT {_FROM_PARCEL} FROM parcels WHERE {_OF_SOURCE} AND status = 'Done' AND NOT {_ARCHIVED}
    UNION ALL SELECT {_PARCEL_COLUMNS} FROM recorded_parcels WHERE {_OF_SOURCE} AND {_ARCHIVED})"""

_SAVE_PARCELS = f"""
    WITH page AS (SELECT * FROM parcels WHERE {IN_STATUS} {IN_ORDER}), saved AS (
        INSERT INTO recorded_parcels (transformation_id, {_PARCEL_COLUMNS})
        SELECT %(transformation)s, {_FROM_PARCEL} FROM page ON CONFLICT DO NOTHING
    ) SELECT max(id) FROM page"""
_SAVE_INPUTS = f"""
    WITH page AS (SELECT * FROM inputs WHERE {IN_STATUS} {IN_ORDER}),
    roots AS (SELECT * FROM page WHERE parent_id IS NULL), saved AS (
        INSERT INTO recorded_inputs (transformation_id, {_INPUT_COLUMNS})
        SELECT %(transformation)s, * FROM (
            SELECT {_FROM_INPUT} FROM (SELECT id AS root_id, * FROM roots) fed
            UNION ALL {_portions_of("TABLE roots")}) found
        ON CONFLICT DO NOTHING
    ) SELECT max(id) FROM page"""
SAVED_STATUSES = (ParcelStatus.DONE, InputStatus.PROCESSED, InputStatus.SPLIT)


def save_page(
    db: Session, transformation_id: int, status: ParcelStatus | InputStatus, after: int, limit: int
) -> int | None:
    """Copy the records of the next rows of a status. Return the last id, or None if there were none."""
    last: int | None = db.value(
        _SAVE_PARCELS if isinstance(status, ParcelStatus) else _SAVE_INPUTS,
        transformation=transformation_id,
        status=status,
        after=after,
        limit=limit,
    )
    return last


def count_inputs(db: Session, transformation_id: int) -> int:
    return int(db.value(f"SELECT count(*) FROM {INPUTS} inputs", source=transformation_id))


def save_trees(db: Session, transformation_id: int, last_parcel_ids: Iterable[int]) -> None:
    """Record each finished tree as one job: its last, as if that had read all the tree's fed inputs."""
    of_input = _INPUT_COLUMNS.replace(
        "parcel_id", "CASE WHEN parcel_id IS NOT NULL THEN %(last)s END"
    )
    of_parcel = _PARCEL_COLUMNS.replace("input_count", "read").replace("packed_last", "true")
    for last in last_parcel_ids:
        db.execute(
            f"""
            WITH roots AS MATERIALIZED {trees.FED_INPUTS}, saved AS (
                INSERT INTO recorded_inputs (transformation_id, {_INPUT_COLUMNS})
                SELECT %(transformation)s, {of_input} FROM (
                    SELECT {_FROM_INPUT} FROM (SELECT id AS root_id, * FROM roots) fed
                    UNION ALL {_portions_of("TABLE roots")}) found
                ON CONFLICT DO NOTHING RETURNING parcel_id
            )
            INSERT INTO recorded_parcels (transformation_id, {_PARCEL_COLUMNS})
            SELECT %(transformation)s, {of_parcel}
            FROM (SELECT {_FROM_PARCEL} FROM parcels WHERE id = %(last)s) last,
                (SELECT count(parcel_id) AS read FROM saved) counted
            """,
            transformation=transformation_id,
            last=last,
        )
