"""What both batch backends must do when dispatchers die and schedulers misbehave."""

import os
import signal
from collections import Counter

import pytest

from tests.support.documents import ECHO, TEXTS, indexed, integers, step, write_texts
from tests.support.waiting import eventually
from tsworkers.backends.batch.htcondor import HTCondor
from tsworkers.backends.batch.slurm import Slurm
from tsworkers.model.errors import Unavailable

SCHEDULERS = {"slurm": Slurm, "htcondor": HTCondor}


def kill_a_dispatcher(batch, *, after_submitting):
    scheduler, transformation_id = SCHEDULERS[batch.name], batch.transformation_id()
    submit = scheduler.submit

    def submit_and_die(*arguments):
        if after_submitting:
            submit(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    batch.world.runtime.database.close()
    if not (child := os.fork()):
        try:
            scheduler.submit = submit_and_die
            batch.world.serve("dispatch", transformation_id)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert {status for (status,) in batch.world.sql("SELECT status FROM parcels")} == {"Reserved"}
    eventually(lambda: not batch.world.sql("SELECT FROM pg_locks WHERE locktype = 'advisory'"))


def recoveries(batch):
    return [
        m for (m,) in batch.world.sql("SELECT message FROM log WHERE message LIKE 'recovery%%'")
    ]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_dispatcher_leaves_one_job_for_each_parcel(batch):
    world, ledger = batch.world, batch.world.signals / "ledger"
    workgraph = batch.pack(2, f'echo "$1" >> {ledger}; {ECHO}')

    # Before the scheduler heard of them: they wait out the deadline, and are then reset.
    kill_a_dispatcher(batch, after_submitting=False)
    abandoned = batch.tokens()
    world.serve("dispatch", batch.transformation_id())
    assert (batch.tokens(), recoveries(batch)) == (abandoned, [])
    world.sql(
        """
        UPDATE parcels SET status_since = status_since - interval '1 day';
        UPDATE batch_jobs SET submitted_at = submitted_at - interval '1 day'
        """
    )
    world.pass_time()

    # Just after it accepted them: they are adopted.
    kill_a_dispatcher(batch, after_submitting=True)
    world.serve("dispatch", batch.transformation_id())
    batch.finish(workgraph)
    assert recoveries(batch) == [
        "recovery adopted 0 parcels and reset 2",
        "recovery adopted 2 parcels and reset 0",
    ]
    assert sorted(ledger.read_text().split()) == world.delivered(workgraph, "only")
    assert len(ledger.read_text().split()) == 2
    assert not list(batch.spool.iterdir())


def test_a_thousand_parcels_take_a_handful_of_calls(batch, monkeypatch):
    calls, scheduler = Counter(), SCHEDULERS[batch.name]
    for name in ("submit", "listing", "remove"):

        def counted(*arguments, name=name, call=getattr(scheduler, name)):  # noqa: B008
            calls[name] += 1
            return call(*arguments)

        monkeypatch.setattr(scheduler, name, counted)
    batch.close()
    batch.configure(listing_seconds=3600)
    tokens = batch.dispatch(1000)
    assert (batch.queued(), calls) == (1000, {"submit": 1})

    # However often an hour-old submission is polled, the queue is listed once.
    batch.world.sql("UPDATE batch_jobs SET submitted_at = now() - interval '1 hour'")
    assert [batch.ended() for _ in range(10)] == [{}] * 10
    assert calls == {"submit": 1, "listing": 1}

    with batch.backend() as backend:
        backend.cancel(tokens)
    eventually(lambda: not batch.queued())
    batch.configure(listing_seconds=0.001)
    assert Counter(outcome.ending for outcome in batch.ended().values()) == {"cancelled": 1000}
    assert calls == {"submit": 1, "listing": 3, "remove": 1}


def test_only_a_long_absence_loses_a_job(batch, monkeypatch):
    batch.close()
    batch.configure(listing_seconds=0.001, missing_seconds=3600)
    [token] = batch.dispatch()

    def an_hour_passes():
        batch.world.sql("UPDATE batch_jobs SET doubted_at = doubted_at - interval '1 hour'")

    with batch.cluster.unreachable():
        for _ in range(2):
            with pytest.raises(Unavailable, match="cannot be used"):
                batch.ended()
            an_hour_passes()

    for _ in range(2):
        with monkeypatch.context() as blind:
            blind.setattr(SCHEDULERS[batch.name], "listing", lambda *_: {})
            assert batch.ended() == {}
        assert batch.ended() == {}
        an_hour_passes()

    batch.cluster.clear()
    batch.configure(missing_seconds=0.001)
    outcome = batch.outcome(token)
    assert outcome.ending == "lost"
    assert "vanished" in outcome.reason or "cancelled it in Slurm" in outcome.reason


def test_parcels_wait_for_an_unreachable_scheduler(batch):
    batch.pack()
    with batch.cluster.unreachable():
        batch.world.settle("dispatch")
    [error] = batch.world.errors
    assert isinstance(error, Unavailable)
    assert batch.world.sql("SELECT status FROM parcels") == [("Reserved",)]
    assert batch.ended() == {}


def test_a_held_job_is_waited_for_and_then_removed(batch):
    batch.close()
    batch.configure(listing_seconds=0.001)
    [token] = batch.dispatch()
    if batch.name == "slurm":
        batch.cluster("scontrol", "hold", *batch.cluster.jobs())
    else:
        batch.cluster.act("Hold")
    assert batch.ended() == batch.ended() == {}
    batch.configure(held_seconds=0.001)
    outcome = batch.outcome(token)
    assert (outcome.ending, outcome.exceeded) == ("lost", None)
    assert "held" in outcome.reason.lower()
    eventually(lambda: not batch.queued())


def test_setup_runs_first_and_its_failure_is_explained(batch, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "secret")
    batch.configure(setup='echo "no module, password: $DATABASE_PASSWORD."\nfalse')
    [token] = batch.dispatch()
    outcome = batch.outcome(token)
    assert outcome.ending == "lost"
    assert f"check {batch.name}.setup" in outcome.reason
    assert outcome.log_tail == "no module, password: .\n"


@pytest.mark.long
def test_a_retry_doubles_what_the_site_gave_by_default(batch):
    default = {"options": ["--mem=3072"]}, {"commands": {"request_memory": "3072"}}
    batch.configure(**default[batch.name == "htcondor"])
    script = '[ "$1" -gt 256 ] || kill -9 $$; echo "$1" > out.txt'
    tool = {"arguments": ["$(runtime.ram)"]}
    only = step("a", script, tool=tool, requirements_template={"disk_mb": 10})
    workgraph = batch.world.start(integers(1), only, backend=batch.name)
    batch.finish(workgraph)
    assert batch.world.delivered(workgraph, "a") == ["6144"]


def test_a_file_that_changes_after_submission_does_not_count_on_any_node(batch):
    world = batch.world
    write_texts(world.directory, 3)
    for file in list((world.directory / "data").iterdir()):
        file.with_suffix(".txt.idx").write_text("index\n")
    go = world.signals / "go"
    script = f'until [ -e {go} ]; do sleep 0.1; done; echo $(cat "$1" "$1.idx") > out.txt; chmod +x out.txt'
    w = world.start(TEXTS, step("a", script, tool=indexed(".idx")), backend=batch.name)
    (world.directory / "data/0000.txt").write_text("line X\n")
    world.settle("feed", "pack", "dispatch")
    (world.directory / "data/0001.txt.idx").write_text("newer\n")
    go.touch()

    def judged():
        world.pass_time()
        world.settle()
        return world.counts(w)["a"] == {"Processed": 1, "Problematic": 2}

    eventually(judged)
    assert [input_.reason for input_ in world.client.inputs(w, "a")] == [
        "its file has changed since it was recorded",
        "its file has a secondary file that has changed since it was recorded",
        None,
    ]
    world.client.reset_inputs(w, "a")
    batch.finish(w)
    assert world.delivered(w, "a") == ["line 1 newer", "line 2 index", "line X index"]
    assert all(file.executable for file in world.client.outputs(w, "a"))
