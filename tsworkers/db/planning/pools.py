"""Each step's pool as it will be, and the jobs that its packer will make of what is left in it."""

from collections.abc import Iterable, Sequence

from tsworkers.db import places
from tsworkers.db.planning.tables import Step, Stream
from tsworkers.db.session import Session
from tsworkers.model.cells import column_name
from tsworkers.model.places import of_source
from tsworkers.model.revisions import Reason

# Carried inputs are fed before the feeder's own.
_PLACE_AS_FED = f"""coalesce(
    place, CASE WHEN carried THEN '0' ELSE '1' END || {places.of_number("number")})"""


class Keys:
    """The descriptor keys that some packer groups or joins by. Only they are followed through jobs."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._names = sorted(
            {key for step in steps for key in (*step.grouping.keys, *step.grouping.partner_keys)}
        )
        self.parameters: dict[str, object] = {}
        for at, name in enumerate(self._names):
            self.parameters |= {f"key{at}": name, f"column{at}": column_name(name)}

    def of_descriptor(self) -> str:
        """SQL for their values in a row's `descriptor`."""
        return self._array(
            f"coalesce(descriptor -> %(key{at})s::text, descriptor -> %(column{at})s::text)"
            for at in range(len(self._names))
        )

    def shared(self) -> str:
        """SQL for the values that all the rows of a group have, which a job's outputs inherit."""
        values = (f"(keys -> {at})::text" for at in range(len(self._names)))
        return self._array(
            f"CASE WHEN min({v}) = max({v}) THEN min({v})::jsonb END" for v in values
        )

    def only(self, names: Sequence[str]) -> str:
        """SQL for some of a row's `keys`, as text."""
        picked = ", ".join(f"keys -> {self._names.index(name)}" for name in names)
        return f"jsonb_build_array({picked})::text" if names else "''"

    def _array(self, values: Iterable[str]) -> str:
        return f"jsonb_build_array({', '.join(values)})" if self._names else "NULL::jsonb"


def entries(streams: Sequence[Stream], parameters: dict[str, object]) -> str:
    """SQL for the entries of some streams that exist already. It adds its parameters to those given.

    The plan's places are not those that the inputs will have, but are in the same order.
    """
    parts = []
    for at, stream in enumerate(streams):
        if stream.output is None:
            place = _placed(streams, at, _PLACE_AS_FED)
            parts.append(
                f"""SELECT hash, lfn, lfn_size, descriptor, false AS open, {place} AS place
                FROM {stream.step.table("fed")}"""
            )
        else:
            parameters[name := f"output{len(parameters)}"] = stream.output
            parts.append(
                f"""SELECT NULL::uuid AS hash, lfn, size AS lfn_size, descriptor, open,
                    {_placed(streams, at)} AS place
                FROM {stream.step.table("outputs")} WHERE output = %({name})s AND descriptor IS NOT NULL"""
            )
    return f"({' UNION ALL '.join(parts)})"


def to_be_made(streams: Sequence[Stream]) -> str:
    """SQL for the jobs that must run to fill some streams."""
    parts = [
        f"SELECT size, keys, {_placed(streams, at)} AS place FROM {stream.step.table('jobs')}"
        for at, stream in enumerate(streams)
        if stream.output
    ]
    none = "SELECT 0 AS size, NULL::jsonb AS keys, '' AS place WHERE false"
    return f"({' UNION ALL '.join(parts) or none})"


def _placed(streams: Sequence[Stream], position: int, place: str = "place") -> str:
    return f"'{of_source(position, '')}' || {place}" if len(streams) > 1 else place


def fill(db: Session, step: Step, keys: Keys) -> None:
    """Its inputs are the entries of its streams, and one for each job that must run to fill them."""
    parameters = dict(keys.parameters)
    db.execute(
        f"""
        INSERT INTO {step.table("pool")} (identity, lfn, lfn_size, keys, open, place, reason, grp)
        SELECT *, {keys.only(step.grouping.keys)} FROM (
            SELECT {"hash::text" if step.fed_by_hash else "lfn"} AS identity, lfn, lfn_size,
                {keys.of_descriptor()} AS keys, open, place, NULL::smallint AS reason
            FROM {entries(step.streams, parameters)} entries
            UNION ALL SELECT NULL, NULL, size, keys, false, place, {Reason.UPSTREAM:d}
            FROM {to_be_made(step.streams)} jobs
        ) inputs
        """,
        **parameters,
    )


def has_known_inputs(db: Session, step: Step) -> bool:
    return bool(
        db.value(f"SELECT true FROM {step.table('pool')} WHERE identity IS NOT NULL LIMIT 1")
    )


def predict_jobs(db: Session, step: Step, keys: Keys) -> None:
    """Group what is left in the pool as its packer will. Groups by size are only estimated."""
    grouping = step.grouping
    by_count = f"(row_number() OVER in_group - 1) / {grouping.most_inputs or 1}"
    by_size = f"(sum(lfn_size) OVER in_group - 1)::bigint / {grouping.most_bytes}"
    db.execute(
        f"""
        INSERT INTO {step.table("jobs")}
        SELECT {keys.shared()}, least(sum(lfn_size), 2 ^ 53), min(reason), min(place) FROM (
            SELECT place, keys, lfn_size, grp, coalesce(pool.reason, stale.reason, {step.reason:d}) AS reason,
                {"0" if grouping.whole else by_count} AS by_count,
                {by_size if grouping.most_bytes else "0"} AS by_size
            FROM {step.table("pool")} pool LEFT JOIN (
                SELECT DISTINCT ON (identity) identity, reason FROM {step.table("stale")}
                ORDER BY identity, rank) stale USING (identity)
            WINDOW in_group AS (PARTITION BY grp ROWS UNBOUNDED PRECEDING)
        ) inputs GROUP BY grp, by_count, by_size
        """
    )


def tally(db: Session, step: Step) -> tuple[int, dict[Reason, int]]:
    """How many jobs a step takes over, and how many it must run for each reason."""
    reused = db.value(f"SELECT count(*) FROM {step.table('parcels')}")
    rows = db.rows(f"SELECT reason, count(*) FROM {step.table('jobs')} GROUP BY 1 ORDER BY 1")
    return reused, {Reason(reason): count for reason, count in rows}  # type: ignore[call-arg]
