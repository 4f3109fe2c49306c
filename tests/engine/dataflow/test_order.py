"""A job gets its inputs as their feeder gave them, whichever job finished first."""

import pytest

from tests.engine.dataflow.conftest import ALL, BY_SAMPLE, file_at, job
from tests.support.documents import group, plugin


@pytest.mark.parametrize(
    ("fed", "late", "packer", "merged"),
    [
        (None, "z2", ALL, ["z2f a1f z1f"]),
        (None, "z2", BY_SAMPLE, ["a1f", "z2f z1f"]),
        ({"fwd": plugin("Files", glob="??f")}, "a1", group(3), ["a1f z1f z2f"]),
    ],
)
def test_the_first_input_is_first_although_it_finished_last(flow, fed, late, packer, merged):
    merge = job(files=("File[]", "copy/out"), packer=packer)
    flow.run({"copy": job(flow.fail(late), file="fwd"), "merge": merge}, fed=fed)
    assert flow.counts("copy") == {"Processed": 2, "Problematic": 1}
    flow.mend("copy")
    assert flow.results() == merged


def test_an_output_has_its_first_inputs_place(flow):
    samples = job(flow.fail("z2"), files=("File[]", "fwd"), packer=BY_SAMPLE)
    flow.run({"samples": samples, "all": job(files=("File[]", "samples/out"), packer=ALL)})
    flow.mend("samples")
    assert flow.results() == ["z2f z1f a1f"]


def test_a_jobs_many_files_keep_their_order(flow):
    script = flow.fail("z2", 'for n in $(seq 10 27); do echo $(cat "$1")$n > out$n; done')
    parts = job(script, outputs={"out": file_at("out*", "File[]")}, file="fwd")
    flow.run({"parts": parts, "all": job(files=("File[]", "parts/out"), packer=ALL)})
    flow.mend("parts")
    expected = (f"{name}{n}" for name in ("z2f", "a1f", "z1f") for n in range(10, 28))
    assert flow.results() == [" ".join(expected)]


def test_a_union_is_in_the_order_of_its_sources(flow):
    steps = {
        "left": job(file="fwd", hint={"initial_state": "Paused"}),
        "right": job(file="rev"),
        "all": job(files=("File[]", ["left/out", "right/out"]), packer=ALL, hint={"union": True}),
    }
    flow.run(steps)
    flow.do("resume", "left")
    assert flow.results() == ["z2f a1f z1f z2r a1r z1r"]
