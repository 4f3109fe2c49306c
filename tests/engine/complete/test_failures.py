"""Failed jobs, status reports, splits and quarantine."""

import pytest

from tests.support.documents import group, hook, integers, plugin, retries, step
from tests.support.world import FAILURE, FOR_EVER, LOST, seeds_of
from tsworkers.model.errors import Refused
from tsworkers.model.jobs import Simulation
from tsworkers.model.requests import Selection
from tsworkers.plugins import Split

SUCCESS = {"action": "SUCCESS"}
RANGES = plugin("Ranges", total=16, width=8)


def test_one_poison_input_quarantines_only_itself(world):
    sizes = []

    def fate(job):
        if 5 in seeds_of(job):
            sizes.append(len(job.inputs))
            return FAILURE
        return None

    world.fate = fate
    w = world.run(integers(16), step("a", packer=group(8)))
    assert sizes == [8, 8, 4, 2, 1]
    assert world.counts(w)["a"] == {"Processed": 15, "Problematic": 1}
    assert world.status(w) == "Active"


def test_retries_back_off_from_one_second(world):
    world.fate = lambda job: FAILURE
    w = world.start(integers(1), step("a"))
    waits = []
    for _ in range(2):
        world.settle("feed", "pack", "dispatch", "complete")
        waits += world.sql(
            "SELECT ceil(extract(epoch FROM delayed_until - status_since) - 0.9) FROM inputs JOIN parcels p ON p.id = parcel_id"
        )[0]
        world.pass_time()
    assert waits == [1, 2]
    world.settle()
    assert world.transformation(w, "a").parcels == {"Failed": 3}


def test_a_reset_restores_the_whole_retry_budget(world):
    world.fate = lambda job: FAILURE
    w = world.run(integers(2), step("a"))
    assert world.client.reset_inputs(w, "a", Selection(where={"Seed": 1})).count == 1
    assert [i.error_count for i in world.client.inputs(w, "a")] == [3, 0]
    world.settle()
    assert world.transformation(w, "a").parcels == {"Failed": 9}
    world.fate = lambda job: None
    assert world.client.reset_inputs(w, "a", Selection(cause="another")).count == 0
    assert world.client.reset_inputs(w, "a", Selection(cause="broke")).count == 2
    world.settle()
    world.assert_completed(w)


def test_lost_jobs_have_their_own_larger_budget(world):
    world.fate = lambda job: LOST
    w = world.run(integers(1), step("a", hooks=retries(max_lost=7)))
    (lost,) = world.client.inputs(w, "a")
    assert (lost.status, lost.error_count, lost.lost_count) == ("Problematic", 0, 7)


def test_a_mixed_report_settles_every_input_with_a_recovery_parcel(world):
    split = {
        "action": "SPLIT",
        "SUCCESS": [{"data": {"half": 1}}],
        "FAILURE": [{"data": {"half": 2}}],
    }
    entries = [SUCCESS, {"action": "FAILURE"}, {"action": "NOT_TRIED"}, split]
    world.fate = lambda job: dict(zip((i.id for i in job.inputs), entries, strict=True))
    w = world.start(integers(4), step("a", packer=group(4)), step("b"))
    world.settle("feed", "pack", "dispatch")
    world.fate = lambda job: None
    world.turn("complete")

    found = [
        (i.descriptor, i.status, i.error_count, i.parent_id, i.mask)
        for i in world.client.inputs(w, "a")
    ]
    assert found == [
        ({"Seed": 0}, "Processed", 0, None, None),
        ({"Seed": 1}, "Unassigned", 1, None, None),
        ({"Seed": 2}, "Unassigned", 0, None, None),
        ({"Seed": 3}, "Split", 0, None, None),
        ({"Seed": 3, "half": 1}, "Processed", 0, 4, ["half"]),
        ({"Seed": 3, "half": 2}, "Unassigned", 0, 4, ["half"]),
    ]
    partial, recovery = (world.client.parcel(p.id) for p in world.client.parcels(w, "a"))
    assert (partial.status, partial.outputs) == ("PartiallyDone", [])
    assert (recovery.status, recovery.recovers_id, len(recovery.outputs)) == ("Done", partial.id, 1)
    assert [i.id for i in recovery.inputs] == [1, 5]
    world.settle()
    world.assert_completed(w)
    assert not any("half" in i.descriptor for i in world.client.inputs(w, "b"))


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        ({1: SUCCESS}, "omits an input"),
        ({1: SUCCESS, 2: SUCCESS, 99: SUCCESS}, "not in the parcel"),
        ({1: {"action": "FAILURE"}, 2: {"action": "NOT_TRIED"}}, "credits nothing"),
        ({1: SUCCESS, 2: {"action": "SPLIT"}}, "into nothing"),
        (
            {1: SUCCESS, 2: {"action": "SPLIT", "FAILURE": [{"data": {"Seed": 0}}]}},
            "repeats an existing",
        ),
        (
            {1: SUCCESS, 2: {"action": "SPLIT", "FAILURE": [{"data": {"k": 1}}] * 2}},
            "repeats an existing",
        ),
        (
            {1: SUCCESS, 2: {"action": "SPLIT", "FAILURE": [{"lfn": "/x", "data": {"k": 1}}]}},
            "other than its parent",
        ),
        (
            {1: SUCCESS, 2: {"action": "SPLIT", "FAILURE": [{"data": {"k": "x" * 70_000}}]}},
            "at most 65536 bytes",
        ),
    ],
)
def test_a_bad_report_fails_its_own_parcel_whole(world, report, reason):
    world.fate = lambda job: report if job.parcel_id == 1 else None
    w = world.run(integers(4), step("a", packer=group(2)))
    (failed,) = world.client.parcels(w, "a", "Failed")
    assert reason in failed.reason
    world.assert_completed(w)
    assert world.counts(w)["a"] == {"Processed": 4}


