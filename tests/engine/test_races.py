"""Races, made certain by running one side at a chosen point inside the other."""

import itertools
import threading
from contextlib import suppress

import pytest

from tests.support.documents import action, group, integers, plugin, retries, step
from tests.support.waiting import eventually
from tests.support.world import FAILURE, FOR_EVER, LOST, seeds_of
from tsworkers.db import locks, worker_jobs
from tsworkers.db.session import Session
from tsworkers.engine.feed.role import feed
from tsworkers.engine.restart import restart
from tsworkers.engine.work import Work
from tsworkers.model.errors import Refused, Unavailable
from tsworkers.model.jobs import Ending, Outcome
from tsworkers.model.statuses import Role
from tsworkers.plugins import Input, NoMoreInputs, Parcel, SetFeederState


@pytest.fixture
def before_batch(monkeypatch):
    """Calls `interfere` just before this thread's nth batch. Returns a list that fills when it has."""

    def arrange(n, interfere):
        batch, count, thread, done = Work.batch, itertools.count(), threading.current_thread(), []

        def raced(self, *args, **options):
            if threading.current_thread() is thread and next(count) == n:
                interfere()
                done.append(True)
            return batch(self, *args, **options)

        monkeypatch.setattr(Work, "batch", raced)
        return done

    return arrange


def during(monkeypatch, owner, name, before=None, after=None):
    """Runs something around the next call of a method."""
    original = getattr(owner, name)

    def raced(*args, **options):
        monkeypatch.setattr(owner, name, original)
        before and before()
        result = original(*args, **options)
        after and after()
        return result

    monkeypatch.setattr(owner, name, raced)


def submitted(world):
    return [parcel for (parcel,) in world.sql("SELECT parcel_id FROM simulated_jobs ORDER BY 1")]


@pytest.mark.parametrize(
    "command",
    [
        "halt",
        pytest.param("cancel", marks=pytest.mark.long),
        pytest.param("pause", marks=pytest.mark.long),
    ],
)
def test_a_command_between_any_two_batches_of_any_role(world, before_batch, monkeypatch, command):
    for n in itertools.count():
        failures = iter([FAILURE])
        world.fate = lambda job, failures=failures: next(failures, None)
        w = world.start(integers(2), step("a"), step("b", packer=group(2)))
        made = []

        def interfere(w=w, made=made):
            with suppress(Refused):
                world.client.pause(w, "a") if command == "pause" else world.client.steer(w, command)
                made.append(max((p.id for p in world.client.parcels(w, "a")), default=0))

        raced = before_batch(n, interfere)
        world.settle()
        monkeypatch.undo()
        if not (raced and made):
            break
        if command != "cancel":
            assert max((p.id for p in world.client.parcels(w, "a")), default=0) == made[0], (
                "it kept packing"
            )
        with suppress(Refused):
            world.client.resume(w, "a")
        world.settle()
        assert (world.status(w), submitted(world), world.errors) == (
            "Cancelled" if command == "cancel" else "Completed",
            [],
            [],
        )
        assert world.client.audit(w).ok
        if command == "pause":
            assert world.counts(w) == {"a": {"Processed": 2}, "b": {"Processed": 2}}
    assert n > 15


def test_a_stalled_dispatcher_keeps_its_parcels_from_the_restart_routine(world, monkeypatch):
    def meanwhile():
        restart(world.runtime)
        assert world.serve("dispatch", 1) == "left to the task that holds the mutex"
        assert world.transformation(w, "a").parcels == {"Reserved": 3}

    w = world.start(integers(3), step("a"), simulation=FOR_EVER)
    during(monkeypatch, world.backends["simulated"], "submit", before=meanwhile)
    world.settle()
    assert (world.transformation(w, "a").parcels, submitted(world)) == ({"Assigned": 3}, [1, 2, 3])


def fail():
    raise Unavailable("the scheduler hung up")


@pytest.mark.parametrize(
    ("when", "said"),
    [("after", "adopted 2 parcels and reset 0"), ("before", "adopted 0 parcels and reset 2")],
)
def test_a_submit_that_reports_failure_is_settled_by_its_tag(world, monkeypatch, when, said):
    w = world.start(integers(2), step("a"), simulation=FOR_EVER)
    during(monkeypatch, world.backends["simulated"], "submit", **{when: fail})
    world.settle(until=lambda: world.errors)
    assert world.transformation(w, "a").parcels == {"Reserved": 2}
    world.client.recover()
    world.settle()
    assert (world.transformation(w, "a").parcels, submitted(world)) == ({"Assigned": 2}, [1, 2])
    assert any(said in entry.message for entry in world.client.log(w))


