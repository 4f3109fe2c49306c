import subprocess
import sys

import pytest

from tests.backends.sites import open_site
from tests.support.documents import EXAMPLES, lines_in
from tests.support.slurm import slurm_cluster
from tests.support.waiting import eventually
from tsworkers.backends.batch.slurm import Slurm, sighting
from tsworkers.job.batch_files import BatchFiles


@pytest.fixture
def slurm(world, monkeypatch):
    with open_site(world, "slurm", monkeypatch, MaxArraySize=4) as site:
        yield site


def test_requirements_reach_slurm_as_text(slurm):
    account = "a b;$(touch${IFS}x)\"'"
    slurm.configure(options=["--comment=from the settings"])
    slurm.dispatch(
        tool={"requirements": {"ResourceRequirement": {"coresMin": 2, "ramMin": 700}}},
        time_limit_seconds=61,
        priority=30,
        partition="closed",
        account=account,
    )
    assert slurm.cluster.jobs("%c|%m|%l|%y|%P|%a|%k") == [
        f"2|700M|2:00|70|closed|{account.lower()}|from the settings"
    ]


def test_arrays_shrink_to_the_limit(slurm):
    slurm.dispatch(10, partition="closed")
    assert slurm.queued() == 10


def test_a_refusal_fails_the_parcel_with_slurms_words(slurm):
    [token] = slurm.dispatch(partition="nowhere")
    outcome = slurm.outcome(token)
    assert outcome.ending == "failed"
    assert "Slurm refused it: invalid partition specified: nowhere" in outcome.reason


def test_an_interrupted_job_never_runs_twice(slurm):
    ledger = slurm.world.signals / "ledger"
    ledger.touch()
    tokens = slurm.dispatch(2, f"echo started | tee -a {ledger}; sleep 600")
    eventually(lambda: len(ledger.read_text().split()) == 2)
    first, second = sorted(slurm.cluster.jobs())
    slurm.cluster("scancel", first)
    slurm.cluster("scontrol", "update", f"JobId={second}", "Requeue=1")
    slurm.cluster("scontrol", "requeue", second)
    cancelled, requeued = map(slurm.outcome, tokens)
    assert (cancelled.ending, cancelled.reason) == ("lost", "somebody cancelled it in Slurm")
    assert cancelled.kept
    assert (requeued.ending, requeued.reason) == ("lost", "Slurm requeued it")
    assert len(ledger.read_text().split()) == 2


def test_a_node_that_is_given_a_job_again_does_not_run_it(slurm):
    ledger = slurm.world.signals / "ledger"
    [token] = slurm.dispatch(1, f"touch {ledger}", partition="closed")
    [directory] = slurm.spool.iterdir()
    batch_files = BatchFiles(directory, 0)
    batch_files.started.touch()
    subprocess.run([sys.executable, "-m", "tsworkers.job.node", directory, "0"], check=True)
    slurm.cluster.clear()
    assert slurm.outcome(token).reason == "it was interrupted, and requeued"
    assert not ledger.exists()


def test_slurm_may_know_why_a_payload_failed(slurm, monkeypatch):
    [token] = slurm.dispatch(1, "echo a child was killed; exit 1")
    [directory] = slurm.spool.iterdir()
    eventually(BatchFiles(directory, 0).outcome.exists)
    listing = {(directory.name, 0): sighting("1_0", "OUT_OF_MEMORY", "None")}
    monkeypatch.setattr(Slurm, "listing", lambda *_: listing)
    outcome = slurm.outcome(token)
    assert (outcome.ending, outcome.exceeded) == ("failed", "memory")
    assert "a child was killed" in outcome.log_tail


# Slurm takes minutes over a time-out, and needs cgroups to see a lack of memory.
@pytest.mark.parametrize(
    ("state", "ending", "exceeded"),
    [
        ("TIMEOUT", "failed", "time"),
        ("OUT_OF_MEMORY", "failed", "memory"),
        ("PREEMPTED", "lost", None),
        ("NODE_FAIL", "lost", None),
    ],
)
def test_slurms_endings(state, ending, exceeded):
    verdict = sighting("1_0", state, "None").verdict
    assert (verdict.ending, verdict.exceeded) == (ending, exceeded)


def test_run_from_a_login_node(new_home, tmp_path):
    with slurm_cluster() as cluster:
        home = new_home()
        home.env |= cluster.env
        report, _ = home(
            "run", EXAMPLES / "shout/shout.cwl", "--backend", "slurm", "--outdir", tmp_path / "out"
        )
        assert report["status"] == "Completed"
        assert len(cluster.jobs(states="all")) == sum(
            transformation["parcels"]["Done"] for transformation in report["transformations"]
        )
    texts = sorted(file.read_text().upper().strip() for file in (EXAMPLES / "shout/data").iterdir())
    assert lines_in(tmp_path / "out" / "merged") == texts
