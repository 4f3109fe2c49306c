"""Which groups a revision takes over: short ones, whole ones, joins, and those that can still grow."""

import pytest

from tests.support.documents import (
    EXAMPLES,
    TEXTS,
    action,
    group,
    integers,
    plugin,
    step,
    write_texts,
)
from tests.support.world import seeds_of
from tsworkers.model.requests import NewFiles

WATCHED = plugin("Files", glob="data/*.txt", watch=True, settle_seconds=0)
ALL = plugin("All")


def add_text(world, name):
    (world.directory / "data" / f"{name}.txt").write_text(f"{name}\n")


def look_again(world):
    world.pass_time()
    world.settle()


def test_a_group_by_size_is_short_only_if_it_was_the_last(world, lab):
    write_texts(world.directory, 5)
    steps = [lab.step("a", packer=plugin("BySize", group_size="16 B"))]
    lab.run(TEXTS, *steps)
    assert lab.ran() == "aaa"
    add_text(world, "x")
    w = lab.run(TEXTS, *steps)
    assert (lab.ran(), len(lab.result(w, "a")), len(list(world.client.outputs(w, "a")))) == (
        "a",
        6,
        3,
    )


def test_a_new_file_reopens_only_its_own_runs_short_group(world, lab):
    write_texts(world.directory, 7)
    rows = [f"data/{n:04}.txt,{n % 2}\n" for n in range(7)]
    steps = [lab.step("a"), lab.step("b", packer=plugin("ByRun", group_size=5))]
    for count, expected in ((6, "aaaaaabb"), (7, "ab")):
        (world.directory / "sheet.csv").write_text("file,run\n" + "".join(rows[:count]))
        w = lab.run(plugin("Files", list="sheet.csv"), *steps)
        assert (lab.ran(), len(lab.result(w, "b"))) == (expected, count)


@pytest.mark.parametrize(("late", "ran"), [([], ""), (["x"], "abc")])
def test_while_a_feeder_watches_a_whole_group_is_taken_over_only_if_it_ends_the_same(
    world, lab, late, ran
):
    lines = write_texts(world.directory, 3)
    first = lab.run(WATCHED, lab.step("a"), lab.step("b", packer=ALL), lab.step("c"))
    lab.steer(first, "drain")
    assert lab.ran() == "aaabc"
    second = lab.revise(first)
    assert (lab.ran(), world.counts(second)["b"]) == ("", {"Unassigned": 3})
    for name in late:
        add_text(world, name)
    lab.steer(second, "drain")
    assert (lab.ran(), lab.result(second, "c")) == (ran, [*lines, *late])


def test_while_a_feeder_watches_the_lost_inputs_of_a_group_that_can_grow_are_made_again(world, lab):
    lines = write_texts(world.directory, 3)
    first = lab.run(WATCHED, lab.step("a"), lab.step("b", packer=group(2)))
    lab.steer(first, "drain")
    lab.steer(first, "archive")
    lab.ran()
    second = lab.revise(first)
    assert lab.ran() == "a"
    add_text(world, "x")
    lab.steer(second, "drain")
    assert (lab.ran(), lab.result(second, "b")) == ("ab", [*lines, "x"])


def test_a_join_with_ancestors_is_redone_only_for_a_changed_ancestor(world, tmp_path):
    world.add_storage("buffer")
    for n in range(3):
        for kind, parents in (("RAW", []), ("RECO", [str(tmp_path / f"RAW{n}")])):
            (file := tmp_path / f"{kind}{n}").write_text(f"{kind} {n}\n")
            new = NewFiles(
                storage="host", paths=[str(file)], metadata={"file_type": kind}, parents=parents
            )
            world.client.add_files(new)
    first = world.client.submit(EXAMPLES / "patterns/ancestry.cwl", start=True).id
    world.settle()
    (tmp_path / "RAW1").write_text("mended\n")
    world.client.add_files(NewFiles(storage="host", paths=[str(tmp_path / "RAW1")]))
    plan = {step.name: step for step in world.client.plan_revision(first).transformations}
    assert (plan["compare"].reused, plan["compare"].reasons) == (2, {"a partner changed": 1})
    second = world.client.revise(first, start=True).id
    world.settle()
    world.assert_completed(second)
    delivered = " ".join(world.delivered(second, "compared"))
    assert ("mended" in delivered, "RAW 1" in delivered) == (True, False)
    assert [world.transformation(second, name).reused for name in ("stage", "compare")] == [2, 2]


def test_the_seeds_that_made_up_for_a_shortfall_are_taken_over_too(world):
    ran = []

    def fate(job):
        ran.extend(seeds_of(job))
        short = {"action": "SPLIT", "SUCCESS": [{"data": {"events": 4}}]}
        return {job.inputs[0].id: short} if seeds_of(job) in ([1], [2]) else None

    world.fate = fate
    first = world.run(plugin("Seeds", target_events=30, events_per_seed=10), step("a"))
    assert sorted(ran) == [1, 2, 3, 4, 5]
    second = world.client.revise(first, start=True, arguments={"items": {"target_events": 50}}).id
    world.settle()
    world.assert_completed(second)
    assert (sorted(ran), world.transformation(second, "a").reused) == ([1, 2, 3, 4, 5, 6, 7], 5)


def test_a_feeder_that_only_a_target_stops_is_not_read_to_its_end(world, monkeypatch):
    monkeypatch.setattr("tsworkers.engine.revisions.outside.ENDLESS_MARGIN", 10)
    seeds = plugin("Seeds", target_events=2**50, batch=2, max_in_flight=2)
    first = world.run(seeds, step("a"), target={"output": "a", "files": 6})
    second = world.client.revise(first, start=True).id
    world.settle()
    world.assert_completed(second)
    assert world.transformation(second, "a").reused >= 6


def test_a_revision_scouts_its_changed_step_on_the_sample_alone(world, lab):
    feeder, hint = integers(6, scouting_count=2), {"approving": [action("ManualApproval")]}
    make = lab.step("a", 'echo "$@" > out.txt')
    lab.steer(lab.run(feeder, make, lab.step("b"), **hint), "approve")
    lab.ran()
    second = lab.run(feeder, make, lab.step("b", 'sed s/^/+/ "$1" > out.txt'), **hint)
    assert (world.status(second), lab.ran()) == ("ApprovingBlocked", "bb")
    lab.steer(second, "approve")
    assert (lab.ran(), lab.result(second, "b")) == ("bbbb", [f"+{n}" for n in range(6)])


def test_tiny_slices_take_over_groups_that_span_them(world):
    world.configure(batch_size=3, slice_seconds=1e-6)
    first = world.run(integers(40), step("a", packer=group(7)), step("b", packer=ALL))
    second = world.client.revise(first, start=True).id
    world.fate = lambda job: pytest.fail("no job is stale")
    world.settle()
    world.assert_completed(second)
    assert [each.reused for each in world.client.status(second).transformations] == [6, 1]
