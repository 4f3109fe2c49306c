"""A third party's plugin that declares its kind is treated as the built-in of that kind is."""

from tests.support.documents import action, group, integers, plugin, step


def test_a_reader_of_streams_is_fed_another_workgraphs_output_and_audited(world):
    world.run(integers(3), step("a"), backend="workers")
    feeder = plugin("Follow", workgraph="graph", output="a")
    w = world.run(feeder, step("b", packer=group(3)), name="second", backend="workers")
    world.assert_completed(w)
    assert world.delivered(w, "b") == world.delivered("graph", "a") != []
    world.sql("DELETE FROM inputs WHERE id = (SELECT max(id) FROM inputs)")
    assert "edge-exact" in [finding.check for finding in world.client.audit(w).findings]


def test_a_sign_off_is_given_with_approve(world):
    approving = [action("Countersign", role="boss")]
    w = world.run(integers(4, scouting_count=2), step("a"), approving=approving)
    (blocking,) = [a for a in world.client.actions(w) if a.commands]
    assert (blocking.name, blocking.commands, blocking.signer) == (
        "Countersign",
        ["approve"],
        "boss",
    )
    assert "sign-off" in [hold.kind for hold in world.client.why(w).holds]
    world.client.steer(w, "approve")
    world.settle()
    world.assert_completed(w)
