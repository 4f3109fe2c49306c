"""Finding files by their metadata, and by their ancestry."""

from collections.abc import Iterable, Sequence
from typing import Literal

from tsworkers.db.catalogue import FILES
from tsworkers.db.session import Record, Session, as_json, id_array
from tsworkers.model.jobs import SIMULATED_DIRECTORY
from tsworkers.model.queries import Conditions

Direction = Literal["ancestors", "descendants"]
_LINKS = {"ancestors": ("file_id", "parent_id"), "descendants": ("parent_id", "file_id")}


def _matching(conditions: Conditions) -> tuple[str, dict[str, object]]:
    clauses, values = ["true"], dict[str, object]()
    for at, (key, allowed) in enumerate(conditions.any_of.items()):
        clauses.append(f"metadata @> ANY(%(any{at})s::jsonb[])")
        values[f"any{at}"] = [as_json({key: value}) for value in allowed]
    for at, (key, bounds) in enumerate(conditions.ranges.items()):
        values[f"key{at}"] = key
        for side, (operator, bound) in enumerate(zip((">=", "<="), bounds, strict=True)):
            if bound is not None:
                value, limit = f"metadata -> %(key{at})s::text", f"%(bound{at}_{side})s::jsonb"
                clauses.append(
                    f"jsonb_typeof({value}) = jsonb_typeof({limit}) AND {value} {operator} {limit}"
                )
                values[f"bound{at}_{side}"] = as_json(bound)
    return " AND ".join(clauses), values


def horizon(db: Session) -> tuple[str, int]:
    """This server's identity, and the transaction id below which nothing can still commit."""
    identity, xmin = db.rows(
        """
        SELECT system_identifier::text, pg_snapshot_xmin(pg_current_snapshot())::text
        FROM pg_control_system()
        """
    )[0]
    return identity, int(xmin)


def scan(db: Session, conditions: Conditions, after: Sequence[int], limit: int) -> Sequence[Record]:
    """Of the next `limit` files in order of registration, those that match, and always the last."""
    matching, values = _matching(conditions)
    return db.rows(
        f"""
        SELECT xid, id, lfn, size, metadata, matches FROM (
            SELECT registered_in::text::bigint AS xid, id, lfn, size, metadata,
                ({matching}) IS TRUE AND EXISTS (
                    SELECT FROM replicas WHERE file_id = page.id AND available OFFSET 0) AS matches,
                lead(id) OVER (ORDER BY registered_in, id) IS NULL AS last
            FROM (SELECT * FROM files WHERE (registered_in, id) > (%(xid)s::text::xid8, %(id)s)
                  ORDER BY registered_in, id LIMIT %(limit)s) page
        ) judged WHERE matches OR last ORDER BY xid, id
        """,
        xid=after[0],
        id=after[1],
        limit=limit,
        **values,
    )


def page(
    db: Session, conditions: Conditions, prefix: str, after: str, limit: int
) -> Sequence[Record]:
    matching, values = _matching(conditions)
    return db.rows(
        f"""
        {FILES} WHERE lfn > %(after)s AND lfn >= %(prefix)s AND lfn < %(prefix)s || chr(1114111)
          AND {matching} AND NOT starts_with(lfn, '{SIMULATED_DIRECTORY}') ORDER BY lfn LIMIT %(limit)s
        """,
        prefix=prefix,
        after=after,
        limit=limit,
        **values,
    )


def links(
    db: Session, direction: Direction, file_ids: Iterable[int], limit: int | None = None
) -> Sequence[Record]:
    """One generation: pairs of one of these files and a parent, or a child, of it."""
    near, far = _LINKS[direction]
    return db.rows(
        f"SELECT {near}, {far} FROM ancestry WHERE {near} = ANY(%(ids)s) LIMIT %(limit)s",
        ids=id_array(file_ids),
        limit=limit,
    )
