"""What a revision does to the workgraphs that use its line's outputs."""

import pytest

from tests.support.documents import TEXTS, plugin, write_texts
from tsworkers.model.errors import Refused

EDGE = plugin("Edge", workgraph="graph", output="a")
OUTPUTS = plugin("Query", step="a", watch=True)


def change(world):
    (world.directory / "data/0001.txt").write_text("changed\n")


def test_a_follower_is_held_until_it_is_revised_too(world, lab):
    write_texts(world.directory, 2)
    first = lab.run(TEXTS, lab.step("a"))
    follower = lab.run(EDGE, lab.step("f"), lab.step("g", initial_state="Paused"), name="follower")
    change(world)
    revision = world.client.revise(first).id
    world.client.resume(follower)
    lab.ran()
    world.settle()
    assert world.client.status(follower).needs_person
    assert (
        f"follows workgraph {first[-8:]}, which is superseded"
        in world.transformation(follower, "g").held
    )
    # It waits for the revision, which has not even started, or it would find nothing to take over.
    again = lab.revise(follower)
    lab.steer(revision, "start")
    world.pass_time()
    world.settle()
    world.client.resume(again)
    world.settle()
    assert (lab.ran(), lab.result(again, "g")) == ("afgg", ["changed", "line 0"])


def test_cancelling_the_revision_releases_the_follower_and_the_earlier_one(world, lab):
    lines = write_texts(world.directory, 2)
    first = lab.run(TEXTS, lab.step("a", initial_state="Paused"))
    follower = lab.run(EDGE, lab.step("f"), name="follower")
    revision = world.client.revise(first).id
    assert not world.client.status(first).needs_person
    with pytest.raises(Refused, match="superseded"):
        world.client.resume(first)
    lab.steer(revision, "cancel")
    assert world.client.status(first).needs_person
    world.client.resume(first)
    world.settle()
    assert lab.result(follower, "f") == lines


def test_a_query_that_took_a_superseded_file_is_held_and_keeps_it_from_deletion(world, lab):
    write_texts(world.directory, 2)
    first = lab.run(TEXTS, lab.step("a"))
    reader = lab.run(OUTPUTS, lab.step("r"), name="reader")
    second = lab.revise(first)
    world.client.delete(first)
    assert world.transformation(reader, "r").held is None
    change(world)
    lab.revise(second)
    assert "which is superseded" in world.transformation(reader, "r").held
    with pytest.raises(Refused, match=f"Nothing was deleted: workgraph {reader} needs"):
        world.client.delete(second)
    lab.ran()
    again = lab.revise(reader)
    lab.steer(again, "drain")
    assert (lab.ran(), lab.result(again, "r")) == ("r", ["changed", "line 0"])


def test_a_query_never_takes_its_own_lines_outputs(world, lab):
    lines = write_texts(world.directory, 2)
    lab.run(TEXTS, lab.step("a"))
    first = lab.run(plugin("Query", output="out"), lab.step("r"), name="reader")
    assert lab.result(lab.revise(first), "r") == lines


def test_an_edge_to_a_remainder_gets_only_what_that_delivers(world, lab):
    write_texts(world.directory, 2)
    first = lab.run(TEXTS, lab.step("a"))
    write_texts(world.directory, 3)
    lab.revise(first, remaining=True)
    assert lab.result(lab.run(EDGE, lab.step("f"), name="follower"), "f") == ["line 2"]
