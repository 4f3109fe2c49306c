"""Outputs that are made in one go, and that every job of another step gets."""

import pytest

from tests.engine.dataflow.conftest import ALL, file_at, job
from tests.support.documents import action

MANY = file_at("out*", "File[]")
EVERY = {"files": ("File[]", "fwd"), "packer": ALL}
INDEX = job("echo index > out")
ALIGN = job(index="index/out", reads="fwd")
ALIGNED = [f"index: index reads: {name}" for name in ("a1f", "z1f", "z2f")]


def test_every_job_waits_for_a_step_that_runs_once(flow):
    paused = job("echo index > out", hint={"initial_state": "Paused"})
    flow.run({"index": paused, "align": ALIGN})
    assert "3 inputs waiting for all that index makes" in flow.why("align")
    flow.do("resume", "index")
    assert flow.results() == ALIGNED
    assert flow.counts("index") == {"Processed": 1}


def test_the_output_of_all_is_a_constant_beside_another_fed_input(flow):
    total = job(**EVERY)
    flow.run({"total": total, "scale": job(total="total/out", one="fwd")})
    assert flow.results() == [f"total: z2f a1f z1f one: {name}" for name in ("a1f", "z1f", "z2f")]


def test_a_scout_gets_its_shared_output(flow):
    approving = {"dirac:Workgraph": {"approving": [action("ManualApproval")]}}
    fed = {"fwd": {"name": "Files", "args": {"glob": "??f", "scouting_files": 1}}}
    flow.run({"index": INDEX, "align": ALIGN}, fed=fed, top={"hints": approving})
    assert flow.counts("align") == {"Processed": 1}
    flow.world.client.steer(flow.id, "approve")
    flow.world.settle()
    assert flow.results() == ALIGNED


def test_with_no_other_fed_input_it_feeds_its_consumer(flow):
    parts = job("echo 1 > out1; echo 2 > out2", outputs={"out": MANY})
    flow.run({"parts": parts, "each": job(part="parts/out")})
    assert flow.results() == ["1", "2"]


def test_a_step_below_two_that_run_once_runs_once(flow):
    parts = job("echo 1 > out1; echo 2 > out2", outputs={"out": MANY})
    both = job(index="index/out", parts=("File[]", "parts/out"))
    flow.run({"index": INDEX, "parts": parts, "both": both})
    assert flow.results() == ["index: index parts: 1 2"]


def test_where_two_meet_driving_input_says_which_feeds(flow):
    steps = {
        "parts": job('cp "$1" out1; cp "$2" out2', outputs={"out": MANY}, **EVERY),
        "total": job(**EVERY),
    }
    wiring = {"total": "total/out", "part": "parts/out"}
    refusal = flow.refusal(steps | {"each": job(**wiring)})
    assert refusal.startswith("ambiguous-driving-input")
    assert "(total, part) are each made in one go" in refusal
    flow.run(steps | {"each": job(**wiring, hint={"driving_input": "part"})})
    assert flow.results() == [f"total: z2f a1f z1f part: {name}" for name in ("a1f", "z2f")]


@pytest.mark.parametrize("remedy", ["reset", "write-off"])
def test_no_job_runs_without_it(flow, remedy):
    script = f"[ -e {flow.world.signals}/mended ] && echo index > out"
    flow.run({"index": job(script), "align": ALIGN})
    assert flow.world.client.status(flow.id).needs_person
    assert "waiting for all that index makes" in flow.why("align")
    if remedy == "reset":
        flow.mend("index")
        assert flow.results() == ALIGNED
    else:
        flow.do("write_off_inputs", "index")
        assert flow.counts("align") == {"Problematic": 3}
        assert "index was written off, and never made 'index'" in flow.why("align")
