"""What the feeders give in one full pass, and today's version of each of those files."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tsworkers.db import records, withdrawals
from tsworkers.db.planner import PER_ROW
from tsworkers.db.planning.tables import Step
from tsworkers.db.session import Session, as_json
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Input
from tsworkers.model.versions import Existing, Version

_COLUMNS = "hash, lfn, lfn_size, events, descriptor, place"


def add(db: Session, step: Step, rows: Sequence[Json], files: Sequence[Existing] = ()) -> None:
    db.execute(
        f"""
        INSERT INTO {step.table("fed")} ({_COLUMNS})
        SELECT {_COLUMNS} FROM json_populate_recordset(NULL::{step.table("fed")}, %(rows)s);
        INSERT INTO plan_listed SELECT * FROM json_populate_recordset(NULL::plan_listed, %(files)s)
        """,
        rows=as_json(rows),
        files=as_json([file._asdict() for file in files]),
    )


def drop_repeats(db: Session, step: Step) -> None:
    fed = step.table("fed")
    db.execute(
        f"""
        DELETE FROM {fed} f USING (SELECT hash, min(number) FROM {fed} GROUP BY 1 HAVING count(*) > 1) first
        WHERE f.hash = first.hash AND number > first.min
        """
    )


def carry_removed(db: Session, step: Step, removal_id: int, workgraph_key: int) -> None:
    """Add the inputs that the feeder no longer gives because an earlier removal took their files."""
    fed = step.table("fed")
    db.execute(
        f"""
        WITH carried AS (
            INSERT INTO {fed} ({_COLUMNS}, carried)
            SELECT {_COLUMNS}, true FROM {records.INPUTS} r
            WHERE mask IS NULL AND NOT EXISTS (SELECT FROM {fed} WHERE lfn = r.lfn COLLATE "C")
              AND NOT EXISTS (SELECT FROM {withdrawals.FILES} w WHERE lfn = r.lfn COLLATE "C")
              AND EXISTS (
                  SELECT FROM files f WHERE lfn = r.lfn COLLATE "C" AND NOT EXISTS (
                      SELECT FROM replicas WHERE file_id = f.id AND available AND NOT copied {PER_ROW})
                  {PER_ROW})
            ORDER BY id RETURNING lfn
        )
        INSERT INTO plan_versions (lfn, size, stamp, checksum, secondary, pinned, carried)
        SELECT lfn, size, stamp, checksum, secondary, false, true FROM pins p
        WHERE workgraph_key = %(key)s AND transformation_id = 0 AND lfn IN (TABLE carried)
          AND NOT EXISTS (SELECT FROM plan_versions WHERE lfn = p.lfn)
        """,
        source=removal_id,
        key=workgraph_key,
    )


def read(db: Session, step: Step, after: int, limit: int) -> list[tuple[int, Input]]:
    rows = db.rows(
        f"""
        SELECT number, lfn, descriptor, lfn_size, NULL, place FROM {step.table("fed")}
        WHERE number > %(after)s ORDER BY number LIMIT %(limit)s
        """,
        after=after,
        limit=limit,
    )
    return [(number, Input(*rest)) for number, *rest in rows]


def events_lost(db: Session, step: Step, source_id: int) -> int:
    """How many events of the fed inputs are in none of the portions that a source split them into."""
    lost = db.value(
        f"""
        SELECT coalesce(sum(r.events - portions.events), 0) FROM {records.INPUTS} r
        JOIN (SELECT root_id, sum(events) AS events FROM {records.PORTIONS} p GROUP BY 1) portions
            ON portions.root_id = r.id
        WHERE hash IN (SELECT hash FROM {step.table("fed")})
        """,
        source=source_id,
    )
    return int(lost)


def touched(db: Session) -> list[Existing]:
    """Listed files whose time is new, but whose checksum may show that their bytes are not."""
    return db.rows_as(
        Existing,
        f"""
        SELECT l.* FROM plan_listed l, LATERAL (SELECT * FROM files WHERE lfn = l.lfn {PER_ROW}) f
        WHERE f.checksum IS NOT NULL AND f.size = l.size AND f.stamp <> l.stamp
        """,
    )


def note_versions(db: Session, step: Step, workgraph_key: int) -> None:
    """A file's version is the one that the workgraph pinned, or else as listed, or else as catalogued."""
    db.execute(
        f"""
        INSERT INTO plan_versions (lfn, size, stamp, checksum, secondary, pinned, storage, path, carried)
        SELECT known.lfn, coalesce(known.size, f.size), coalesce(known.stamp, f.stamp),
            coalesce(known.checksum, CASE WHEN known.stamp IS NULL
                OR (known.size, known.stamp) = (f.size, f.stamp) THEN f.checksum END),
            secondary, pinned, storage, path, false
        FROM (
            SELECT fed.lfn, coalesce(p.size, l.size) AS size, coalesce(p.stamp, l.stamp) AS stamp,
                p.checksum, p.secondary, p.lfn IS NOT NULL AS pinned, l.storage, l.path
            FROM (SELECT lfn FROM {step.table("fed")} fed WHERE lfn IS NOT NULL
                  AND NOT EXISTS (SELECT FROM plan_versions WHERE lfn = fed.lfn) GROUP BY 1) fed
            LEFT JOIN (SELECT DISTINCT ON (lfn) * FROM plan_listed) l USING (lfn)
            LEFT JOIN (SELECT * FROM pins WHERE workgraph_key = %(key)s AND transformation_id = 0) p
                USING (lfn)
        ) known LEFT JOIN LATERAL (SELECT * FROM files WHERE lfn = known.lfn {PER_ROW}) f ON true
        WHERE pinned OR path IS NOT NULL OR f.id IS NOT NULL
        """,
        key=workgraph_key,
    )


class Unseen(NamedTuple):
    """An outside file that must be looked at on its storage."""

    number: int
    lfn: str
    # Where a feeder has just seen the file itself, if one has.
    storage: str | None
    path: str | None
    secondary: Json | None
    # The names of the secondary files that earlier jobs read with it.
    earlier_names: list[str]


def unseen(
    db: Session, earlier_keys: Sequence[int], after: int, limit: int, *, with_secondary: bool
) -> list[Unseen]:
    return db.rows_as(
        Unseen,
        """
        SELECT number, lfn, storage, path, secondary, ARRAY(
            SELECT DISTINCT jsonb_object_keys(p.secondary) FROM pins p
            WHERE p.lfn = v.lfn AND (workgraph_key = ANY(%(keys)s::int[])) IS TRUE AND %(with_secondary)s)
        FROM plan_versions v
        WHERE number > %(after)s AND NOT carried AND stamp IS NOT NULL
          AND (path IS NULL OR %(with_secondary)s)
        ORDER BY number LIMIT %(limit)s
        """,
        keys=list(earlier_keys),
        after=after,
        limit=limit,
        with_secondary=with_secondary,
    )


def note_seen(
    db: Session, changed: Sequence[int], secondary: Mapping[int, Mapping[str, Version]]
) -> None:
    """Record, by number, which files are not as catalogued, and the secondary files that were found."""
    db.execute(
        """
        UPDATE plan_versions SET changed = true WHERE number = ANY(%(changed)s::bigint[]);
        UPDATE plan_versions SET secondary = (%(found)s::jsonb -> number::text) || coalesce(secondary, '{}')
        WHERE number = ANY(%(numbers)s::bigint[])
        """,
        changed=list(changed),
        numbers=list(secondary),
        found=as_json(secondary),
    )
