"""Copies and removals in a revision."""

from tests.support.documents import TEXTS, group, write_texts


def data(operation, files, **options):
    return {"id": operation, "operation": operation, "files": files, **options}


def reused(world, w):
    return {each.name: each.reused for each in world.client.status(w).transformations}


def test_inputs_that_the_line_removed_still_count_as_fed(world, lab):
    lines = write_texts(world.directory, 3)
    steps = lab.step("a"), lab.step("b", packer=group(2))
    hint = {"data_management": [data("remove", "items", allow_last_replica=True)]}
    first = lab.run(TEXTS, *steps, **hint)
    lab.steer(first, "archive")
    assert (lab.ran(), list((world.directory / "data").iterdir())) == ("aaabb", [])
    second = lab.revise(first)
    assert (lab.ran(), lab.result(second, "b")) == ("", lines)
    world.client.delete(first)
    world.settle()
    for name in "xy":
        (world.directory / f"data/{name}.txt").write_text(f"{name}\n")
    third = lab.run(TEXTS, *steps, **hint)
    assert (lab.ran(), lab.result(third, "b")) == ("aab", [*lines, "x", "y"])
    assert list((world.directory / "data").iterdir()) == []


def test_a_stale_job_whose_input_the_line_removed_is_put_before_a_person(world, lab):
    write_texts(world.directory, 1)
    removal = data("remove", "items", allow_last_replica=True)
    first = lab.run(TEXTS, lab.step("a"), data_management=[removal])
    second = lab.revise(first, redo=["a"])
    assert world.client.status(second).needs_person
    assert world.counts(second)["a"] == {"Problematic": 1}


def test_only_the_files_that_a_job_reads_again_are_staged_again(world, lab):
    world.add_storage("buffer")
    write_texts(world.directory, 3)
    staging = [
        data("replicate", "items", destination="buffer", packer=group(3)),
        data("remove", "items", storage="buffer", packer=group(3)),
    ]
    first = lab.run(TEXTS, lab.step("a", after=["replicate"]), data_management=staging)
    next(path for path in world.stored() if path.read_text() == "line 1\n").unlink()
    lab.ran()
    second = lab.revise(first)
    assert (lab.ran(), len(lab.result(second, "a")), world.stored("buffer")) == ("a", 3, [])
    assert world.transformation(second, "replicate").storages["buffer"].files == 1


def test_a_lost_copy_is_made_again_from_the_other_without_a_job(world, lab):
    world.add_storage("tape")
    lines = write_texts(world.directory, 2)
    first = lab.run(
        TEXTS, lab.step("a"), data_management=[data("archive", "a", destination="tape")]
    )
    world.stored("tape")[0].unlink()
    lab.ran()
    second = lab.revise(first)
    assert (lab.ran(), lab.result(second, "a"), len(world.stored("tape"))) == ("", lines, 2)
    assert reused(world, second) == {"a": 2, "archive": 1}


def test_a_removal_leaves_what_an_earlier_workgraph_still_delivers(world, lab):
    lines = write_texts(world.directory, 2)
    first = lab.run(TEXTS, lab.step("a"))
    second = lab.run(TEXTS, lab.step("a"), lab.step("b"), data_management=[data("remove", "a/out")])
    assert (lab.result(second, "b"), lab.result(first, "a")) == (lines, lines)
    lab.steer(second, "archive")
    world.client.delete(first)
    assert len(world.stored()) == 2
