"""Judging one source's jobs against a step's pool. Each statement gives some of them a reason to be stale."""

from tsworkers.db import pins, places, records, streams, withdrawals
from tsworkers.db.planning.pools import Keys, entries, to_be_made
from tsworkers.db.planning.tables import Source, Step
from tsworkers.db.session import Session
from tsworkers.model.definition import Join
from tsworkers.model.places import SUFFIX
from tsworkers.model.revisions import Reason

_NEVER = 2**63 - 1
# Stands in for a reason while a short group waits for every source's full ones to be taken.
_DEFERRED = 0
_GOOD = "reason IS NULL AND NOT spent"
_TAKEN = "(reason IS NULL OR spent)"
_REORDERED = """
    SELECT part FROM plan_found WHERE earlier_place IS NOT NULL
      AND part IN (SELECT part FROM plan_found GROUP BY 1 HAVING count(*) > 1)
    GROUP BY 1 HAVING array_agg(id ORDER BY earlier_place, id) <> array_agg(id ORDER BY place, id)"""
# A job that must run may yet give its outputs the keys that its inputs do not share.
_UNKNOWN_GROUP = "nullif(grp, '')::jsonb @> 'null'"
_EARLIER_PLACE = f"coalesce(r.place, {places.of_number('r.id')})"

# The source's own pins, and else its workgraph's.
_PINS = """(
    SELECT * FROM pins p WHERE workgraph_key = %(key)s AND (
        transformation_id = %(source)s OR transformation_id = 0 AND lfn NOT IN (
            SELECT lfn FROM pins WHERE workgraph_key = %(key)s AND transformation_id = %(source)s)))"""


def _versions(step: Step, lfn: str) -> tuple[str, str]:
    """SQL for the last parcel that may have read other bytes of a file than today's, and its joins."""
    secondary = "p.secondary IS NOT DISTINCT FROM v.secondary" if step.takes_secondary else "true"
    last = f"""CASE WHEN v.lfn IS NULL THEN 0
        WHEN NOT v.changed AND {pins.same_version("p", "v")} AND {secondary} THEN p.since_parcel
        ELSE {_NEVER} END"""
    return last, f"LEFT JOIN plan_versions v ON v.lfn = {lfn} LEFT JOIN {_PINS} p ON p.lfn = v.lfn"


def _digest(lfn: str, descriptor: str, order: str) -> str:
    """SQL that aggregates a list of partners."""
    return f"md5(string_agg(jsonb_build_array({lfn}, ({descriptor})::jsonb)::text, '' ORDER BY {order}))"


def ban_withdrawn(db: Session) -> None:
    db.execute(
        f"""
        INSERT INTO plan_bans SELECT DISTINCT parcel_id, {Reason.WITHDRAWN:d}
        FROM {withdrawals.FILES} files WHERE parcel_id IS NOT NULL
        """
    )


