"""A revision takes over each key's tree whole, and a file's ranges one by one."""

import pytest

from tests.support.documents import TEXTS, plugin, step, write_texts
from tests.support.merging import Contents, sheet, tree
from tests.support.world import FAILURE
from tsworkers.model.errors import Refused
from tsworkers.model.requests import Selection, Withdrawal

PARTIAL = "it makes a partial result for a tree that must run"


def revised(world, workgraph, **options):
    """The last step's plan, and the revision once it has run."""
    plan = world.client.plan_revision(workgraph, **options).transformations[-1]
    revision = world.client.revise(workgraph, start=True, **options).id
    world.settle()
    return (plan.reused, plan.reasons), revision


def test_a_new_file_redoes_only_its_own_keys_tree(world):
    contents = Contents(world)
    first = world.run(sheet(world, "xyxyxy"), step("m", packer=tree(2, keys=["sample"])))
    with (world.directory / "sheet.csv").open("a") as rows:
        (world.directory / "data" / "0006.txt").touch()
        rows.write("data/0006.txt,x,10\n")
    plan, second = revised(world, first)
    assert plan == (1, {"an input is new, or was not processed": 1, PARTIAL: 2})
    assert (contents.jobs, contents.delivered(second)) == (4 + 3, [[0, 2, 4, 6], [1, 3, 5]])
    world.client.delete(first)
    plan, third = revised(world, second)
    world.assert_completed(third)
    assert (plan, contents.jobs) == ((2, {}), 7)


def test_a_tree_is_redone_if_a_partial_result_is_withdrawn(world):
    contents = Contents(world)
    write_texts(world.directory, 5)
    first = world.run(TEXTS, step("m", packer=tree(2)))
    world.client.withdraw_files(Withdrawal(lfns=[next(iter(contents.made))]))
    assert len(world.client.status(first).tainted) == 1
    plan, second = revised(world, first)
    world.assert_completed(second)
    assert plan == (0, {"an output is withdrawn": 1, PARTIAL: 3})


def test_a_tree_that_went_without_an_input_is_redone_or_left_to_remaining(world):
    contents = Contents(world, lambda _, held: FAILURE if [2] in held else None)
    write_texts(world.directory, 6)
    first = world.run(TEXTS, step("m", packer=tree(2)))
    world.client.write_off_inputs(first, "m", Selection())
    world.settle()
    world.client.flush(first, "m")
    world.settle()
    assert contents.delivered(first) == [[0, 1, 4, 5]]
    contents.trouble = lambda *_: None
    _, rest = revised(world, first, remaining=True)
    assert contents.delivered(rest) == [[2, 3]]
    _, whole = revised(world, rest)
    assert contents.delivered(whole) == [[0, 1, 2, 3, 4, 5]]


def test_a_partial_result_is_never_taken_for_the_whole(world):
    contents = Contents(world)
    write_texts(world.directory, 2)
    watched = plugin("Files", glob="data/*.txt", watch=True, settle_seconds=0)
    first = world.run(watched, step("m", packer=tree(2, eager=True)))
    assert (contents.jobs, world.client.plan_revision(first).transformations[0].reused) == (1, 0)
    world.client.steer(first, "drain")
    world.settle()
    plan, second = revised(world, first)
    assert plan == (0, {"its tree can still grow": 1})
    (world.directory / "data" / "0002.txt").touch()
    world.client.steer(second, "drain")
    world.settle()
    assert contents.delivered(second) == [[0, 1, 2]]


def test_remaining_does_the_ranges_that_were_written_off_and_no_other_cut(world):
    world.fate = lambda job: FAILURE if job.inputs[0].descriptor["range"] == [4, 8] else None
    feeder = sheet(world, "x")
    first = world.run(feeder, step("r", packer=plugin("ByRange", size=4)))
    world.client.write_off_inputs(first, "r", Selection())
    world.settle()
    with pytest.raises(Refused, match="cuts its files"):
        world.client.submit(
            world.write(feeder, step("r", packer=plugin("ByRange", size=5))),
            backend="simulated",
            from_workgraph=first,
            remaining=True,
        )
    ran = []
    world.fate = lambda job: ran.append(job.inputs[0].descriptor["range"])
    _, rest = revised(world, first, remaining=True)
    world.assert_completed(rest)
    assert (ran, len(list(world.client.outputs(rest, "r")))) == ([[4, 8]], 1)
