"""Inputs flowing from feeders through packers and edges to the end."""

import pytest

from tests.support.documents import TEXTS, group, hook, integers, plugin, retries, step, write_texts
from tests.support.world import FAILURE, FOR_EVER, seeds_of
from tsworkers.model.errors import Refused
from tsworkers.model.requests import NewInput
from tsworkers.plugins import Delay, Input, Parcel, Reject, SetFeederState

HOLDING = (plugin("Scripted", script="feed"), step("a", packer=group(20)))


def endless(count):
    """A feeder that has fed this many, and may have more later."""
    return lambda **_: [Input(descriptor={"Seed": n, "odd": n % 2}) for n in range(count)]


def test_remainders_go_when_exhaustion_cascades_down_the_chain(world):
    w = world.run(integers(205), step("a"), step("b", packer=group(20)), step("c", packer=group(4)))
    world.assert_completed(w)
    assert [m.parcels for m in world.client.status(w).transformations] == [
        {"Done": 205},
        {"Done": 11},
        {"Done": 3},
    ]
    exhausted = [entry.member for entry in world.client.log(w) if "exhaustion" in entry.message]
    assert exhausted == ["a", "b", "c"]


def test_a_consumer_starts_while_its_producer_still_runs(world):
    w = world.start(integers(6), step("a"), step("b"), simulation=FOR_EVER, slots=4)
    world.settle()
    world.finish_jobs()
    world.settle()
    assert world.counts(w) == {"a": {"Processed": 4, "Assigned": 2}, "b": {"Assigned": 4}}
    assert sum(m.parcels.get("Assigned", 0) for m in world.client.status(w).transformations) == 4


def test_fan_out_and_merged_sources(world):
    steps = [
        step("a"),
        step("left", source="a/out"),
        step("right", source="a/out", packer=group(2)),
    ]
    w = world.run(integers(4), *steps, step("both", source=["left/out", "right/out"]))
    world.assert_completed(w)
    assert world.counts(w)["both"] == {"Processed": 6}


def test_steps_that_share_an_input_get_the_very_same_files(world):
    lines = write_texts(world.directory, 3)
    w = world.start(
        TEXTS, step("a"), step("b", source="items", initial_state="Paused"), backend="workers"
    )
    world.settle()
    (world.directory / "data" / "late.txt").write_text("late\n")
    world.client.resume(w, "b")
    world.settle()
    assert world.delivered(w, "a") == world.delivered(w, "b") == lines


def test_a_step_with_no_fed_input_runs_once(world):
    document = world.write(
        integers(2),
        step("a"),
        step("once", "echo once > out.txt", source="word", takes="string"),
        inputs={"word": {"type": "string", "default": "x"}},
    )
    w = world.client.submit(document, start=True).id
    world.settle()
    world.assert_completed(w)
    assert world.delivered(w, "once") == ["once"]


def test_an_empty_upstream_finishes(world):
    world.assert_completed(world.run(integers(0), step("a"), step("b", packer=group(5))))


def test_a_wholly_written_off_upstream_finishes(world):
    world.fate = lambda job: FAILURE
    w = world.run(integers(3), step("a"), step("b", packer=group(5)))
    assert world.client.status(w).needs_person
    world.client.write_off_inputs(w, "a")
    world.settle()
    world.assert_completed(w)
    assert world.counts(w) == {"a": {"NotProcessed": 3}, "b": {}}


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


def test_flush_packs_what_is_held_and_persists_nothing(world, scripts):
    scripts["feed"] = endless(7)
    w = world.run(*HOLDING)
    assert "FixedSize is holding 7 of 20 inputs" in [
        hold.message for hold in world.client.why(w).holds
    ]
    world.client.flush(w, "a", {"odd": 1})
    world.settle()
    assert world.counts(w)["a"] == {"Processed": 3, "Unassigned": 4}
    world.client.flush(w, "a")
    world.settle()
    assert world.counts(w)["a"] == {"Processed": 7}
    scripts["feed"] = endless(9)
    world.pass_time()
    world.settle()
    assert world.counts(w)["a"] == {"Processed": 7, "Unassigned": 2}


def test_remainders_go_after_a_set_wait(world, scripts):
    scripts["feed"] = endless(7)
    flushing = {"Active": hook("FlushPeriodically", seconds=1e-6)}
    w = world.run(HOLDING[0], step("a", packer=group(20), hooks=flushing))
    for _ in range(2):
        world.pass_time()
        world.settle()
    assert world.counts(w)["a"] == {"Processed": 7}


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


def test_a_packer_can_reject_and_delay(world, scripts):
    ready = []

    def packer(inputs, **_):
        for i in inputs:
            seed = i.descriptor["Seed"]
            yield (
                Reject(i.id, "no good")
                if seed == 0
                else Delay(i.id, 60)
                if seed == 1 and not ready
                else Parcel([i.id])
            )

    scripts["pack"] = packer
    w = world.run(integers(3), step("a", packer=plugin("Scripted", script="pack")))
    transformation = world.transformation(w, "a")
    assert (transformation.inputs, transformation.delayed) == (
        {"Problematic": 1, "Unassigned": 1, "Processed": 1},
        1,
    )
    assert not world.client.status(w).needs_person
    ready.append(True)
    world.pass_time()
    world.settle()
    assert world.counts(w)["a"] == {"Problematic": 1, "Processed": 2}
    assert [(i.descriptor, i.reason) for i in world.client.inputs(w, "a") if i.reason] == [
        ({"Seed": 0}, "no good")
    ]


def test_more_bad_rows_than_a_batch_holds_do_not_hide_the_good(world, scripts):
    world.configure(batch_size=5)
    scripts["pack"] = lambda inputs, **_: (
        Parcel([i.id]) for i in inputs if i.descriptor["Seed"] >= 12
    )
    world.fate = lambda job: FAILURE if seeds_of(job)[0] < 24 else None
    w = world.run(
        integers(30),
        step("a", packer=plugin("Scripted", script="pack"), hooks=retries(max_errors=1)),
    )
    assert world.counts(w)["a"] == {"Unassigned": 12, "Problematic": 12, "Processed": 6}


def test_feeding_an_input_again_adds_nothing(world, scripts):
    twice = [Input(descriptor={"Seed": 1, "k": 1.0}), Input(descriptor={"k": 1, "Seed": 1})]
    scripts["feed"] = lambda state, **_: [
        *twice,
        SetFeederState({"runs": state.get("runs", 0) + 1}),
    ]
    w = world.run(plugin("Scripted", script="feed"), step("a"))
    world.pass_time()
    world.settle()
    transformation = world.transformation(w, "a")
    assert (transformation.inputs, transformation.feeder.state) == ({"Processed": 1}, {"runs": 2})


def test_new_upstream_work_reopens_exhausted_edges(world):
    w = world.run(integers(2), step("a"), step("b"), step("c", initial_state="Paused"))
    assert world.transformation(w, "b").feeder.stopped_by == "exhaustion"
    assert (
        world.client.add_inputs(w, "a", [NewInput(descriptor={"Seed": s}) for s in (1, 99)]).count
        == 1
    )
    assert world.transformation(w, "b").feeder.enabled
    world.client.change_feeder(w, "items", "set", {"max_count": 4})
    world.client.resume(w, "c")
    world.settle()
    world.assert_completed(w)
    assert world.counts(w)["c"] == {"Processed": 5}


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