class Judgement:
    """The jobs of one source that have an input in a step's pool."""

    def __init__(self, db: Session, step: Step, source: Source) -> None:
        self._db = db
        self._step = step
        self._source = source
        self._has_portions = False

    def load(self, *, all_spent: bool) -> bool:
        """Judge each job by itself and by its inputs. Returns whether there is any."""
        step, source = self._step, self._source
        self._execute("TRUNCATE plan_found, plan_judged")
        if not self._find_inputs():
            return False
        spent = "true" if all_spent else "job IN (TABLE plan_spent)"
        # A transfer is taken over file by file, so it is never short of an input.
        by_count = bool(step.grouping.most_inputs and not step.grouping.most_bytes)
        short = (
            "false"
            if step.transfers or step.grouping.whole
            else f"""NOT portioned AND count < {step.grouping.most_inputs or _NEVER}
                AND coalesce(packed_last, {by_count})"""
        )
        self._execute(
            f"""
            INSERT INTO plan_judged
            SELECT part, parcel_id, job, count, plan, group_key, packed_last, grp, place, {short}, open,
                {spent if source.delivers is not None and not step.transfers else "false"},
                CASE WHEN {source.differs is not None} THEN {source.differs or 0:d}
                     WHEN {source.remaining} AND reuses_id IS NOT NULL THEN {Reason.NEW:d}
                     WHEN ban.reason IS NOT NULL THEN ban.reason
                     WHEN changed THEN {Reason.CHANGED:d}
                     WHEN {not step.transfers} AND count <> input_count THEN {Reason.REGROUPED:d}
                     WHEN part IN ({_REORDERED}) THEN {Reason.REORDERED:d} END
            FROM (
                SELECT part, parcel_id, count(*), min(grp) AS grp, min(place) AS place, bool_or(open) AS open,
                    bool_or(id <> root_id) AS portioned, bool_or(parcel_id <= vouched_after) AS changed
                FROM plan_found WHERE parcel_id IS NOT NULL GROUP BY 1, 2
            ) found JOIN (
                SELECT id AS parcel_id, coalesce(reuses_id, id) AS job, * FROM {records.PARCELS} parcels
            ) parcels USING (parcel_id) LEFT JOIN plan_bans ban USING (job)
            """
        )
        return True

    def _find_inputs(self) -> bool:
        step = self._step
        vouched, joins = _versions(step, "pool.lfn") if step.fed_by_hash else ("0", "")
        # A file that is gone has no place in today's order, and its job cannot run again.
        carried = "v.carried" if step.fed_by_hash else "false"
        same = "r.hash::text" if step.fed_by_hash else "r.mask IS NULL AND r.lfn"
        part = "r.id" if step.transfers else "r.parcel_id"
        found, self._has_portions = self._rows(
            f"""
            WITH found AS (
                INSERT INTO plan_found
                SELECT r.id, root_id, parcel_id, {part}, hash, pool.lfn, NULL,
                    identity, keys, grp, open, {vouched}, pool.place,
                    CASE WHEN {carried} THEN NULL ELSE {_EARLIER_PLACE} END
                FROM {records.INPUTS} r JOIN {step.table("pool")} pool
                    ON {same} COLLATE "C" = identity {joins}
                RETURNING parcel_id
            ) SELECT count(*), count(*) > count(parcel_id) FROM found
            """
        )[0]
        if self._has_portions:
            self._execute(
                f"""
                INSERT INTO plan_found
                SELECT r.id, r.root_id, r.parcel_id, {part}, r.hash, root.lfn,
                    json_build_object('hash', replace(r.hash::text, '-', ''), 'lfn', r.lfn, 'mask', r.mask,
                        'lfn_size', r.lfn_size, 'events', r.events, 'descriptor', r.descriptor),
                    identity, keys, grp, open, vouched_after, root.place || '{SUFFIX}' || {_EARLIER_PLACE},
                    CASE WHEN root.earlier_place IS NOT NULL THEN {_EARLIER_PLACE} END
                FROM {records.PORTIONS} r JOIN plan_found root ON root.id = r.root_id
                """
            )
        return bool(found)

    def check_partners(self) -> None:
        for name, partner_streams in self._step.partners.items():
            parameters: dict[str, object] = {"name": name}
            vouched, joins = _versions(self._step, "e.lfn")
            self._execute(
                f"""
                UPDATE plan_judged j
                SET reason = coalesce(reason, CASE WHEN changed THEN {Reason.PARTNER:d} END),
                    open = j.open OR partners.open
                FROM (
                    SELECT id, bool_or(e.open IS NULL OR parcel_id <= {vouched}) AS changed,
                        bool_or(e.open) IS TRUE AS open
                    FROM (SELECT id, parcel_id, json_array_elements(plan -> 'partners' -> %(name)s::text)
                          FROM plan_judged) used (id, parcel_id, partner)
                    LEFT JOIN {entries(partner_streams, parameters)} e
                        ON coalesce(e.lfn, '') = coalesce(partner ->> 'lfn', '')
                       AND e.descriptor::jsonb = (partner -> 'descriptor')::jsonb
                    {joins} GROUP BY id
                ) partners WHERE j.id = partners.id
                """,
                **parameters,
            )

    def check_gathered(self, keys: Keys) -> None:
        """A job that got all of a stream, or all with its keys, is stale unless it would get the same."""
        step = self._step
        for name, join in step.joins.items():
            if join is Join.PAIR:
                continue
            streams_, parameters = step.partners[name], keys.parameters | {"name": name}
            group = keys.only(step.grouping.keys if join is Join.KEYED else ())
            self._execute(
                f"""
                UPDATE plan_judged SET open = open OR {any(s.may_grow for s in streams_)};
                WITH today AS (
                    SELECT {group} AS grp, {_digest("lfn", "descriptor", "place")} AS list
                    FROM (SELECT *, {keys.of_descriptor()} AS keys FROM {entries(streams_, parameters)} e) e
                    GROUP BY 1
                ), coming AS (SELECT DISTINCT {group} AS grp FROM {to_be_made(streams_)} jobs)
                UPDATE plan_judged SET reason = {Reason.PARTNER:d} WHERE {_GOOD} AND id IN (
                    SELECT id FROM (
                        SELECT id, plan, {"grp" if join is Join.KEYED else "''"} AS grp FROM plan_judged
                    ) j LEFT JOIN today USING (grp)
                    WHERE grp IN (TABLE coming) OR EXISTS (SELECT FROM coming WHERE {_UNKNOWN_GROUP})
                       OR list IS DISTINCT FROM (
                           SELECT {_digest("p ->> 'lfn'", "p -> 'descriptor'", "at")}
                           FROM json_array_elements(plan -> 'partners' -> %(name)s::text)
                               WITH ORDINALITY given (p, at)))
                """,
                **parameters,
            )

    def check_whole_groups(self) -> None:
        """A group that must be whole is stale if the pool has another input with its keys, or may have."""
        pool = self._step.table("pool")
        self._execute(
            f"""
            UPDATE plan_judged SET reason = {Reason.REGROUPED:d} WHERE {_GOOD} AND (grp IN (
                SELECT grp FROM {pool} p WHERE NOT EXISTS (
                    SELECT FROM plan_found f WHERE f.identity = p.identity)
                UNION SELECT grp FROM plan_judged WHERE NOT spent GROUP BY grp
                HAVING count(reason) > 0 OR count(*) FILTER (WHERE packed_last AND id IN (
                    SELECT part FROM plan_found WHERE id = root_id)) > 1
            ) OR EXISTS (
                SELECT FROM {pool} WHERE reason = {Reason.UPSTREAM:d} AND {_UNKNOWN_GROUP}))
            """
        )

    def defer_short_groups(self) -> bool:
        """Returns whether there are any."""
        return bool(
            self._execute(f"UPDATE plan_judged SET reason = {_DEFERRED} WHERE short AND {_GOOD}")
        )

    def check_short_groups(self) -> None:
        """The last short group of each key is stale if the pool leaves inputs over that would join it."""
        grouping = self._step.grouping
        size = _NEVER if grouping.most_bytes else grouping.most_inputs or _NEVER
        self._execute(
            f"""
            UPDATE plan_judged SET reason = {Reason.REGROUPED:d} WHERE id IN (
                SELECT last FROM (
                    SELECT grp, sum(size) AS taken, max(id) FILTER (WHERE short AND NOT spent) AS last
                    FROM plan_judged WHERE {_TAKEN} GROUP BY grp
                ) groups
                JOIN (SELECT grp, count(*) FROM {self._step.table("pool")} GROUP BY grp) pool USING (grp)
                WHERE (count - taken) %% {size} <> 0)
            """
        )

    def check_transfers(self, stale_if: str, **parameters: object) -> None:
        """`stale_if` is SQL about an input's `lfn`."""
        self._execute(
            f"""
            UPDATE plan_judged SET reason = {Reason.TRANSFER:d}
            WHERE {_GOOD} AND id IN (SELECT part FROM plan_found input WHERE {stale_if})
            """,
            **parameters,
        )

    def spread_through_splits(self) -> None:
        """If one job of a split input is stale, so are all of them, and so on through their other inputs."""
        while self._has_portions and self._execute(
            f"""
            UPDATE plan_judged SET reason = {Reason.REGROUPED:d} WHERE {_GOOD} AND id IN (
                SELECT part FROM plan_found WHERE root_id IN (
                    SELECT root_id FROM plan_found WHERE id <> root_id AND part IN (
                        SELECT id FROM plan_judged WHERE NOT {_TAKEN})))
            """
        ):
            pass

    def take_the_rest(self, rank: int) -> None:
        """Move the jobs that are not stale, with their inputs, from the pool into the plan.

        A group that may get more inputs is taken over only if its packer makes it again.
        """
        step, source = self._step, self._source
        growing = "group_key IS NULL" if step.grouping.whole else "short"
        is_open = f"NOT spent AND (open OR {step.may_grow} AND {growing})"
        self._execute(
            f"""
            INSERT INTO {step.table("stale")}
            SELECT identity, reason, plan, {rank} FROM plan_found f JOIN plan_judged j ON j.id = part
            WHERE NOT {_TAKEN} AND reason NOT IN ({_DEFERRED}, {Reason.NEW:d});
            DELETE FROM plan_judged WHERE NOT {_TAKEN};
            INSERT INTO {step.table("parcels")}
            SELECT id, job, plan, group_key, packed_last, {is_open}, {bool(source.delivers)}
            FROM plan_judged;
            WITH taken AS MATERIALIZED (SELECT * FROM plan_found WHERE part IN (SELECT id FROM plan_judged)),
            added AS (INSERT INTO {step.table("inputs")} SELECT id, part, hash, lfn, NULL, place FROM taken)
            DELETE FROM {step.table("pool")} WHERE identity IN (SELECT identity FROM taken);
            INSERT INTO {step.table("outputs")}
            SELECT j.id, job, s.name, number, f.id, lfn, f.size, descriptor, {is_open},
                spent AND s.name = ANY(%(delivers)s::text[]), kept OR {source.kept},
                j.place || '{SUFFIX}' || {places.of_number("number")}
            FROM (SELECT * FROM {streams.FILES} files WHERE EXISTS (TABLE plan_judged)
                    AND stream_id = ANY(ARRAY(SELECT id FROM streams WHERE transformation_id = %(source)s))) f
            JOIN (SELECT id, name FROM streams WHERE transformation_id = %(source)s) s ON s.id = stream_id
            JOIN plan_judged j ON j.id = f.parcel_id WHERE s.name = ANY(%(outputs)s::text[])
            """,
            delivers=list(source.delivers or ()),
            outputs=step.outputs,
        )
        if self._has_portions:
            self._take_splits()

    def _take_splits(self) -> None:
        """Plan the split of each input that has a portion taken over. Its other portions need jobs."""
        step = self._step
        self._execute(
            f"""
            WITH portions AS MATERIALIZED (
                SELECT f.*, j.id AS taken_by FROM plan_found f LEFT JOIN plan_judged j ON j.id = part
                WHERE f.id <> root_id
            ), splits AS MATERIALIZED (
                SELECT root_id, min(taken_by) AS part, json_agg(portion ORDER BY place) AS portions
                FROM portions GROUP BY root_id HAVING count(taken_by) > 0
            ), added AS (
                INSERT INTO {step.table("inputs")} SELECT id, splits.part, hash, lfn, portions, place
                FROM splits JOIN plan_found ON id = splits.root_id
            )
            INSERT INTO {step.table("pool")} (lfn, lfn_size, keys, grp, open, place, reason)
            SELECT lfn, (portion ->> 'lfn_size')::bigint, keys, grp, open, place, {Reason.NEW:d} FROM portions
            WHERE taken_by IS NULL AND root_id IN (SELECT root_id FROM splits)
            """
        )

    def _execute(self, sql: str, **parameters: object) -> int:
        source = self._source
        return self._db.execute(
            sql, source=source.id, key=source.workgraph_key, **parameters
        ).rowcount

    def _rows(self, sql: str) -> list[tuple[int, bool]]:
        return self._db.rows(sql, source=self._source.id, key=self._source.workgraph_key)
