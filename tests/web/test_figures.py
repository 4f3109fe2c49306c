"""The dashboard's figures, and what they cost."""

import pytest

from tests.support.documents import integers, step
from tests.support.waiting import eventually
from tests.support.world import FOR_EVER
from tsworkers.model.requests import Selection
from tsworkers.operations import dashboard, listings
from tsworkers.operations.status import status
from tsworkers.operations.why import why

ALONE = "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()"
ROWS_READ = """
    SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables
    WHERE relname IN ('inputs', 'parcels', 'outputs')"""


def rows_read_for_a_page(world, count):
    workgraph = world.start(integers(count), step("A"), step("B"), simulation=FOR_EVER)
    world.settle()
    world.finish_jobs()
    world.settle()
    assert world.counts(workgraph) == {"A": {"Processed": count}, "B": {"Assigned": count}}
    world.client.add_inputs(workgraph, "A", [{"descriptor": {"Seed": -1}}])
    world.settle()
    # A connection that closes hands in its statistics, so these are no part of the difference.
    world.configure()
    with world.runtime.database.session() as db:
        eventually(lambda: db.value(ALONE))
        db.execute("ANALYZE")
        db.execute("SELECT pg_stat_force_next_flush()")
        before = db.value(ROWS_READ)
        status(db, workgraph), why(db, workgraph), dashboard.board(db, workgraph, 50)
        assert dashboard.picture(db, workgraph).flows["A"].inputs_per_second > 0
        dashboard.failures(db, workgraph, "A")
        listings.selected_inputs(db, workgraph, "A", Selection(), 0, 26)
        listings.parcel_page(db, workgraph, "A", None, 0, 26)
        db.execute("SELECT pg_stat_force_next_flush()")
        return db.value(ROWS_READ) - before


def test_rate_and_time_left_come_from_the_newest_jobs(world):
    def split_the_first(job):
        if job.inputs[0].descriptor == {"Seed": 0}:
            halves = {"SUCCESS": [{"data": {"half": 1}}], "FAILURE": [{"data": {"half": 2}}]}
            return {job.inputs[0].id: {"action": "SPLIT", **halves}}
        return None

    world.fate = split_the_first
    limited = step("A", requirements_template={"max_in_flight": 10})
    workgraph = world.start(integers(109), limited, step("B"))
    for role in ("feed", "pack", "dispatch", "complete") * 2:
        world.turn(role)
    # The recovery parcel has the highest id of all, but is long past.
    world.sql(
        """
        UPDATE parcels SET status_since = now() - CASE
            WHEN recovers_id IS NOT NULL THEN interval '9 days' ELSE interval '19 hours' END
        WHERE status = 'Done' AND transformation_id = %(id)s
        """,
        id=world.transformation(workgraph, "A").id,
    )
    world.turn("feed"), world.turn("pack")
    with world.runtime.database.session() as db:
        flows = dashboard.picture(db, workgraph).flows
    assert flows["A"].inputs_per_second * 3600 == pytest.approx(1, rel=0.01)
    assert flows["B"].seconds_left == flows["A"].seconds_left == pytest.approx(90 * 3600, rel=0.01)


def test_a_page_reads_a_bounded_sample(world):
    assert dashboard.PACE_SAMPLE <= rows_read_for_a_page(world, 5000) < 2 * dashboard.PACE_SAMPLE
