"""Writing a finished plan into the tables that the feed and pack roles follow."""

from tsworkers.db.planning.tables import Step
from tsworkers.db.session import Session


def save_step(db: Session, step: Step) -> None:
    inputs = step.table("inputs")
    db.execute(
        f"""
        WITH parcels AS MATERIALIZED (
            SELECT nextval('parcels_id_seq') AS new_id, *
            FROM (SELECT * FROM {step.table("parcels")} ORDER BY id) in_order
        ), groups AS MATERIALIZED (
            SELECT part AS id, min(id) AS first, array_agg(hash ORDER BY place, id) AS hashes
            FROM {inputs} WHERE portions IS NULL GROUP BY part
        ), outputs AS (
            SELECT part AS id, json_agg(json_build_object(
                'output', output, 'number', number, 'file_id', file_id,
                'delivered_before', delivered_before, 'kept', kept) ORDER BY output, number, file_id) AS files
            FROM {step.table("outputs")} GROUP BY part
        ), saved AS (
            INSERT INTO planned_parcels
                (id, transformation_id, reuses_id, hashes, plan, group_key, packed_last, outputs)
            SELECT new_id, %(id)s, job, hashes, plan, group_key, packed_last, coalesce(files, '[]')
            FROM parcels JOIN groups USING (id) LEFT JOIN outputs USING (id) ORDER BY new_id
        )
        INSERT INTO planned_inputs (transformation_id, hash, parcel_id, leads, withheld, portions)
        SELECT %(id)s, hash, new_id, i.id = first, NOT open OR portions IS NOT NULL, portions
        FROM {inputs} i JOIN parcels p ON p.id = part JOIN groups g ON g.id = part ORDER BY hash;

        INSERT INTO carried_inputs (transformation_id, number, lfn, lfn_size, descriptor, place)
        SELECT %(id)s, number, lfn, lfn_size, descriptor, place FROM {step.table("fed")} WHERE carried;

        UPDATE transformations SET taking_over = true WHERE id = %(id)s AND EXISTS (TABLE {inputs})
        """,
        id=step.id,
    )


def pin_versions(db: Session, workgraph_key: int) -> None:
    """The workgraph works with the versions that it was planned on."""
    db.execute(
        """
        INSERT INTO pins AS p (lfn, workgraph_key, transformation_id, size, stamp, checksum, secondary)
        SELECT lfn, %(key)s, 0, size, stamp, checksum, secondary FROM plan_versions
        WHERE NOT pinned OR secondary IS NOT NULL ORDER BY lfn
        ON CONFLICT (lfn, workgraph_key, transformation_id) DO UPDATE SET secondary = excluded.secondary
        WHERE p.secondary IS DISTINCT FROM excluded.secondary
        """,
        key=workgraph_key,
    )
