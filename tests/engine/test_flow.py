"""The roles together: slices, pauses and counters."""

import pytest

from tests.support.documents import group, integers, plugin, step
from tests.support.world import FOR_EVER
from tsworkers.model.errors import Refused
from tsworkers.plugins import Input


def test_small_slices_give_the_same_result(world):
    world.configure(batch_size=7, slice_seconds=1e-6)
    w = world.run(integers(60), step("a"), step("b", packer=group(9)))
    world.assert_completed(w)
    assert world.transformation(w, "b").parcels == {"Done": 7}


def test_a_huge_transformation_yields_to_a_small_one(world):
    world.configure(batch_size=500, slice_seconds=0.01)
    huge = world.start(integers(10**9), step("a"), name="huge")
    small = world.start(integers(3), step("a"), name="small")
    world.settle(until=lambda: world.status(small) == "Completed")
    assert world.transformation(huge, "a").feeder.enabled


def test_a_pause_lets_jobs_in_flight_finish_and_starts_no_more(world):
    w = world.run(integers(5), step("a"), simulation=FOR_EVER, slots=2)
    world.client.pause(w, "a")
    world.finish_jobs()
    world.settle()
    assert world.transformation(w, "a").parcels == {"Done": 2, "Unassigned": 3}
    assert world.client.status(w).needs_person
    with pytest.raises(Refused, match="is Paused. Possible now: resume"):
        world.client.flush(w, "a")
    world.client.resume(w, "a")
    world.settle()
    assert world.transformation(w, "a").parcels == {"Done": 2, "Assigned": 2, "Unassigned": 1}


def test_outputs_inherit_the_descriptor_keys_that_their_inputs_share(world, scripts):
    scripts["feed"] = lambda **_: [Input(descriptor={"Seed": n, "run": 7}) for n in range(2)]
    w = world.run(plugin("Scripted", script="feed"), step("a", packer=group(2)), step("b"))
    assert [i.descriptor for i in world.client.inputs(w, "b")] == [{"run": 7}]


def test_status_reads_counters_that_survive_folding(world):
    w = world.run(
        integers(50), step("a", initial_state="Active"), step("b", initial_state="Paused")
    )
    world.sql("DELETE FROM inputs")
    assert world.sql("SELECT count(*) FROM counter_journal") == [(0,)]
    assert world.counts(w)["a"] == {"Processed": 50}
