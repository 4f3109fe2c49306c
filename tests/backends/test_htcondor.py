import pytest

from tests.backends.sites import open_site
from tests.support.documents import requires
from tests.support.waiting import eventually
from tsworkers.backends.batch.htcondor import sighting


@pytest.fixture
def htcondor(world, monkeypatch):
    with open_site(
        world,
        "htcondor",
        monkeypatch,
        MAX_JOBS_PER_SUBMISSION=3,
        MAX_JOBS_PER_OWNER=8,
        SUBMIT_REQUIREMENT_NAMES="Small",
        SUBMIT_REQUIREMENT_Small="RequestCpus < 64",
        SUBMIT_REQUIREMENT_Small_REASON='"too many cores"',
    ) as site:
        yield site


def test_requirements_reach_htcondor_and_nothing_else_does(htcondor):
    htcondor.close()
    htcondor.dispatch(cores=2, memory_mb=700, time_limit_seconds=61, priority=30, account="lhcb")
    [ad] = htcondor.cluster.jobs()
    names = ("RequestCpus", "RequestMemory", "AllowedExecuteDuration", "JobPrio", "AcctGroup")
    assert [ad[name] for name in names] == [2, 700, 121, 30, "lhcb"]

    [token] = htcondor.dispatch(account="x\nexecutable = $ENV(HOME)")
    assert "an account may hold only" in htcondor.outcome(token).reason
    [token] = htcondor.dispatch(cores=64)
    assert "too many cores" in htcondor.outcome(token).reason
    assert htcondor.queued() == 1


def test_what_the_cwl_asks_for_reaches_htcondor_for_each_parcel(htcondor):
    htcondor.close()
    ram = "$(300 * (inputs.items[0] + 1))"
    htcondor.dispatch(2, tool=requires(coresMin=2, ramMin=ram, outdirMin=500, seconds=600, gpus=2))
    names = ("RequestMemory", "RequestCpus", "RequestDisk", "RequestGPUs", "AllowedExecuteDuration")
    # The files that HTCondor carries add a megabyte to the disk.
    assert sorted([ad.eval(name) for name in names] for ad in htcondor.cluster.jobs()) == [
        [memory, 2, 501 * 1024, 2, 960] for memory in (300, 600)
    ]


def test_submissions_shrink_to_the_limits(htcondor):
    htcondor.close()
    htcondor.pack(10)
    htcondor.world.settle("dispatch")
    [error] = htcondor.world.errors
    assert "takes no more jobs for now" in str(error)
    with htcondor.backend() as backend:
        assert len(backend.find(htcondor.tokens())) == htcondor.queued() == 8
    assert htcondor.ended() == {}


def test_an_evicted_job_is_lost_and_not_run_again(htcondor):
    ledger = htcondor.world.signals / "ledger"
    [token] = htcondor.dispatch(1, f"echo started >> {ledger}; sleep 600")
    eventually(ledger.exists)
    htcondor.cluster.act("Vacate")
    outcome = htcondor.outcome(token)
    assert (outcome.ending, outcome.reason) == ("lost", "HTCondor evicted it")
    eventually(lambda: not htcondor.queued())
    assert ledger.read_text() == "started\n"


@pytest.mark.parametrize(
    ("commands", "exceeded"),
    [
        ({"allowed_job_duration": "1"}, "time"),
        ({"periodic_hold": "true", "periodic_hold_reason": '"Memory limit exceeded"'}, "memory"),
    ],
)
def test_a_hold_for_outgrowing_a_request_fails_the_job(htcondor, commands, exceeded):
    htcondor.configure(commands=commands, setup="sleep 600")
    [token] = htcondor.dispatch()
    outcome = htcondor.outcome(token)
    assert (outcome.ending, outcome.exceeded) == ("failed", exceeded)
    eventually(lambda: not htcondor.queued())


@pytest.mark.parametrize(("subcode", "exceeded"), [(0, "memory"), (102, "memory"), (104, None)])
def test_a_node_out_of_resources(subcode, exceeded):
    held = {"ClusterId": 1, "ProcId": 0, "JobStatus": 5, "HoldReasonCode": 34}
    assert sighting(held | {"HoldReasonSubCode": subcode}).exceeded == exceeded