def test_an_absent_job_is_waited_for_until_the_submit_deadline(world, monkeypatch):
    monkeypatch.setattr(world.backends["simulated"], "submit_deadline_seconds", 600)
    w = world.start(integers(1), step("a"))
    during(monkeypatch, world.backends["simulated"], "submit", before=fail)
    world.settle(until=lambda: world.errors)
    since = next(world.client.parcels(w)).status_since
    for _ in range(3):
        world.pass_time()
        world.settle()
    assert [(p.status, p.status_since) for p in world.client.parcels(w)] == [("Reserved", since)], (
        "polling must not renew its age"
    )
    world.sql("UPDATE parcels SET status_since = status_since - interval '601 s'")
    world.pass_time()
    world.settle()
    world.assert_completed(w)


def test_a_parcel_cancelled_while_reserved_needs_no_job_to_end(world, monkeypatch):
    w = world.start(integers(1), step("a"))
    during(monkeypatch, world.backends["simulated"], "submit", before=fail)
    world.settle(until=lambda: world.errors)
    world.client.cancel_parcel(1)
    world.settle()
    world.assert_completed(w)
    assert world.transformation(w, "a").parcels == {"Cancelled": 1}


def test_only_the_recorded_submissions_outcome_counts(world):
    w = world.run(integers(1), step("a"), simulation=FOR_EVER)
    world.sql(
        "INSERT INTO simulated_jobs SELECT 'other', parcel_id, transformation_id, now(), outcome FROM simulated_jobs"
    )
    world.report_ended(1)
    world.settle()
    assert (world.transformation(w, "a").parcels, submitted(world)) == ({"Assigned": 1}, [1])


