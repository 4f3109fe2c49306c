"""Finalizing, archiving and cleaning."""

import pytest

from tests.support.documents import (
    TEXTS,
    action,
    group,
    integers,
    plugin,
    step,
    write_texts,
)
from tests.support.world import FOR_EVER
from tsworkers.model.requests import NewInput, Selection
from tsworkers.plugins import ActionResult, Verdict

PASSED, FAILED, PENDING = (
    Verdict(ActionResult(name), name) for name in ("Passed", "Failed", "Pending")
)


def checked(name, script, list_="Finalizing", **options):
    return step(name, actions={list_: [action("Scripted", script=script)]}, **options)


@pytest.fixture
def fixed(scripts):
    scripts.update({"fail": lambda **_: FAILED, "pend": lambda **_: PENDING})


def statuses(world, w):
    return {
        transformation.name: transformation.status
        for transformation in world.client.status(w).transformations
    }


def test_finalizing_runs_upstream_first_and_independent_transformations_side_by_side(world, fixed):
    steps = [step("a"), checked("left", "fail"), step("below"), step("right", source="a/out")]
    w = world.run(integers(1), *steps)
    assert statuses(world, w) == {
        "a": "Finalized",
        "left": "FinalizingBlocked",
        "below": "Finalizing",
        "right": "Finalized",
    }
    assert {a.result for a in world.client.actions(w) if a.member == "below"} == {None}
    assert world.client.status(w).needs_person
    world.client.mend_action(w, "rerun", "left")
    world.settle()
    world.client.mend_action(w, "force", "left")
    world.settle()
    world.assert_completed(w)


def test_a_pending_action_resumes_from_its_state(world, scripts):
    seen = []

    def count(state, **_):
        seen.append(state.get("n", 0))
        return (
            PASSED
            if len(seen) > 4
            else Verdict(ActionResult.PENDING, state={"n": min(seen[-1] + 1, 3)})
        )

    scripts["count"] = count
    w = world.run(integers(1), checked("a", "count"))
    assert (seen, world.status(w)) == ([0, 1, 2, 3], "Finalizing")
    world.pass_time()
    world.settle()
    world.assert_completed(w)


def test_reopening_returns_every_transformation_and_resets_the_results(world, scripts, fixed):
    w = world.run(integers(2), step("a"), checked("b", "fail"), step("c"))
    world.client.steer(w, "reopen")
    world.settle()
    assert (world.status(w), set(statuses(world, w).values())) == ("Active", {"Active"})
    assert "reopened" in [hold.kind for hold in world.client.why(w).holds]
    scripts["fail"] = lambda **_: PASSED
    world.client.add_inputs(w, "a", [NewInput(descriptor={"Seed": 9})])
    world.settle()
    world.assert_completed(w)
    assert world.counts(w)["c"] == {"Processed": 3}


def test_a_halted_workgraph_can_be_reopened_and_fed_again(world, scripts, fixed):
    w = world.run(
        plugin("Seeds", target_events=5, max_in_flight=2),
        step("a"),
        checked("b", "fail"),
        simulation=FOR_EVER,
    )
    world.client.steer(w, "halt")
    world.settle()
    world.client.steer(w, "reopen")
    scripts["fail"] = lambda **_: PASSED
    world.client.change_feeder(w, "items", "enable")
    for _ in range(5):
        world.settle()
        world.finish_jobs()
    world.settle()
    world.assert_completed(w)
    assert world.counts(w) == {"a": {"NotProcessed": 2, "Processed": 5}, "b": {"Processed": 5}}


def test_reconciliation_finds_a_file_that_came_late_and_rewind_feeds_it(world):
    lines = write_texts(world.directory, 3)
    w = world.start(TEXTS, step("a"), backend="workers")
    world.settle("feed")
    (world.directory / "data" / "0000a.txt").write_text("late\n")
    world.settle()
    (blocked,) = (hold for hold in world.client.why(w).holds if hold.kind == "blocked")
    assert "0000a.txt" in blocked.message
    world.client.steer(w, "reopen")
    world.client.change_feeder(w, "items", "rewind")
    world.settle()
    world.assert_completed(w)
    assert world.delivered(w, "a") == sorted([*lines, "late"])


