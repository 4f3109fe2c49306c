"""Scouting and approval."""

import pytest

from tests.support.documents import TEXTS, action, group, hook, integers, plugin, step, write_texts
from tests.support.world import FAILURE, FOR_EVER, seeds_of
from tsworkers.model.errors import BadRequest, Refused
from tsworkers.model.jobs import Simulation
from tsworkers.plugins import ActionResult, Verdict

SIGN_OFF = [action("ManualApproval")]
SAMPLED = integers(20, scouting_count=4)


def test_approval_starts_what_was_held_and_redoes_nothing(world):
    steps = [
        step("a"),
        step("b", packer=group(3)),
        step("held", initial_state="Stopped"),
        step("paused", source="a/out", initial_state="Paused"),
    ]
    w = world.run(SAMPLED, *steps, approving=[action("CheckSuccessRate"), *SIGN_OFF])
    assert world.status(w) == "ApprovingBlocked"
    assert world.counts(w) == {
        "a": {"Processed": 4},
        "b": {"Processed": 4},
        "held": {},
        "paused": {},
    }
    assert [hold.commands for hold in world.client.why(w).holds if hold.kind == "sign-off"] == [
        [f"tsworkers approve {w[-8:]}"]
    ]
    world.client.pause(w, "b")
    world.client.steer(w, "approve")
    assert world.status(w) == "Approving"
    world.settle()
    assert {m.name: m.paused_by for m in world.client.status(w).transformations} == {
        "a": None,
        "b": "operator",
        "held": None,
        "paused": "document",
    }
    world.client.resume(w, "b")
    world.client.resume(w, "paused")
    world.settle()
    world.assert_completed(w)
    assert world.transformation(w, "a").parcels == {"Done": 20}


def test_without_an_approving_list_nothing_is_scouted_or_held_for_it(world):
    w = world.run(SAMPLED, step("a"), step("b", initial_state="Stopped"))
    assert world.client.status(w).history == ["New", "Active", "Finalizing", "Completed"]


def test_a_failing_scout_is_accepted_and_then_blocked(world):
    world.fate = lambda job: (
        FAILURE if job.transformation_id == 1 and seeds_of(job) == [0] else None
    )
    w = world.run(
        SAMPLED,
        step("a"),
        step("b", packer=group(10)),
        approving=[action("CheckSuccessRate"), *SIGN_OFF],
    )
    assert world.status(w) == "ApprovingBlocked"
    assert world.counts(w)["b"] == {"Processed": 3}, (
        "the remainder behind the quarantine was flushed"
    )
    with pytest.raises(Refused, match="by CheckSuccessRate, not by a sign-off: 3 of a's 6 jobs"):
        world.client.steer(w, "approve")
    world.client.mend_action(w, "rerun")
    world.settle()
    world.client.mend_action(w, "force", action="CheckSuccessRate")
    world.settle()
    results = [
        (a.name, a.result, bool(a.forced_by)) for a in world.client.actions(w) if not a.member
    ]
    assert results == [("CheckSuccessRate", "Passed", True), ("ManualApproval", "Failed", False)]


def test_a_ladder_is_climbed_from_its_first_stage(world):
    ladder = {"ScoutingToApproving": hook("ScoutInStages", stages=[200, 600])}
    w = world.run(
        plugin("Seeds", target_events=5000, events_per_seed=100),
        step("a"),
        approving=SIGN_OFF,
        hooks=ladder,
    )
    assert (world.status(w), world.counts(w)["a"]) == ("ApprovingBlocked", {"Processed": 6})
    climbed = [entry.message for entry in world.client.log(w) if "arguments set" in entry.message]
    assert climbed == [f"feeder arguments set: {{'scouting_events': {n}}}" for n in (200, 600)]


def test_an_extended_scout_goes_further_and_is_judged_afresh(world, scripts):
    verdicts = [
        Verdict(ActionResult.PENDING),
        Verdict(ActionResult.PASSED),
        Verdict(ActionResult.PASSED),
    ]
    scripts["judge"] = lambda **_: verdicts.pop(0)
    w = world.run(
        SAMPLED,
        step("a"),
        step("b"),
        approving=[action("Scripted", script="judge"), *SIGN_OFF],
        start=False,
    )
    world.client.steer(w, "start")
    world.settle(until=lambda: len(verdicts) == 2)
    assert world.status(w) == "Approving"
    world.client.extend_scout(w)
    world.settle()
    assert (world.status(w), world.counts(w)["b"]) == ("ApprovingBlocked", {"Processed": 8})
    with pytest.raises(BadRequest, match="already 8"):
        world.client.extend_scout(w, 5)
    world.client.extend_scout(w, 11)
    world.settle()
    assert (verdicts, world.counts(w)["b"]) == ([], {"Processed": 11})


def test_an_operator_can_end_a_scout_that_is_still_running(world):
    w = world.run(SAMPLED, step("a"), approving=[action("CheckSuccessRate")], simulation=FOR_EVER)
    assert world.status(w) == "Scouting"
    world.client.steer(w, "end-scout")
    world.settle()
    assert [a.result for a in world.client.actions(w) if not a.member] == ["Pending"]
    world.finish_jobs()
    world.settle()
    assert world.status(w) == "Active"


@pytest.mark.parametrize(("limit", "status"), [(1000, "Active"), (100, "ApprovingBlocked")])
def test_measured_needs_are_written_into_the_requirements(world, limit, status):
    hours = Simulation(duration_seconds=200 * 3600)
    w = world.run(
        SAMPLED,
        step("a"),
        approving=[action("EstimateResourceUsage", max_cpu_hours=limit)],
        simulation=hours,
    )
    world.finish_jobs()
    world.settle()
    assert (world.status(w), world.transformation(w, "a").requirements.expected_seconds) == (
        status,
        250 * 3600,
    )


@pytest.mark.parametrize("status", ["New", "Scouting", "Approving", "ApprovingBlocked"])
def test_it_can_be_cancelled_at_any_point_before_approval(world, status):
    w = world.start(
        SAMPLED,
        step("a"),
        step("b", initial_state="Stopped"),
        approving=SIGN_OFF,
        start=status != "New",
    )
    world.settle(until=lambda: world.status(w) == status)
    world.client.steer(w, "cancel")
    world.settle()
    assert world.client.status(w).history[-3:] == [status, "Cancelling", "Cancelled"]


def test_a_scouted_run_of_real_jobs_delivers_each_line_once(world):
    lines = write_texts(world.directory, 14)
    approving = [action("EstimateResourceUsage"), *SIGN_OFF]
    w = world.run(
        TEXTS, step("a"), step("b", packer=group(4)), approving=approving, backend="workers"
    )
    assert world.delivered(w, "b") == sorted(lines[:10])
    assert world.transformation(w, "a").requirements.memory_mb == 256
    world.client.steer(w, "approve")
    world.settle()
    world.assert_completed(w)
    assert world.delivered(w, "b") == sorted(lines)


def test_a_scout_is_not_taken_as_settled_before_its_first_feed(world):
    w = world.start(plugin("Seeds", target_events=50), step("a"), approving=SIGN_OFF)
    world.turn("feed", "pack", "dispatch", "complete")
    world.settle()
    assert (world.status(w), world.counts(w)["a"]) == ("ApprovingBlocked", {"Processed": 10})
