"""The exactly-once invariants, as queries over the rows that list what breaks each one."""

from dataclasses import dataclass

from tsworkers.db import counters, streams
from tsworkers.db.planner import NO_NESTED_LOOPS
from tsworkers.db.session import Session
from tsworkers.model.definition import LEVEL_KEY, PARTIALS
from tsworkers.model.ranges import RANGE_KEY

_INPUTS = "(SELECT * FROM inputs WHERE transformation_id = %(transformation)s)"
_PARCELS = "(SELECT * FROM parcels WHERE transformation_id = %(transformation)s)"
_STREAMS = "(SELECT * FROM streams WHERE transformation_id = %(transformation)s)"
_BORN = f"(SELECT *, ('{RANGE_KEY}' = ANY(mask)) IS TRUE AS cut FROM {_INPUTS} i WHERE parent_id IS NULL)"
# Its inputs as its feeder gave them. A file's ranges stand for the file.
_FED = f"""(
    SELECT id, lfn, descriptor::jsonb, mask FROM {_BORN} i WHERE NOT cut
    UNION ALL SELECT min(id), lfn, descriptor::jsonb - '{RANGE_KEY}',
        nullif(array_remove(mask, '{RANGE_KEY}'), '{{}}')
    FROM {_BORN} i WHERE cut GROUP BY 2, 3, 4)"""
_UPSTREAM = f"""(
    SELECT o.*, o.number <= coalesce((%(bookmarks)s::json ->> stream_id::text)::bigint, 0) AS passed
    FROM {streams.ENTRIES} o
    WHERE NOT (delivered_before AND %(external)s) AND stream_id = ANY(%(sources)s::int[]))"""


@dataclass(frozen=True)
class Invariant:
    name: str
    broken_by: str
    sql: str


def _claims(parcel_statuses: str, input_status: str) -> str:
    """Inputs not claimed by exactly one such parcel if in that status, and by none if not."""
    return f"""
        SELECT format('input %%s (%%s) is in %%s', coalesce(i.id, claims.id),
                      coalesce(i.status::text, 'missing'), coalesce(claims.parcels::text, 'none'))
        FROM {_INPUTS} i FULL JOIN (
            SELECT claimed AS id, array_agg(p.id) AS parcels
            FROM {_PARCELS} p, unnest(input_ids) claimed
            WHERE p.status IN ({parcel_statuses}) GROUP BY claimed
        ) claims ON claims.id = i.id
        WHERE claims.parcels IS DISTINCT FROM
              CASE WHEN i.status = '{input_status}' THEN ARRAY[i.parcel_id] END"""


