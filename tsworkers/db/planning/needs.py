"""Which files the jobs that must run will read, and so which outputs must be on their storage."""

from collections.abc import Iterable, Sequence

from tsworkers.db.planner import PER_ROW
from tsworkers.db.planning.pools import Keys, entries
from tsworkers.db.planning.tables import Step
from tsworkers.db.session import Session, id_array
from tsworkers.model.definition import Join
from tsworkers.model.places import SUFFIX
from tsworkers.model.revisions import Reason

# Conditions on an `input` of a transfer.
WANTED = "input.lfn IN (TABLE plan_wanted)"
COPY_GONE = f"""EXISTS (
    SELECT FROM files f WHERE lfn = input.lfn AND removed_at IS NULL AND (
        SELECT count(*) FROM replicas WHERE file_id = f.id AND available
          AND storage = ANY(%(storages)s::text[])
    ) < %(copies)s {PER_ROW})"""

_EACH_PARTNER = (
    "json_each(plan -> 'partners') parameter, json_array_elements(parameter.value) partner"
)


def forget_wanted(db: Session) -> None:
    db.execute("TRUNCATE plan_wanted")


def want_inputs(db: Session, step: Step) -> None:
    """A step reads what is left in its pool, and may read the inputs of a group that can still grow."""
    growing = f"SELECT id, plan FROM {step.table('parcels')} WHERE open"
    db.execute(
        f"""
        INSERT INTO plan_wanted SELECT lfn FROM (
            SELECT lfn FROM {step.table("pool")}
            UNION ALL SELECT lfn FROM {step.table("inputs")} WHERE part IN (SELECT id FROM ({growing}) p)
            UNION ALL SELECT partner ->> 'lfn' FROM ({growing}) p, {_EACH_PARTNER}
        ) read WHERE lfn IS NOT NULL
        """
    )


def want_partners(db: Session, step: Step, keys: Keys) -> None:
    """A step that has jobs to run reads the partners that go with their inputs."""
    for name, streams in step.partners.items():
        parameters = dict(keys.parameters)
        db.execute(
            f"""
            INSERT INTO plan_wanted SELECT lfn FROM (
                SELECT lfn, place, {keys.of_descriptor()} AS keys FROM {entries(streams, parameters)} entries
            ) e WHERE lfn IS NOT NULL AND {_goes_with_pool(step, step.joins.get(name), keys)}
            """,
            **parameters,
        )


def _goes_with_pool(step: Step, join: Join | None, keys: Keys) -> str:
    """SQL for whether a job that must run will be given an entry `e`."""
    pool = step.table("pool")
    alike = {
        Join.PAIR: f"split_part(place, '{SUFFIX}', 1)",
        Join.KEYED: keys.only(step.grouping.keys),
        Join.SHARED: keys.only(()),
        None: step.grouping.partner_keys and keys.only(step.grouping.partner_keys),
    }[join]
    if alike:
        return f"{alike} IN (SELECT {alike} FROM {pool})"
    # Only the packer knows. It is one of a stale job, or one that no job that is taken over has.
    named = f"SELECT partner ->> 'lfn' AS lfn FROM {{}}, {_EACH_PARTNER}"
    return f"""EXISTS (TABLE {pool}) AND (
        NOT EXISTS (SELECT FROM ({named.format(step.table("parcels"))}) used WHERE used.lfn = e.lfn)
        OR lfn IN ({named.format(step.table("stale"))} WHERE identity IN (SELECT identity FROM {pool})))"""


def need_outputs(db: Session, step: Step, delivered: Sequence[str]) -> None:
    """Add the outputs taken over that are delivered or wanted, each with its secondary files."""
    outputs = step.table("outputs")
    db.execute(
        f"""
        INSERT INTO plan_needed (file_id, job) SELECT file_id, job FROM (
            SELECT file_id, job FROM {outputs}
            WHERE output = ANY(%(delivered)s::text[]) AND NOT delivered_before
            UNION SELECT file_id, job FROM {outputs} WHERE (part, output, number) IN (
                SELECT part, output, number FROM {outputs} WHERE lfn IN (TABLE plan_wanted))
        ) needed WHERE NOT EXISTS (SELECT FROM plan_spent WHERE job = needed.job)
        ORDER BY file_id ON CONFLICT DO NOTHING
        """,
        delivered=list(delivered),
    )


def needed(db: Session, after: int, limit: int) -> dict[int, int]:
    """The next files' ids, by their numbers. A file keeps its number, so each is checked once."""
    return dict(
        db.rows(
            "SELECT number, file_id FROM plan_needed WHERE number > %(after)s ORDER BY 1 LIMIT %(limit)s",
            after=after,
            limit=limit,
        )
    )


def ban_makers(db: Session, file_ids: Iterable[int]) -> None:
    db.execute(
        f"""
        INSERT INTO plan_bans SELECT DISTINCT job, {Reason.LOST:d} FROM plan_needed
        WHERE file_id = ANY(%(ids)s) ON CONFLICT DO NOTHING
        """,
        ids=id_array(file_ids),
    )


def any_removed(db: Session) -> bool:
    """Whether a file that was found sound has been removed since."""
    return bool(
        db.value(
            f"""
            SELECT true FROM plan_needed n WHERE NOT EXISTS (SELECT FROM plan_bans WHERE job = n.job)
              AND NOT EXISTS (SELECT FROM replicas WHERE file_id = n.file_id AND available {PER_ROW}) LIMIT 1
            """
        )
    )


def mark_spent(db: Session, step: Step, consumers: Iterable[Step]) -> None:
    """Mark a step's jobs that made a deliverable, or a file that a spent job of a consumer read."""
    read = ["SELECT NULL::text WHERE false"]
    for consumer in consumers:
        spent = f"SELECT * FROM {consumer.table('parcels')} WHERE job IN (TABLE plan_spent)"
        read += [
            f"SELECT lfn FROM {consumer.table('inputs')} WHERE part IN (SELECT id FROM ({spent}) p)",
            f"SELECT partner ->> 'lfn' FROM ({spent}) p, {_EACH_PARTNER}",
        ]
    db.execute(
        f"""
        INSERT INTO plan_spent SELECT job FROM {step.table("parcels")} WHERE delivers
        UNION SELECT job FROM {step.table("outputs")} WHERE lfn IN ({" UNION ALL ".join(read)})
        """
    )