def test_split_on_failure_narrows_a_range_to_the_bad_entry(world):
    world.fate = lambda job: FAILURE if 5 in range(*job.inputs[0].descriptor["range"]) else None
    w = world.run(RANGES, step("a", hooks={"HandleFailedInput": hook("SplitOnFailure")}))
    leaves = {
        tuple(i.descriptor["range"]): i.status
        for i in world.client.inputs(w, "a")
        if i.status != "Split"
    }
    assert leaves == dict.fromkeys([(0, 4), (4, 5), (6, 8), (8, 16)], "Processed") | {
        (5, 6): "Problematic"
    }
    assert world.client.audit(w).ok


def test_a_hook_split_that_repeats_an_input_quarantines_the_parent(world, scripts):
    scripts["split"] = lambda failed: [Split(i.id, [{"Seed": 1}]) for i in failed]
    world.fate = lambda job: FAILURE if seeds_of(job) == [0] else None
    w = world.run(
        integers(2),
        step("a", hooks={"HandleFailedInput": hook("ScriptedFailureHook", script="split")}),
    )
    (held,) = world.client.inputs(w, "a", Selection(status="Problematic"))
    assert "repeats an existing input" in held.reason


def test_a_high_failure_rate_pauses_until_someone_resumes(world):
    world.fate = lambda job: FAILURE
    pausing = retries(max_errors=50) | {"Active": hook("PauseOnFailureRate", min_parcels=5)}
    w = world.run(integers(10), step("a", hooks=pausing))
    assert world.transformation(w, "a").paused_by == "hook"
    assert [e.author for e in world.client.log(w) if e.new_status == "Paused"] == [
        "hook PauseOnFailureRate"
    ]
    world.fate = lambda job: None
    world.client.resume(w, "a")
    world.settle()
    world.assert_completed(w)


def test_cancelling_parcels_writes_off_their_inputs(world):
    w = world.run(integers(3), step("a"), simulation=FOR_EVER, slots=1)
    running, waiting, _ = world.client.parcels(w)
    with pytest.raises(Refused, match="is Assigned. Possible now: parcels cancel"):
        world.client.fail_parcel(running.id)
    world.client.cancel_parcel(running.id)
    world.client.cancel_parcel(waiting.id)
    world.settle()
    world.finish_jobs()
    world.settle()
    world.assert_completed(w)
    assert world.counts(w)["a"] == {"NotProcessed": 2, "Processed": 1}
    with pytest.raises(Refused, match="Completed"):
        world.client.cancel_parcel(running.id)


def test_a_scouted_simulation_with_half_its_jobs_failing_processes_each_leaf_once(world):
    feeder = plugin(
        "Seeds", target_events=30_000, events_per_seed=100, scouting_events=2000, max_in_flight=9000
    )
    patient = retries(max_errors=60)
    w = world.run(
        feeder,
        step("simulate", hooks=patient),
        step("reconstruct", packer=group(5), hooks=patient),
        step("merge", packer=group(10), hooks=patient),
        approving=[{"action": "CheckSuccessRate", "args": {"min_success_rate": 0.01}}],
        simulation=Simulation(failure_rate=0.5, partial_rate=0.2, seed=1),
    )
    world.assert_completed(w)
    assert world.client.status(w).history == [
        "New",
        "Scouting",
        "Approving",
        "Active",
        "Finalizing",
        "Completed",
    ]
    simulate = world.transformation(w, "simulate")
    assert simulate.parcels["Failed"] > 200
    assert simulate.parcels["PartiallyDone"] > 20
    assert world.sql(
        "SELECT sum(events) FROM inputs WHERE transformation_id = 1 AND status = 'Processed'"
    ) == [(30_000,)]
    claims = world.sql("SELECT unnest(input_ids) FROM parcels WHERE status = 'Done' ORDER BY 1")
    assert claims == world.sql("SELECT id FROM inputs WHERE status <> 'Split' ORDER BY 1")
    assert world.stored() == []
