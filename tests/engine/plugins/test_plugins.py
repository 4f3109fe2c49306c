"""The plugin API, and plugins that misbehave."""

import asyncio
import sys

import pytest

from tests.support.documents import action, hook, integers, plugin, step
from tests.support.world import FAILURE
from tsworkers.model.errors import BadDocument
from tsworkers.plugins import (
    AcceptScout,
    Delay,
    Input,
    Parcel,
    Pause,
    Retry,
    SetFeederArgs,
    SetFeederState,
    Verdict,
)


def test_an_installed_extension_supplies_each_kind_of_plugin(world):
    options = {
        "hooks": {"Active": hook("StopAfter", count=99)},
        "actions": {"Finalizing": [action("AtLeast", count=2)]},
    }
    w = world.run(
        plugin("Ranges", total=45),
        step("a", packer=plugin("OddAndEven"), **options),
        backend="workers",
    )
    world.assert_completed(w)
    assert [parcel.input_count for parcel in world.client.parcels(w)] == [3, 2]
    versions = world.transformation(w, "a").plugins
    assert versions["feeder Ranges"] == versions["action AtLeast"] == "tsworkers-example 1.0.0"


def test_a_change_of_version_is_logged_once(world):
    w = world.start(integers(1), step("a"))
    world.sql(
        """UPDATE transformations SET plugins = plugins::jsonb || '{"packer PerInput": "old 0.9"}'"""
    )
    world.settle()
    assert [e.message for e in world.client.log(w) if "changed" in e.message] == [
        "packer PerInput changed from old 0.9 to tsworkers 0.1.0"
    ]


def test_defaults_come_from_the_installation_then_the_type_then_the_document(world):
    world.configure(
        defaults={
            "transformation": {
                "requirements_template": {"priority": 1, "cores": 2},
                "packer": plugin("FixedSize", group_size=2),
            }
        },
        types={
            "MC": {
                "transformation": {"requirements_template": {"priority": 5}},
                "workgraph": {
                    "approving": [
                        action("CheckSuccessRate", min_passed=9),
                        action("ManualApproval", role="boss"),
                    ]
                },
            }
        },
    )
    approving = [action("CheckSuccessRate", min_passed=2), action("ManualApproval")]
    w = world.start(
        integers(1), step("a"), step("b", packer=plugin("PerInput")), type="MC", approving=approving
    )
    a, b = world.client.status(w).transformations
    assert (a.packer.name, b.packer.name, a.requirements.priority, a.requirements.cores) == (
        "FixedSize",
        "PerInput",
        5,
        2,
    )
    assert [x.args for x in world.client.actions(w) if not x.member] == [
        {"role": "boss"},
        {"min_passed": 2},
        {},
    ]


def test_a_plugin_is_refused_where_it_does_not_belong(world):
    misplaced = {
        "hooks": {"Active": hook("RetryUntilMaxErrors")},
        "actions": {"Finalizing": [action("RemoveOutputFiles")]},
    }
    with pytest.raises(BadDocument) as refused:
        world.start(integers(1), step("a", **misplaced))
    assert [problem.rule for problem in refused.value.problems] == ["misplaced-plugin"] * 2


def stubborn(**_):
    while True:
        try:
            sys.modules["time"].sleep(10)
        except Exception:
            continue


async def hanging_async(**_):
    await asyncio.sleep(3600)
    yield


