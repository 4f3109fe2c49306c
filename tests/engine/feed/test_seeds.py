"""The Seeds feeder, which makes up for what is lost."""

import pytest

from tests.support.documents import group, plugin, step
from tests.support.world import FAILURE, seeds_of
from tsworkers.model.errors import TsworkersError


def test_seeds_make_up_for_what_is_written_off_or_falls_short(world):
    def fate(job):
        if seeds_of(job) == [2]:
            return {job.inputs[0].id: {"action": "SPLIT", "SUCCESS": [{"data": {"events": 40}}]}}
        return FAILURE if seeds_of(job) == [1] else None

    world.fate = fate
    w = world.run(plugin("Seeds", target_events=500, events_per_seed=100), step("a"), step("b"))
    assert world.counts(w)["a"] == {"Problematic": 1, "Split": 1, "Processed": 5}
    world.client.write_off_inputs(w, "a")
    world.settle()
    world.assert_completed(w)
    assert world.sql(
        "SELECT sum(events) FROM inputs WHERE transformation_id = 1 AND status = 'Processed'"
    ) == [(540,)]


def test_a_drained_seed_feeder_makes_nothing_up(world):
    world.fate = lambda job: FAILURE
    w = world.run(plugin("Seeds", target_events=2), step("a"))
    world.client.steer(w, "drain")
    world.client.write_off_inputs(w, "a")
    world.settle()
    world.assert_completed(w)
    assert world.counts(w)["a"] == {"NotProcessed": 2}


def test_seeds_throttled_below_the_group_size_flush_themselves(world):
    w = world.run(plugin("Seeds", target_events=10, max_in_flight=3), step("a", packer=group(5)))
    world.assert_completed(w)
    assert [parcel.input_count for parcel in world.client.parcels(w)] == [3, 3, 3, 1]


def test_seeds_start_from_first_seed_which_cannot_be_changed(world):
    seeds = plugin("Seeds", target_events=2, first_seed=1000)
    w = world.run(seeds, step("a"), step("b", initial_state="Paused"), backend="workers")
    with pytest.raises(TsworkersError, match="`first_seed` cannot be changed"):
        world.client.change_feeder(w, "items", "set", {"first_seed": 5})
    world.client.change_feeder(w, "items", "set", {"target_events": 3})
    world.client.resume(w, "b")
    world.settle()
    world.assert_completed(w)
    assert world.delivered(w, "b") == ["1000", "1001", "1002"]
