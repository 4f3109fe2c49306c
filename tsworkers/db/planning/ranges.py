"""Planning a step that works on ranges: in its pool, each file gives way to its ranges."""

from collections.abc import Callable, Sequence

from tsworkers.db import places
from tsworkers.db.planning.pools import entries
from tsworkers.db.planning.tables import Step
from tsworkers.db.session import Session, as_json
from tsworkers.model.identity import Json
from tsworkers.model.paging import pages
from tsworkers.model.places import SUFFIX
from tsworkers.model.proposals import Input


def cut_pool(db: Session, step: Step, cut: Callable[[Input], Sequence[Json]]) -> None:
    """`cut` gives the rows of a file's inputs. A file that a job has yet to make counts as one range."""
    parameters: dict[str, object] = {}
    files = db.rows(
        f"""
        SELECT DISTINCT ON (1) coalesce(hash::text, lfn), lfn, descriptor, lfn_size
        FROM {entries(step.streams, parameters)} entries
        """,
        **parameters,
    )
    parts = (
        {"file": name, "hash": row["hash"], "lfn_size": row["lfn_size"], "position": position}
        for name, *file in files
        for position, row in enumerate(cut(Input(*file)))
    )
    db.execute(
        'CREATE TEMP TABLE plan_ranges (file text COLLATE "C", hash uuid, lfn_size bigint, position int)'
    )
    for page in pages(parts):
        db.execute(
            "INSERT INTO plan_ranges SELECT * FROM json_populate_recordset(NULL::plan_ranges, %(rows)s)",
            rows=as_json(page),
        )
    pool = step.table("pool")
    db.execute(
        f"""
        WITH whole AS (DELETE FROM {pool} p WHERE reason IS NULL RETURNING p, coalesce(identity, lfn) AS file)
        INSERT INTO {pool} SELECT part.* FROM whole JOIN plan_ranges r USING (file),
            jsonb_populate_record(p, jsonb_build_object('identity', r.hash, 'lfn_size', r.lfn_size,
                'place', (p).place || '{SUFFIX}' || {places.of_number("position")})) part;
        DROP TABLE plan_ranges
        """
    )
