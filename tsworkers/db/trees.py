"""Following a reducing step's last parcel back through its partial results."""

from tsworkers.db.planner import PER_ROW
from tsworkers.model.definition import LEVEL_KEY

_PARTIAL = f"(mask = '{{{LEVEL_KEY}}}' AND parent_id IS NULL) IS TRUE"
# A partial result that was split, and had a portion written off, vouches for none of its inputs.
_INTACT = """(i.status = 'Processed' OR NOT EXISTS (
    SELECT FROM inputs WHERE transformation_id = %(transformation)s AND status = 'NotProcessed'
      AND lfn = i.lfn))"""
_INPUT = f"LATERAL (SELECT * FROM inputs WHERE id = below.id {PER_ROW}) i"

# The rows of the fed inputs that the output of the parcel `%(last)s` was made from.
FED_INPUTS = f"""(
    WITH RECURSIVE below (id) AS (
        SELECT unnest(input_ids) FROM parcels WHERE id = %(last)s
        UNION SELECT earlier.id FROM below, {_INPUT}, LATERAL (
            SELECT parent_id WHERE parent_id IS NOT NULL
            UNION ALL SELECT unnest(input_ids) FROM parcels WHERE {_PARTIAL} AND {_INTACT}
              AND id = (SELECT parcel_id FROM files WHERE lfn = i.lfn COLLATE "C")
        ) earlier (id)
    ) SELECT i.* FROM below, {_INPUT} WHERE parent_id IS NULL AND NOT {_PARTIAL})"""
