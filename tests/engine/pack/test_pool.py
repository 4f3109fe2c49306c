"""What a packer holds back, rejects and delays."""

from tests.support.documents import group, hook, integers, plugin, retries, step
from tests.support.world import FAILURE, seeds_of
from tsworkers.plugins import Delay, Input, Parcel, Reject

HOLDING = (plugin("Scripted", script="feed"), step("a", packer=group(20)))


def endless(count):
    """A feeder that has fed this many, and may have more later."""
    return lambda **_: [Input(descriptor={"Seed": n, "odd": n % 2}) for n in range(count)]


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