PROCESSED_ONCE = Invariant(
    "processed-once",
    "inputs that are not both Processed and in exactly one Done parcel",
    _claims("'Done'", "Processed"),
)
ONE_LIVE_PARCEL = Invariant(
    "one-live-parcel",
    "inputs that are not both Assigned and in exactly one live parcel",
    _claims("'Unassigned', 'Reserved', 'Assigned', 'Completing'", "Assigned"),
)
SPLITS_CLOSED = Invariant(
    "splits-closed",
    "Split inputs without children, or children of an input that is not Split",
    f"""
    SELECT format('input %%s (%%s) has %%s children', coalesce(i.id, c.parent_id),
                  coalesce(i.status::text, 'missing'), coalesce(c.count, 0))
    FROM {_INPUTS} i FULL JOIN (
        SELECT parent_id, count(*) FROM {_INPUTS} i WHERE parent_id IS NOT NULL GROUP BY parent_id
    ) c ON c.parent_id = i.id
    WHERE (i.status = 'Split') IS TRUE <> (c.count IS NOT NULL)
    """,
)
COUNTERS_TRUE = Invariant(
    "counters",
    "counters that differ from a recount",
    f"""
    SELECT format('%%s %%s: the counter says %%s, the rows %%s', status, entity,
                  (c.count, c.size, c.events), (r.count, r.size, r.events))
    FROM ({counters.current("%(transformation)s")}) c FULL JOIN (
        SELECT 'inputs' AS entity, status::text, count(*), sum(lfn_size) size, sum(events) events
        FROM {_INPUTS} i GROUP BY status
        UNION ALL SELECT 'parcels', status::text, count(*), 0, 0 FROM {_PARCELS} p GROUP BY status
    ) r USING (entity, status)
    WHERE (c.count, c.size, c.events) IS DISTINCT FROM (r.count, r.size, r.events)
    """,
)
OUTPUTS_REGISTERED = Invariant(
    "outputs-registered",
    "outputs that are missing, registered twice or not of a Done parcel",
    f"""
    SELECT format('%%s has %%s entries, numbered up to %%s, not %%s',
                  name, count(number), max(number), last_number)
    FROM {_STREAMS} s LEFT JOIN (
        SELECT * FROM {streams.ENTRIES} e WHERE stream_id = ANY(ARRAY(SELECT id FROM {_STREAMS} s))
    ) entries ON stream_id = s.id GROUP BY name, last_number
    HAVING (count(number), count(DISTINCT number), coalesce(max(number), 0))
        <> (last_number, last_number, last_number)
    UNION ALL
    SELECT format('%%s (parcel %%s is %%s)', f.lfn, f.parcel_id, coalesce(p.status::text, 'missing'))
    FROM {streams.FILES} f LEFT JOIN {_PARCELS} p ON p.id = f.parcel_id
    WHERE f.stream_id = ANY(ARRAY(SELECT id FROM {_STREAMS} s)) AND p.status IS DISTINCT FROM 'Done'
    """,
)
# Inputs that an operator added are marked by a mask with no parent. A file that is or was withdrawn
# may have been passed over.
EDGE_EXACT = Invariant(
    "edge-exact",
    "upstream outputs behind the bookmark that were not fed, or fed inputs that no producer made",
    f"""
    SELECT format('%%s %%s %%s', CASE WHEN i.id IS NULL THEN 'not fed:' ELSE 'not produced:' END,
                  coalesce(i.lfn, o.lfn), coalesce(i.descriptor, o.descriptor::jsonb))
    FROM {_FED} i FULL JOIN {_UPSTREAM} o
        ON (coalesce(i.lfn, ''), i.descriptor) = (coalesce(o.lfn, ''), o.descriptor::jsonb)
    WHERE i.id IS NULL AND (o.passed OR %(exhausted)s) AND NOT EXISTS (
            SELECT FROM withdrawals JOIN files f ON f.id = file_id WHERE f.lfn = o.lfn COLLATE "C")
        OR o.number IS NULL AND i.mask IS NULL
    """,
)
PARTIALS_POOLED = Invariant(
    "partials-pooled",
    "partial results that are not inputs of their own step, or such inputs that none of its jobs made",
    f"""
    SELECT format('%%s %%s', CASE WHEN i.id IS NULL THEN 'not pooled:' ELSE 'not produced:' END,
                  coalesce(i.lfn, o.lfn))
    FROM (SELECT * FROM {_FED} i WHERE mask = '{{{LEVEL_KEY}}}') i FULL JOIN (
        SELECT * FROM {streams.ENTRIES} e
        WHERE stream_id = (SELECT id FROM {_STREAMS} s WHERE name = '{PARTIALS}')
    ) o ON i.lfn = o.lfn WHERE i.id IS NULL OR o.number IS NULL
    """,
)


def offenders(
    db: Session, invariant: Invariant, transformation_id: int, limit: int, **parameters: object
) -> list[str]:
    return db.column(
        f"""
        {NO_NESTED_LOOPS}
        WITH found AS MATERIALIZED ({invariant.sql}) SELECT * FROM found LIMIT %(limit)s
        """,
        transformation=transformation_id,
        limit=limit,
        **parameters,
    )