def test_a_packer_that_lost_its_lock_can_no_longer_write(world, scripts):
    def overtaken(inputs, **_):
        ids = [input_.id for input_ in inputs]
        scripts["pack"] = lambda inputs, **_: [Parcel([input_.id]) for input_ in inputs]
        world.sql(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        world.pass_time()
        world.serve("pack", 1)
        yield Parcel(ids)

    scripts["pack"] = overtaken
    w = world.run(integers(3), step("a", packer=plugin("Scripted", script="pack")))
    world.pass_time()
    world.settle()
    world.assert_completed(w)
    assert (world.transformation(w, "a").parcels, len(world.errors)) == ({"Done": 3}, 1)


def test_an_output_that_commits_late_still_reaches_the_edge(world, monkeypatch):
    w = world.run(integers(2), step("a"), step("b"), simulation=FOR_EVER, slots=2)
    world.sql("UPDATE simulated_jobs SET ends_at = now()")
    commit, commits = Session.commit, itertools.count()

    def slowly(self):
        if next(commits) == 1:
            with world.runtime.database.session() as db:
                feed(Work(world.runtime, db), 2)
            assert (world.counts(w)["b"], world.transformation(w, "b").feeder.enabled) == ({}, True)
        commit(self)

    monkeypatch.setattr(Session, "commit", slowly)
    world.serve("complete", 1, wanted=True)
    world.settle()
    assert world.counts(w)["b"] == {"Assigned": 2}


@pytest.mark.parametrize("change", ["approve", "set", "rewind"])
def test_a_feed_under_way_cannot_undo_a_change_to_its_feeder(world, scripts, change):
    def stale(**_):
        scripts["feed"] = lambda **_: [
            Input(descriptor={"Seed": 1}),
            Input(descriptor={"Seed": 2}),
            NoMoreInputs(),
        ]
        if change == "approve":
            world.client.steer(w, "end-scout")
            world.turn("steer")
        else:
            world.client.change_feeder(
                w, "items", change, {"script": "feed"} if change == "set" else {}
            )
        yield from [Input(descriptor={"Seed": 1}), SetFeederState({"stale": True}), NoMoreInputs()]

    scripts["feed"] = stale
    approving = [action("CheckSuccessRate", min_passed=0)] if change == "approve" else []
    w = world.start(plugin("Scripted", script="feed"), step("a"), approving=approving)
    world.settle()
    world.assert_completed(w)
    assert (world.counts(w)["a"], world.transformation(w, "a").feeder.state) == (
        {"Processed": 2},
        {},
    )


def test_new_upstream_work_against_an_edge_that_is_about_to_report_exhaustion(world, before_batch):
    w = world.start(integers(1), step("a"), step("b"))
    world.turn("feed")
    world.settle("pack", "dispatch", "complete")
    raced = before_batch(0, lambda: world.client.change_feeder(w, "items", "set", {"max_count": 3}))
    world.serve("feed", 2, wanted=True)
    assert raced
    assert world.transformation(w, "b").feeder.enabled
    world.settle()
    assert world.counts(w)["b"] == {"Processed": 3}


def test_a_flush_that_finds_the_mutex_held_is_not_dropped(world, scripts):
    scripts["feed"] = lambda **_: [Input(descriptor={"Seed": 1})]
    w = world.run(plugin("Scripted", script="feed"), step("a", packer=group(5)))
    world.configure(slice_seconds=0.05)
    world.client.flush(w, "a")
    with world.runtime.database.session() as db, locks.mutex(db, Role.PACK, 1):
        world.turn("pack")
    assert world.counts(w)["a"] == {"Unassigned": 1}
    world.settle()
    assert world.counts(w)["a"] == {"Processed": 1}


@pytest.mark.parametrize("forced", [False, True])
def test_completing_waits_for_unreachable_storage_and_resumes(world, forced):
    w = world.start(integers(2), step("a"), backend="workers")
    world.settle("feed", "pack", "dispatch", "complete")
    world.run_jobs()
    with world.storage_unmounted():
        world.settle()
        transformation = world.transformation(w, "a")
        assert (transformation.parcels, transformation.errors[0].role) == (
            {"Completing": 2},
            "complete",
        )
    if forced:
        world.client.fail_parcel(1)
    world.pass_time()
    world.settle()
    world.assert_completed(w)
    assert (world.delivered(w, "a"), world.transformation(w, "a").parcels.get("Failed", 0)) == (
        ["0", "1"],
        forced,
    )


def test_an_output_that_vanishes_before_registration_is_made_again(world):
    w = world.start(integers(1), step("a"), backend="workers")
    world.settle("feed", "pack", "dispatch")
    world.run_jobs()
    world.stored()[0].unlink()
    world.settle()
    assert (world.delivered(w, "a"), world.transformation(w, "a").parcels) == (
        ["0"],
        {"Failed": 1, "Done": 1},
    )


def test_a_lease_is_renewable_until_reaped_and_a_reaped_job_no_longer_counts(world):
    world.start(integers(1), step("a"), backend="workers")
    world.settle("feed", "pack", "dispatch")
    with world.runtime.database.session() as db:
        worker_jobs.claim(db, worker_jobs.Claimant("jobs", "w", "1-1", 1, 1000), lease=0)
        ((token,),) = world.sql("SELECT token FROM worker_jobs")
        assert worker_jobs.reap(db, 600, LOST) == []
        assert worker_jobs.renew_if_running(db, token, lease=0)
        world.sql(
            "UPDATE worker_jobs SET suspected_at = pg_postmaster_start_time() - interval '1 hour'"
        )
        assert worker_jobs.reap(db, 600, LOST) == [], "a suspicion from before an outage is void"
        assert worker_jobs.reap(db, 0, LOST) == [1]
        assert not worker_jobs.renew_if_running(db, token, lease=60)
        assert not worker_jobs.end_if_running(db, {token: Outcome(ending=Ending.SUCCEEDED)})


def test_commands_and_roles_in_real_parallel_never_deadlock(world, monkeypatch):
    # Threads cannot have the deadline's signal.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("signal.setitimer", lambda *_: (0, 0))
    world.configure(batch_size=20, slice_seconds=0.02)
    world.fate = lambda job: FAILURE if job.parcel_id % 5 == 0 and seeds_of(job) else None
    patient = retries(backoff_seconds=0, max_errors=99)
    steps = [
        step("a", hooks=patient),
        step("b", packer=group(3), hooks=patient),
        step("c", source="items", hooks=patient),
    ]
    w = world.start(plugin("Seeds", target_events=300, max_in_flight=50), *steps)
    stop, crashes = threading.Event(), []

    def keep(doing):
        try:
            while not stop.wait(0.002):
                with suppress(Refused):
                    doing()
        except BaseException as error:
            crashes.append(error)

    def meddle():
        world.client.pause(w, "b")
        world.client.resume(w, "b")
        world.client.flush(w, "b")
        world.client.change_feeder(w, "items", "set", {"batch": 25})
        world.client.recover()
        stop.wait(0.2)

    roles = [
        lambda role=role: world.turn(*role)
        for role in (["feed", "steer", "act"], ["pack"], ["dispatch"], ["complete"], [])
    ]
    threads = [threading.Thread(target=keep, args=(doing,)) for doing in (meddle, *roles)]
    for thread in threads:
        thread.start()
    try:
        eventually(lambda: crashes or world.counts(w)["b"].get("Processed") == 300, timeout=200)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert (crashes, world.errors) == ([], [])
    world.settle()
    world.assert_completed(w)
