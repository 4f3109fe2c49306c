"""Inputs flowing from feeders along edges, and exhaustion following them."""

from tests.support.documents import TEXTS, group, integers, plugin, step, write_texts
from tests.support.world import FAILURE, FOR_EVER
from tsworkers.model.requests import NewInput
from tsworkers.plugins import Input, SetFeederState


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
    w = world.run(integers(4), *steps, step("both", source=["left/out", "right/out"], union=True))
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