GOOD = Input(descriptor={"Seed": 1})
FAULTS = [
    ("feeder", lambda **_: 1 / 0, "raised ZeroDivisionError"),
    ("feeder", lambda **_: sys.exit(), "raised SystemExit"),
    ("feeder", stubborn, "did not answer within the deadline"),
    ("feeder", hanging_async, "did not answer within the deadline"),
    ("feeder", lambda **_: [GOOD, "a string"], "not a feeder's proposal"),
    ("feeder", lambda **_: [GOOD, Input()], "needs an LFN or a descriptor"),
    ("feeder", lambda **_: [GOOD, Input(descriptor={"n": float("nan")})], "cannot be stored"),
    ("feeder", lambda **_: [GOOD, Input("/" + "x" * 3000)], "1 to 2048 bytes"),
    ("feeder", lambda **_: [GOOD, SetFeederState({"at": object()})], "not JSON"),
    ("packer", lambda **_: [Parcel([1])], "which it was not offered"),
    (
        "packer",
        lambda inputs, **_: [Parcel([i.id for i in inputs]), Parcel([2])],
        "has already used",
    ),
    (
        "packer",
        lambda inputs, **_: [Parcel([i.id for i in inputs] + [3])],
        "input 3, which it was not offered",
    ),
    ("packer", lambda **_: [Parcel([])], "a parcel of 0 inputs"),
    ("packer", lambda inputs, **_: [Delay(next(inputs).id, -1)], "a delay of -1"),
    ("failure", lambda failed: [Retry([failed[0].id])], "left 1 inputs undecided"),
    ("failure", lambda failed: [Retry([1, 2, 3])], "input 3, which it was not given"),
    ("hook", lambda state: AcceptScout(), "not one of this hook's operations"),
    ("hook", lambda state: Pause("why not", member="stranger"), "`member` must be one of"),
    (
        "hook",
        lambda state: [Pause("first"), SetFeederArgs({"max_cont": 1})],
        "Did you mean 'max_count'",
    ),
]


@pytest.mark.parametrize(("kind", "script", "said"), FAULTS)
def test_a_faulty_plugin_writes_nothing_stalls_nobody_and_shows_in_status(
    world, scripts, kind, script, said
):
    world.configure(deadline_seconds=2)
    scripts["bad"] = script
    world.fate = lambda job: FAILURE if job.transformation_id == 1 else None
    scripted = plugin("Scripted", script="bad")
    options, unchanged = {
        "feeder": ({}, {}),
        "packer": ({"packer": scripted}, {"Unassigned": 2}),
        "failure": (
            {"hooks": {"HandleFailedInput": hook("ScriptedFailureHook", script="bad")}},
            {"Failed": 2},
        ),
        "hook": ({"hooks": {"Active": hook("Scripted", script="bad")}}, {"Problematic": 2}),
    }[kind]
    faulty = world.start(
        scripted if kind == "feeder" else integers(2), step("a", **options), name="faulty"
    )
    world.settle(until=lambda: world.errors)
    # Held off, however long the rest takes.
    world.sql("UPDATE wakeups SET not_before = now() + interval '1 hour' WHERE error IS NOT NULL")
    world.configure(deadline_seconds=120)
    world.assert_completed(world.run(integers(2), step("a"), name="sound"))
    report = world.client.status(faulty)
    (transformation,) = report.transformations
    assert (transformation.status, transformation.inputs) == ("Active", unchanged)
    assert said in (report.errors + transformation.errors)[0].message
    assert world.client.audit(faulty).ok


def test_a_plugin_that_keeps_failing_needs_a_person_and_recovers_once_mended(world, scripts):
    scripts["pack"] = lambda **_: 1 / 0
    w = world.run(integers(2), step("a", packer=plugin("Scripted", script="pack")))
    assert not world.client.status(w).needs_person
    for _ in range(6):
        world.pass_time()
        world.settle()
    assert world.client.status(w).needs_person
    scripts["pack"] = lambda inputs, **_: [Parcel([i.id for i in inputs])]
    world.pass_time()
    world.settle()
    world.assert_completed(w)
    assert world.transformation(w, "a").errors == []


@pytest.mark.parametrize(
    "script", [lambda **_: 1 / 0, lambda **_: "Passed", lambda **_: Verdict("Fine")]
)
def test_a_faulty_action_blocks_with_its_error(world, scripts, script):
    scripts["bad"] = script
    w = world.run(
        integers(1), step("a", actions={"Finalizing": [action("Scripted", script="bad")]})
    )
    assert world.transformation(w, "a").status == "FinalizingBlocked"
    assert [a.message.split()[:2] for a in world.client.actions(w) if a.result == "Failed"] == [
        ["action", "Scripted"]
    ]
