import socket
import subprocess
import sys

import pytest

from tests.backends.sites import open_site
from tests.support.documents import EXAMPLES, lines_in, requires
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


@pytest.fixture
def deaf_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


def test_what_the_cwl_asks_for_reaches_slurm_for_each_parcel(world, monkeypatch, deaf_port):
    # A node that never comes up has the GPUs and the disk.
    nodes = {
        "GresTypes": "gpu",
        "NodeName": f"big NodeAddr=127.0.0.1 Port={deaf_port} CPUs=8 RealMemory=8000 TmpDisk=9000 Gres=gpu:4",
        "PartitionName": "big Nodes=big State=DOWN",
    }
    tool = requires(
        coresMin="$(inputs.items[0] + 1)",
        ramMin=700,
        tmpdirMin=1000,
        outdirMin=500,
        seconds=600,
        gpus=2,
    )
    with open_site(world, "slurm", monkeypatch, **nodes) as slurm:
        slurm.dispatch(2, tool=tool, partition="big")
        assert sorted(slurm.cluster.jobs("%c|%m|%d|%l|%b")) == [
            f"{cores}|700M|1500M|15:00|gres:gpu:2" for cores in (1, 2)
        ]


@pytest.mark.long
def test_a_site_that_declares_no_disk_or_gpus(slurm):
    [token] = slurm.dispatch(gpus=1)
    assert "Slurm refused it: Invalid generic resource" in slurm.outcome(token).reason
    slurm.dispatch(disk_mb=100, partition="closed")
    assert slurm.cluster.jobs("%d") == ["0"]
    [token] = slurm.dispatch(disk_mb=100)
    assert slurm.outcome(token).ending == "succeeded"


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


@pytest.mark.long
def test_slurm_says_how_much_memory_a_job_that_it_ended_had(world, monkeypatch):
    site = {"SelectTypeParameters": "CR_CPU_Memory", "DefMemPerNode": 3072}
    with open_site(world, "slurm", monkeypatch, **site) as slurm:
        started = world.signals / "started"
        [token] = slurm.dispatch(1, f"touch {started}; sleep 600")
        eventually(started.exists)
        slurm.cluster.clear()
        assert slurm.outcome(token).outgrown_mb == 3072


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
