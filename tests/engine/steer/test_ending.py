"""Drain, halt and targets, and the refusal of what is illegal."""

import pytest

from tests.support.documents import (
    action,
    group,
    hook,
    integers,
    plugin,
    retries,
    step,
)
from tests.support.world import FAILURE, FOR_EVER, seeds_of
from tsworkers.model.errors import Refused
from tsworkers.model.requests import WorkgraphCommand
from tsworkers.plugins import EnableFeeder


def test_a_drain_finishes_what_is_in_and_takes_no_more(world):
    w = world.run(
        plugin("Seeds", target_events=1000, max_in_flight=7),
        step("a"),
        step("b", packer=group(5)),
        simulation=FOR_EVER,
    )
    world.client.steer(w, "drain")
    for _ in range(2):
        world.finish_jobs()
        world.settle()
    world.assert_completed(w)
    assert world.counts(w) == {"a": {"Processed": 7}, "b": {"Processed": 7}}


def test_a_halt_writes_off_everything_that_waits_and_keeps_what_is_made(world, scripts):
    world.configure(batch_size=3)
    world.fate = lambda job: FAILURE if seeds_of(job) in ([0], [5]) else None
    w = world.run(
        integers(20),
        step("a", hooks=retries(max_errors=1)),
        step("b", packer=group(9)),
        simulation=FOR_EVER,
        slots=4,
    )
    world.finish_jobs()
    world.settle()
    world.sql("UPDATE simulated_jobs SET ends_at = now() WHERE parcel_id = 6")
    world.client.steer(w, "halt")
    world.settle()
    world.assert_completed(w)
    assert world.counts(w) == {"a": {"Processed": 3, "NotProcessed": 17}, "b": {"NotProcessed": 3}}
    assert world.sql("SELECT count(*) FROM simulated_jobs") == [(0,)]


def test_a_halt_does_not_wait_for_the_failure_hook(world, scripts):
    scripts["raise"] = lambda failed: 1 / 0
    world.fate = lambda job: FAILURE
    w = world.run(
        integers(2),
        step("a", hooks={"HandleFailedInput": hook("ScriptedFailureHook", script="raise")}),
    )
    assert world.counts(w)["a"] == {"Failed": 2}
    world.client.steer(w, "halt")
    world.settle()
    world.assert_completed(w)


def test_a_target_turns_the_feeder_off(world):
    feeder = plugin("Seeds", target_events=10**9, max_in_flight=4)
    w = world.run(feeder, step("a"), step("b", packer=group(2)), target={"output": "b", "files": 5})
    world.assert_completed(w)
    assert world.transformation(w, "a").feeder.stopped_by == "hook"
    assert 5 <= world.transformation(w, "b").parcels["Done"] < 20


def test_no_hook_turns_on_what_an_operator_turned_off(world, scripts):
    scripts["enable"] = lambda state: EnableFeeder()
    w = world.run(
        plugin("Seeds", target_events=9, max_in_flight=2),
        step("a", hooks={"Active": hook("Scripted", script="enable")}),
        simulation=FOR_EVER,
    )
    world.client.change_feeder(w, "items", "disable")
    world.finish_jobs()
    world.settle()
    world.assert_completed(w)
    assert world.counts(w)["a"] == {"Processed": 2}


def test_a_paused_transformation_holds_the_workgraph_only_while_it_has_work(world):
    w = world.run(integers(2), step("a"), step("b", initial_state="Paused"))
    assert world.status(w) == "Active"
    world.client.pause(w, "a")
    world.client.resume(w, "b")
    world.settle()
    world.assert_completed(w)


LEGAL = {
    "New": {"start", "cancel"},
    "Scouting": {"end-scout", "extend-scout", "cancel", "pause", "flush", "reset"},
    "Approving": {"extend-scout", "cancel", "pause", "flush", "reset"},
    "ApprovingBlocked": {"approve", "force", "extend-scout", "cancel", "pause", "flush", "reset"},
    "Active": {"drain", "halt", "cancel", "pause", "flush", "reset"},
    "Finalizing": {"reopen", "cancel"},
    "Completed": {"archive"},
    **dict.fromkeys(["Archiving", "Archived", "Cancelling", "Cancelled"], frozenset()),
}


@pytest.mark.parametrize("status", LEGAL)
def test_every_illegal_request_is_refused_with_the_state_and_what_is_possible(world, status):
    client = world.client
    w = world.start(integers(1), step("a"), approving=[action("ManualApproval")], start=False)
    commands = {
        "New": "cancel" if "Cancel" in status else "start",
        "ApprovingBlocked": "approve",
        "Completed": "archive",
    }
    while (now := world.status(w)) != status:
        client.steer(w, commands[now]) if now in commands else world.settle(
            until=lambda now=now: world.status(w) != now
        )
    requests = {
        command.value: lambda command=command: client.steer(w, command)
        for command in WorkgraphCommand
    }
    requests |= {
        "extend-scout": lambda: client.extend_scout(w),
        "pause": lambda: client.pause(w, "a"),
        "resume": lambda: client.resume(w, "a"),
        "flush": lambda: client.flush(w, "a"),
        "reset": lambda: client.reset_inputs(w, "a"),
        "force": lambda: client.mend_action(w, "force"),
    }
    before = list(client.log(w))
    for name in requests.keys() - LEGAL[status]:
        state = "Active" if name == "resume" and "pause" in LEGAL[status] else status
        with pytest.raises(Refused, match=rf"is {state}\b.*Possible now: \w"):
            requests[name]()
    assert list(client.log(w)) == before