def test_finalizing_notices_a_damaged_output_and_an_unsettled_input(world):
    w = world.run(
        integers(3),
        step("a"),
        step("b", initial_state="Paused"),
        step("c", packer=group(9), actions={"Finalizing": [action("EveryInputSettled")]}),
        backend="workers",
    )
    world.stored()[0].unlink()
    world.client.resume(w, "b")
    world.settle()
    assert world.client.write_off_inputs(w, "c", Selection(status="Unassigned")).count == 2
    world.client.write_off_inputs(w, "b")
    world.settle()
    for name, said in (
        ("CheckOutputFiles", "is missing from data"),
        ("EveryInputSettled", "2 inputs written off"),
    ):
        (failed,) = (a for a in world.client.actions(w) if a.result == "Failed")
        assert failed.name == name
        assert said in failed.message
        world.client.mend_action(w, "force")
        world.settle()
    assert world.status(w) == "Completed"


def bulk_rows(world):
    tables = (
        "inputs",
        "parcels",
        "partners",
        "shared_inputs",
        "counters",
        "counter_journal",
        "wakeups",
        "worker_jobs",
    )
    return {table for table in tables if world.sql(f"SELECT FROM {table} LIMIT 1")}


def test_archiving_keeps_the_outputs_and_the_record_and_nothing_else(world):
    world.configure(batch_size=2, slice_seconds=1e-6, archive_after_days=1)
    lines = write_texts(world.directory, 25)
    flaky = f'echo noise; mkdir {world.directory}/once && exit 1; cat "$@" > out.txt'
    w = world.run(TEXTS, step("a", flaky), step("b", packer=group(10)), backend="workers")
    world.assert_completed(w)
    world.sql(
        "UPDATE workgraphs SET status_since = status_since - interval '25 hours'; UPDATE wakeups SET due_at = now() WHERE role = 'steer'"
    )
    world.settle()
    assert world.status(w) == "Archived"
    assert (len(world.stored()), bulk_rows(world)) == (3, set())
    assert world.delivered(w, "b") == sorted(lines)
    assert world.client.audit(w).ok
    assert {a.result for a in world.client.actions(w) if a.list == "Archiving"} == {"Done"}
    assert list(world.client.log(w))[-1].new_status == "Archived"
    assert world.sql("SELECT count(DISTINCT file_id) FROM ancestry") == [(28,)]


def test_cancelling_removes_every_output_and_never_an_input(world):
    write_texts(world.directory, 5)
    w = world.run(
        TEXTS,
        step("a", 'echo noise; cat "$@" > out.txt'),
        step("b", initial_state="Paused"),
        step("c", source="a/out"),
        backend="workers",
    )
    assert len(world.stored()) == 15
    world.client.steer(w, "cancel")
    world.settle()
    assert world.status(w) == "Cancelled"
    assert (list(world.data.glob("*/*")), bulk_rows(world)) == ([], set())
    assert world.delivered(w, "c") == []
    assert len(list((world.directory / "data").iterdir())) == 5


def test_nothing_is_deleted_until_every_transformation_has_stopped(world):
    w = world.run(integers(2), step("a"), step("b"), simulation=FOR_EVER)
    world.finish_jobs()
    world.settle()
    world.client.steer(w, "cancel")
    world.settle("steer", "act")
    assert world.counts(w)["a"] == {"Processed": 2}
    world.settle()
    assert world.status(w) == "Cancelled"


def test_cleaning_blocks_on_a_file_that_a_live_workgraph_has_as_an_input(world):
    usable_workgraph = world.run(
        integers(1),
        step("a"),
        step("b", initial_state="Paused"),
        backend="workers",
        name="usable_workgraph",
    )
    (lfn,) = world.client.parcel(1).outputs
    borrower = world.start(
        integers(0),
        step("a"),
        step("b", initial_state="Paused"),
        backend="workers",
        name="borrower",
    )
    world.client.add_inputs(borrower, "b", [NewInput(lfn=lfn)])
    world.client.steer(usable_workgraph, "cancel")
    world.settle()
    assert statuses(world, usable_workgraph)["a"] == "CancellingBlocked"
    world.client.resume(borrower, "b")
    world.settle()
    world.client.mend_action(usable_workgraph, "rerun")
    world.settle()
    assert (world.status(usable_workgraph), world.delivered(borrower, "b")) == ("Cancelled", ["0"])


def test_archiving_can_block(world, fixed):
    w = world.run(integers(1), checked("a", "fail", "Archiving"))
    world.client.steer(w, "archive")
    world.settle()
    assert statuses(world, w) == {"a": "ArchivingBlocked"}
    world.client.mend_action(w, "force")
    world.settle()
    assert world.status(w) == "Archived"


def test_a_blocked_finalisation_can_be_cancelled(world, fixed):
    w = world.run(integers(1), step("a"), checked("b", "fail"), step("c"))
    world.client.steer(w, "cancel")
    world.settle()
    assert world.status(w) == "Cancelled"
