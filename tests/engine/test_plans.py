"""A query reads about as many rows as it returns, though the statistics predate its transformation.

The tests of `db/planner.py`'s hints also run the query without the hint, to show that it is needed.
"""

import pytest

from tests.support.documents import group, integers, step
from tsworkers.db import cleanup, inputs, parcels, planner, takeovers, waits
from tsworkers.model.identity import input_hash
from tsworkers.model.requests import Selection

ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace
"""
HASHES = [input_hash(None, {"Seed": seed}) for seed in range(2000, 2010)]
QUERIES = {
    "pool": lambda db: inputs.pool(db, 2, 0, 10),
    "list": lambda db: inputs.select(db, 2, Selection(), 0, 10),
    "identities": lambda db: inputs.existing_hashes(db, 2, HASHES),
    "pool of a revision": lambda db: inputs.pool(db, 2, 0, 10, taking_over=True),
    "arrivals": lambda db: takeovers.arrivals(db, 2, 0, 10),
}


@pytest.fixture(autouse=True)
def _statistics_change_only_when_asked(world):
    for table in ("inputs", "parcels", "files", "partners"):
        world.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")


def old_and_new(world, analyze="ANALYZE"):
    """A finished transformation, and after the statistics a second with 5,000 pooled inputs."""
    world.run(integers(5000), step("a", packer=group(100)), name="old")
    world.sql(analyze)
    world.start(integers(5000), step("a", packer=group(10)), name="new")
    world.settle("feed")


def run(world, query, *edit):
    """The query's result and the rows that it read. `edit` is a replacement to make in its SQL."""
    with world.runtime.database.session() as db:
        execute = db.execute
        execute("BEGIN")
        before = execute(ROWS_READ).scalar()
        db.execute = lambda sql, **values: execute(sql.replace(*edit) if edit else sql, **values)
        result = query(db)
        read = execute(ROWS_READ).scalar() - before
        execute("ROLLBACK")
        return result, read


def assert_needed(world, query, hint, instead=""):
    (result, read), (same, read_without) = run(world, query), run(world, query, hint, instead)
    assert result == same
    assert read <= 100
    assert read_without > 400


@pytest.mark.parametrize("analyze", ["ANALYZE", "VACUUM ANALYZE"])
def test_a_page_costs_what_it_holds(world, analyze):
    old_and_new(world, analyze)
    for name, query in QUERIES.items():
        rows, read = run(world, query)
        assert (len(rows), read < 100) == (10, True), name


def test_unindexed_keeps_a_lookup_off_the_whole_transformation(world):
    old_and_new(world)
    plain = "transformation_id = %(transformation)s"
    assert_needed(
        world, lambda db: waits.statuses(db, 2, range(10)), planner.IN_TRANSFORMATION, plain
    )


def test_per_row_keeps_a_lookup_from_becoming_a_join(world):
    old_and_new(world)
    partners = [
        {"key": key, "identity": input_hash(None, {"Seed": key}), "lfn_size": 0, "descriptor": {}}
        for key in range(5000)
    ]
    with world.runtime.database.session() as db:
        waits.index_partners(db, 2, "p", partners)
    assert_needed(world, lambda db: len(waits.partners(db, 2, "p", range(100))), planner.PER_ROW)


def test_no_table_scans_keeps_a_deletion_off_other_transformations(world):
    old_and_new(world)
    world.sql("ANALYZE")
    assert_needed(
        world,
        lambda db: cleanup.delete_some(db, 2, 10, cleanup.Rows.WORKING),
        planner.NO_TABLE_SCANS,
    )


def test_a_status_as_a_range_keeps_the_newest_parcels_off_the_primary_key(world):
    old_and_new(world)
    world.settle()
    ranged = planner.status_as_range("Done")
    assert_needed(world, lambda db: parcels.recent_wall_seconds(db, 1), ranged, "status = 'Done'")
