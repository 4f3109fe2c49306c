"""Pins: the version of each outside file that a workgraph works with."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

from tsworkers.db.catalogue import REPLICAS
from tsworkers.db.planner import PER_ROW, unindexed
from tsworkers.db.session import Session, as_json
from tsworkers.model.identity import Json
from tsworkers.model.versions import Location, Restamp, Version

# Whether the pin `p` and the file `f` are different versions.
_DIFFER = """CASE WHEN p.checksum IS NOT NULL AND f.checksum IS NOT NULL THEN p.checksum <> f.checksum
    ELSE p.stamp IS NOT NULL AND (p.size, p.stamp) IS DISTINCT FROM (f.size, f.stamp) END"""
_ASKED = "json_array_elements_text(%(lfns)s) asked"
_FILE = 'SELECT * FROM files WHERE lfn = asked COLLATE "C" LIMIT 1'
_IN_WORKGRAPH = unindexed("workgraph_key = %(key)s")
# A transformation's own pin, or else its workgraph's.
_IN_FORCE = f"""
    SELECT * FROM pins WHERE lfn = asked COLLATE "C" AND {_IN_WORKGRAPH}
      AND transformation_id IN (0, %(transformation)s) ORDER BY transformation_id DESC LIMIT 1"""


def same_version(one: str, other: str) -> str:
    """SQL for whether two rows are known to be of the same bytes. Null if that is not known."""
    return f"""CASE WHEN {one}.checksum IS NOT NULL AND {other}.checksum IS NOT NULL
        THEN {one}.checksum = {other}.checksum
        ELSE {one}.size = {other}.size AND {one}.stamp = {other}.stamp END"""


class Pin(NamedTuple):
    lfn: str
    size: int
    stamp: str | None
    checksum: str | None = None
    secondary: Mapping[str, Version] | None = None
    location: tuple[str, str] | None = None


_COLUMNS = ", ".join(Pin._fields)


class Standing(NamedTuple):
    """How a catalogued file stands with a workgraph."""

    lfn: str
    size: int
    stamp: str | None
    checksum: str | None
    pinned: bool
    # Whether the workgraph, or one of its transformations, works with another version.
    outdated: bool


def add(db: Session, key: int, pins: Sequence[Pin], *, awaited_by: int | None = None) -> None:
    """A file that is pinned already keeps its pin."""
    if pins:
        db.execute(
            f"""
            INSERT INTO pins (workgraph_key, transformation_id, awaited_by, {_COLUMNS})
            SELECT DISTINCT ON (lfn) %(key)s, 0, %(awaited_by)s::int, {_COLUMNS}
            FROM json_populate_recordset(NULL::pins, %(pins)s) ORDER BY lfn
            ON CONFLICT DO NOTHING
            """,
            key=key,
            awaited_by=awaited_by,
            pins=as_json([pin._asdict() for pin in pins]),
        )


def accept(db: Session, key: int, transformation_id: int, pins: Sequence[Pin]) -> None:
    """From now on, one transformation works with these versions."""
    if not pins:
        return
    changes = ", ".join(f"{name} = excluded.{name}" for name in (*Pin._fields, "since_parcel"))
    db.execute(
        f"""
        INSERT INTO pins (workgraph_key, transformation_id, since_parcel, {_COLUMNS})
        SELECT DISTINCT ON (f.lfn) %(key)s, %(transformation)s,
            CASE WHEN {same_version("p", "f")} AND p.secondary IS NOT DISTINCT FROM f.secondary
                 THEN p.since_parcel ELSE nextval('parcels_id_seq') END,
            {", ".join(f"f.{name}" for name in Pin._fields)}
        FROM json_populate_recordset(NULL::pins, %(pins)s) f CROSS JOIN LATERAL (SELECT f.lfn AS asked) a
        LEFT JOIN LATERAL ({_IN_FORCE}) p ON true ORDER BY f.lfn
        ON CONFLICT (lfn, workgraph_key, transformation_id) DO UPDATE SET {changes}
        """,
        key=key,
        transformation=transformation_id,
        pins=as_json([pin._asdict() for pin in pins]),
    )


def standing(db: Session, key: int, lfns: Iterable[str]) -> list[Standing]:
    return db.rows_as(
        Standing,
        f"""
        SELECT f.lfn, f.size, f.stamp, f.checksum, pinned, outdated
        FROM {_ASKED}, LATERAL ({_FILE}) f, LATERAL (
            SELECT count(*) > 0 AS pinned, bool_or({_DIFFER}) IS TRUE AS outdated
            FROM pins p WHERE p.lfn = f.lfn AND {_IN_WORKGRAPH}) pins
        """,
        key=key,
        lfns=as_json(list(lfns)),
    )


def versions(
    db: Session, key: int, transformation_id: int, lfns: Iterable[str | None]
) -> dict[str, Version]:
    """What each file must hold for a transformation. One that nobody knows has no replica."""
    if not (asked := list(filter(None, dict.fromkeys(lfns)))):
        return {}
    of_file = f"json_build_array(f.lfn, f.size, f.checksum, f.executable, f.format, {REPLICAS})"
    found = db.rows_as(
        _version,
        db.prepared(
            f"""
            SELECT asked, {of_file},
                (SELECT json_agg({of_file}) FROM (
                    SELECT * FROM files other
                    WHERE (other.stream_id, other.number) = (f.stream_id, f.number)
                      AND other.descriptor IS NULL AND f.descriptor IS NOT NULL {PER_ROW}) f),
                p.secondary, p.location,
                CASE WHEN p.location IS NOT NULL OR {_DIFFER}
                     THEN json_build_array(p.size, p.stamp, p.checksum) END
            FROM {_ASKED} LEFT JOIN LATERAL ({_FILE}) f ON true LEFT JOIN LATERAL ({_IN_FORCE}) p ON true
            """
        ),
        key=key,
        transformation=transformation_id,
        lfns=as_json(asked),
    )
    return {version.lfn: version for version in found}


def _version(
    lfn: str,
    file: list[Any],
    made_with: list[list[Any]] | None,
    secondary: Json | None,
    folder: list[str] | None,
    other: list[Any] | None,
) -> Version:
    version = _catalogued(lfn, *file[1:])
    for part in made_with or ():
        version.secondary[posixpath.basename(part[0].rstrip("/"))] = _catalogued(*part)
    for name, part_on_record in (secondary or {}).items():
        version.secondary[name] = Version.model_validate(part_on_record)
    if other:
        version.size, stamp, version.checksum = other
        version.outdated = not folder
        places = [Location(folder[0], folder[1])] if folder else version.replicas
        version.replicas = [place._replace(stamp=stamp) for place in places]
    return version


def _catalogued(
    lfn: str,
    size: int | None,
    checksum: str | None,
    executable: bool | None,
    format_: str | None,
    replicas: Any,
) -> Version:
    places = list(starmap(Location, replicas or ()))
    return Version(
        lfn=lfn,
        size=size or 0,
        checksum=checksum,
        executable=executable,
        format=format_,
        replicas=places,
    )


def restamp(db: Session, restamps: Iterable[Restamp]) -> None:
    """Each applies only while the record is still the one that the file was checked against."""
    if not (rows := [restamp._asdict() for restamp in restamps]):
        return
    db.execute(
        """
        WITH given AS MATERIALIZED (
            SELECT DISTINCT ON (lfn, storage) * FROM json_to_recordset(%(rows)s) given (
                lfn text COLLATE "C", size bigint, checksum text, storage text, old text, new text)
        ), locked AS MATERIALIZED (
            SELECT f.id, given.* FROM given JOIN files f USING (lfn)
            WHERE f.checksum IS NOT DISTINCT FROM given.checksum ORDER BY f.id FOR UPDATE OF f
        ), restamped AS (
            UPDATE replicas r SET stamp = new FROM locked
            WHERE (r.file_id, r.storage) = (locked.id, locked.storage) AND r.stamp IS NOT DISTINCT FROM old
            RETURNING locked.*, copied
        ), originals AS (
            UPDATE files f SET size = restamped.size, stamp = new FROM restamped
            WHERE f.id = restamped.id AND NOT copied AND f.stream_id IS NULL RETURNING f.lfn
        )
        UPDATE pins p SET size = given.size, stamp = new FROM given
        WHERE p.lfn = given.lfn AND p.stamp IS NOT DISTINCT FROM old AND (
            p.lfn IN (TABLE originals)
            OR p.location IS NOT NULL AND p.checksum IS NOT DISTINCT FROM given.checksum)
        """,
        rows=as_json(rows),
    )


def add_secondary(
    db: Session, key: int, transformation_id: int, found: Mapping[str, Mapping[str, Version]]
) -> None:
    """The first version that is recorded of each stands."""
    db.execute(
        f"""
        UPDATE pins SET secondary = (%(found)s::jsonb -> lfn) || coalesce(secondary, '{{}}')
        WHERE (lfn, workgraph_key, transformation_id) IN (
            SELECT lfn, workgraph_key, transformation_id FROM {_ASKED}, LATERAL ({_IN_FORCE} FOR UPDATE) p)
        """,
        key=key,
        transformation=transformation_id,
        lfns=as_json(sorted(found)),
        found=as_json(found),
    )


def mark_fed(db: Session, key: int, transformation_id: int, lfns: Iterable[str]) -> None:
    db.execute(
        f"""
        UPDATE pins SET awaited_by = NULL WHERE ctid = ANY(ARRAY(
            SELECT p.ctid FROM {_ASKED}, LATERAL (
                SELECT ctid FROM pins WHERE lfn = asked COLLATE "C" AND {_IN_WORKGRAPH}
                  AND {unindexed("awaited_by = %(transformation)s")} LIMIT 1) p))
        """,
        key=key,
        transformation=transformation_id,
        lfns=as_json(list(lfns)),
    )


def awaited(db: Session, transformation_id: int) -> tuple[int, str | None]:
    """How many files that were there at submission a transformation has not been fed, and one."""
    count, example = db.rows(
        "SELECT count(*), min(lfn) FROM pins WHERE awaited_by = %(transformation)s",
        transformation=transformation_id,
    )[0]
    return count, example


def forget_awaited(db: Session, transformation_id: int) -> None:
    db.execute("UPDATE pins SET awaited_by = NULL WHERE awaited_by = %(id)s", id=transformation_id)


def vouching(db: Session, key: int, lfns: Iterable[str]) -> dict[str, Pin]:
    """Those of a workgraph's own pins of these files that all of its jobs worked with."""
    found = db.rows_as(
        _pin,
        f"""
        SELECT {_COLUMNS} FROM {_ASKED}, LATERAL ({_IN_FORCE}) p WHERE since_parcel = 0
        """,
        key=key,
        transformation=0,
        lfns=as_json(list(lfns)),
    )
    return {pin.lfn: pin for pin in found}


def _pin(*columns: Any) -> Pin:
    pin = Pin(*columns)
    return pin._replace(
        secondary={
            name: Version.model_validate(part) for name, part in (pin.secondary or {}).items()
        }
    )


def names(db: Session, key: int, *, with_secondary: bool) -> list[str]:
    """The LFNs of the files that a workgraph has taken, or of those that have secondary files."""
    return db.column(
        """
        SELECT DISTINCT lfn FROM pins WHERE workgraph_key = %(key)s AND awaited_by IS NULL
          AND (secondary IS NOT NULL OR NOT %(with_secondary)s)
        """,
        key=key,
        with_secondary=with_secondary,
    )


def latest(db: Session, key: int, lfns: Iterable[str]) -> dict[str, Pin]:
    """The version of each of these files that a workgraph last accepted."""
    found = db.rows_as(
        _pin,
        f"""
        SELECT {_COLUMNS} FROM {_ASKED}, LATERAL (
            SELECT * FROM pins WHERE lfn = asked COLLATE "C" AND {_IN_WORKGRAPH}
            ORDER BY since_parcel DESC, transformation_id DESC LIMIT 1) p
        """,
        key=key,
        lfns=as_json(list(lfns)),
    )
    return {pin.lfn: pin for pin in found}
