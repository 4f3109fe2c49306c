"""Finding files by their metadata, and by their ancestry."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from tsworkers.db import catalogue, lines
from tsworkers.db.planner import PER_ROW
from tsworkers.db.session import Session, as_json, id_array
from tsworkers.model.cells import NUMERAL, column_name
from tsworkers.model.identity import Json
from tsworkers.model.jobs import SIMULATED_DIRECTORY
from tsworkers.model.queries import Conditions

Direction = Literal["ancestors", "descendants"]
_LINKS = {"ancestors": ("file_id", "parent_id"), "descendants": ("parent_id", "file_id")}


# Every output has these keys of its own.
_OF_EVERY_OUTPUT = {"workgraph", "step", "output"}
_OF_HOLDER = {"workgraph": "w.id::text", "step": "t.name"}


def matching(conditions: Conditions, *, outputs_too: bool = True) -> tuple[str, dict[str, object]]:
    """SQL for whether a row's `metadata` matches, and its parameters.

    A number matches the number in a text too, as in `0099`; a text matches only as it is typed.
    With `outputs_too`, the row `f` is a file, and also has the `workgraph` and `step` that took it over.
    """
    clauses, values = ["true"], dict[str, object]({"numeral": NUMERAL})
    for at, key in enumerate(conditions.keys):
        values |= {f"key{at}": key, f"column{at}": column_name(key)}
        value = f"coalesce(metadata -> %(key{at})s::text, metadata -> %(column{at})s::text)"
        text = f"({value} #>> '{{}}')"
        number = f"""CASE WHEN jsonb_typeof({value}) = 'number' OR {text} ~ %(numeral)s
                     THEN {text}::numeric END"""
        if (allowed := conditions.any_of.get(key)) is not None:
            values[f"numbers{at}"] = [repr(v) for v in allowed if type(v) in (int, float)]
            values[f"texts{at}"] = [v for v in allowed if isinstance(v, str)]
            values[f"others{at}"] = [
                as_json(v) for v in allowed if type(v) not in (int, float, str)
            ]
            tests = {
                "numbers": f"{number} = ANY(%(numbers{at})s::numeric[])",
                "texts": f"{text} = ANY(%(texts{at})s::text[])",
                "others": f"{value} @> ANY(%(others{at})s::jsonb[])",
            }
            asked = [test for kind, test in tests.items() if values[f"{kind}{at}"]]
            if outputs_too and key in _OF_HOLDER:
                asked.append(_taken_over(f"{_OF_HOLDER[key]} = ANY(%(texts{at})s::text[])"))
            clauses.append(f"({' OR '.join(asked) or 'false'})")
        bounds = conditions.ranges.get(key, (None, None))
        for side, (operator, bound) in enumerate(zip((">=", "<="), bounds, strict=True)):
            values[name := f"bound{at}_{side}"] = bound
            if isinstance(bound, str):
                clauses.append(f"{text} {operator} %({name})s")
            elif bound is not None:
                clauses.append(f"{number} {operator} %({name})s")
    return " AND ".join(clauses), values


def _taken_over(by: str) -> str:
    return f"""EXISTS (
        SELECT FROM reused_files r WHERE r.file_id = f.id AND NOT delivered_before
          AND r.stream_id IN (SELECT s.id FROM {lines.OWNED_STREAMS} WHERE {by}) {PER_ROW})"""


def _may_be_fed(conditions: Conditions, *, inherited: bool) -> str:
    """An output matches only a query that names a key of its own. Those that it inherited only narrow.

    Withdrawn and superseded files never match, nor do the outputs of the line that asks.
    """
    named = (
        "true"
        if inherited or _OF_EVERY_OUTPUT.intersection(conditions.keys)
        else """stream_id IN (
            SELECT s.id FROM streams s JOIN transformations t ON t.id = s.transformation_id
            WHERE (t.definition -> 'metadata' -> s.name)::jsonb ?| %(keys)s::text[])"""
    )
    # A secondary file has no descriptor: it goes with its primary.
    return f"""f.id NOT IN (SELECT file_id FROM withdrawals WHERE withdrawn) AND (
        stream_id IS NULL OR descriptor IS NOT NULL AND {named} AND NOT {lines.superseded("f")}
          AND stream_id NOT IN (SELECT s.id FROM {lines.OWNED_STREAMS} WHERE w.line = %(line)s))"""


def metadata_keys(db: Session) -> set[str]:
    return set(db.column("SELECT DISTINCT jsonb_object_keys(metadata) FROM files"))


def horizon(db: Session) -> tuple[str, int]:
    """This server's identity, and the transaction id below which nothing can still commit."""
    identity, xmin = db.rows(
        """
        SELECT system_identifier::text, pg_snapshot_xmin(pg_current_snapshot())::text
        FROM pg_control_system()
        """
    )[0]
    return identity, int(xmin)


class Scanned(NamedTuple):
    # The transaction that registered it.
    xid: int
    id: int
    lfn: str
    size: int
    metadata: Json
    matches: bool


def scan(
    db: Session,
    conditions: Conditions,
    after: Sequence[int],
    limit: int,
    *,
    inherited: bool,
    line: int,
) -> list[Scanned]:
    """Of the next `limit` files in order of registration, those that match, and always the last."""
    matches, values = matching(conditions)
    return db.rows_as(
        Scanned,
        f"""
        SELECT xid, id, lfn, size, metadata, matches FROM (
            SELECT registered_in::text::bigint AS xid, id, lfn, size, metadata,
                ({matches}) IS TRUE AND {_may_be_fed(conditions, inherited=inherited)} AND EXISTS (
                    SELECT FROM replicas WHERE file_id = f.id AND available {PER_ROW}) AS matches,
                lead(id) OVER (ORDER BY registered_in, id) IS NULL AS last
            FROM (SELECT * FROM files WHERE (registered_in, id) > (%(xid)s::text::xid8, %(id)s)
                  ORDER BY registered_in, id LIMIT %(limit)s) f
        ) judged WHERE matches OR last ORDER BY xid, id
        """,
        xid=after[0],
        id=after[1],
        keys=conditions.keys,
        line=line,
        limit=limit,
        **values,
    )


def page(
    db: Session, conditions: Conditions, prefix: str, after: str, limit: int
) -> list[catalogue.FileRow]:
    matches, values = matching(conditions)
    return catalogue.select(
        db,
        f"""
        WHERE lfn > %(after)s AND lfn >= %(prefix)s AND lfn < %(prefix)s || chr(1114111)
          AND {matches} AND NOT starts_with(lfn, '{SIMULATED_DIRECTORY}') ORDER BY lfn LIMIT %(limit)s
        """,
        prefix=prefix,
        after=after,
        limit=limit,
        **values,
    )


def links(
    db: Session, direction: Direction, file_ids: Iterable[int], limit: int | None = None
) -> list[tuple[int, int]]:
    """One generation: pairs of one of these files and a parent, or a child, of it."""
    near, far = _LINKS[direction]
    return db.rows(
        f"SELECT {near}, {far} FROM ancestry WHERE {near} = ANY(%(ids)s) LIMIT %(limit)s",
        ids=id_array(file_ids),
        limit=limit,
    )
