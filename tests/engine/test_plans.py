"""A query reads about as many rows as it returns, though the statistics predate its transformation."""

import pytest

from tests.support.documents import group, integers, step
from tsworkers.db import inputs
from tsworkers.model.identity import input_hash
from tsworkers.model.requests import Selection

ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE oid = 'inputs'::regclass
       OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = 'inputs'::regclass)
"""
HASHES = [input_hash(None, {"Seed": seed}) for seed in range(2000, 2010)]
QUERIES = {
    "pool": lambda db: inputs.pool(db, 2, 0, 10),
    "list": lambda db: inputs.select(db, 2, Selection(), 0, 10),
    "identities": lambda db: inputs.existing_hashes(db, 2, HASHES),
    "remainder": lambda db: inputs.left_by(db, 2, HASHES),
}


@pytest.mark.parametrize("churned", [False, True])
def test_a_page_costs_what_it_holds(world, churned):
    world.sql("ALTER TABLE inputs SET (autovacuum_enabled = false)")
    world.run(integers(5000), step("a", packer=group(100)), name="old")
    world.sql("VACUUM ANALYZE inputs" if churned else "ANALYZE inputs")
    world.start(integers(5000), step("a"), name="new")
    world.settle("feed")
    for name, query in QUERIES.items():
        with world.runtime.database.session() as db, db.transaction():
            before = db.value(ROWS_READ)
            assert len(query(db)) == 10, name
            assert db.value(ROWS_READ) - before < 100, name
