"""A step's several fed sources: paired, gathered, pooled or refused."""

import re

import pytest

from tests.engine.dataflow.conftest import ALL, BY_SAMPLE, file_at, job
from tests.support.documents import group, plugin

ROWS = ("a1", "z1", "z2")
PAIRED = [f"left: {row}f right: {row}r" for row in ROWS]
SIDES = {"left": job(file="fwd"), "right": job(file="rev")}
BOTH = job(left="left/out", right="right/out")
MATES = job(
    'cp "$2" one; cp "$4" two',
    outputs={"one": file_at("one"), "two": file_at("two")},
    one="fwd",
    two="rev",
)


def test_columns_of_a_sheet_pair_by_row_with_no_other_transformation(flow):
    flow.run({"both": job(left="fwd", right="rev")})
    assert flow.results() == PAIRED
    assert flow.world.counts(flow.id) == {"both": {"Processed": 3}}


@pytest.mark.parametrize(
    ("wiring", "line"),
    [
        ({"left": "trim/one", "right": "trim/two"}, "left: {0}f right: {0}r"),
        ({"mates": ("File[]", ["trim/two", "trim/one"])}, "{0}r {0}f"),
        ({"mates": ("File[]", ["fwd", "trim/two", "trim/one"])}, "{0}f {0}r {0}f"),
    ],
)
def test_what_came_from_one_row_goes_to_one_job(flow, wiring, line):
    flow.run({"trim": MATES, "align": job(**wiring)})
    assert flow.results() == [line.format(row) for row in ROWS]


@pytest.mark.parametrize(
    ("merge", "type_", "length"),
    [
        ("merge_flattened", "File[]", 6),
        (
            "merge_nested",
            {"type": {"type": "array", "items": {"type": "array", "items": "File"}}},
            2,
        ),
    ],
)
def test_link_merge_keeps_its_meaning(flow, merge, type_, length):
    link = {"source": ["fwd", "rev"], "linkMerge": merge}
    tool = {"arguments": [{"valueFrom": "$(inputs.files.length)", "position": -1}]}
    flow.run({"all": job(files=(type_, link), packer=ALL, tool=tool)})
    assert flow.results() == [f"{length} z2f a1f z1f z2r a1r z1r"]


def uneven(script, first):
    outputs = {"one": file_at("one*", first), "two": file_at("two*", "File[]")}
    return job(script, outputs=outputs, file="fwd")


def test_a_jobs_file_goes_with_all_of_its_other_output_even_if_that_is_empty(flow):
    script = (
        'cp "$1" one; case $(cat one) in z2f) seq 3 | split -l 1 - two;; a1f) echo 4 > two;; esac'
    )
    flow.run(
        {"make": uneven(script, "File"), "use": job(one="make/one", two=("File[]", "make/two"))}
    )
    assert flow.results() == ["one: a1f two: 4", "one: z1f", "one: z2f two: 1 2 3"]


def test_an_optional_output_that_was_not_made_is_null(flow):
    outputs = {"one": file_at("one"), "two": file_at("two", "File?")}
    make = job('cp "$1" one; if grep -q a1 one; then echo 2 > two; fi', outputs=outputs, file="fwd")
    flow.run({"make": make, "use": job(one="make/one", two=("File?", "make/two"))})
    assert flow.results() == ["one: a1f two: 2", "one: z1f", "one: z2f"]


def test_two_arrays_of_one_job_pair_by_position_if_they_are_as_long(flow):
    script = (
        'seq 2 | split -l 1 - one; seq 3 $(grep -q a1 "$1" && echo 4 || echo 5) | split -l 1 - two'
    )
    flow.run({"make": uneven(script, "File[]"), "use": job(one="make/one", two="make/two")})
    assert "make/two has no one file that came from the same input" in flow.why("use")
    flow.do("write_off_inputs", "use")
    assert flow.results() == ["one: 1 two: 3", "one: 2 two: 4"]


def test_pairs_stay_together_in_a_parcel_of_several(flow):
    both = job(left=("File[]", "fwd"), right=("File[]", "rev"), packer=group(2))
    flow.run({"both": both})
    assert flow.results() == ["left: z1f right: z1r", "left: z2f a1f right: z2r a1r"]


def test_by_key_gathers_several_sources(flow):
    both = job(left=("File[]", "fwd"), right=("File[]", "rev"), packer=BY_SAMPLE)
    flow.run({"both": both})
    assert flow.results() == ["left: a1f right: a1r", "left: z2f z1f right: z2r z1r"]


def test_by_key_gathers_a_source_that_was_grouped_otherwise(flow):
    merged = job(files=("File[]", "rev"), packer=BY_SAMPLE)
    both = job(lanes=("File[]", "fwd"), merged=("File[]", "merged/out"), packer=BY_SAMPLE)
    flow.run({"merged": merged, "both": both})
    assert flow.results() == ["lanes: a1f merged: a1r", "lanes: z2f z1f merged: z2r z1r"]


def test_groups_by_one_key_pair(flow):
    sides = {
        name: job(files=("File[]", source), packer=BY_SAMPLE)
        for name, source in {"left": "fwd", "right": "rev"}.items()
    }
    flow.run(sides | {"both": BOTH})
    assert flow.results() == ["left: a1f right: a1r", "left: z2f z1f right: z2r z1r"]


@pytest.mark.parametrize("related", [True, False])
def test_a_union_has_no_root_in_common_or_is_asked_for(flow, related):
    fed = None if related else {"rev": plugin("Files", glob="??r")}
    each = job(file=("File", ["left/out", "right/out"]), hint={"union": related})
    flow.run(SIDES | {"each": each}, fed=fed)
    assert flow.results() == [row + mate for row in ROWS for mate in "fr"]


@pytest.mark.parametrize(
    ("steps", "fed", "said"),
    [
        (
            SIDES | {"both": BOTH},
            {"rev": plugin("Files", glob="??r")},
            "ambiguous-driving-input: .* left/out and right/out share no fed input",
        ),
        (
            SIDES | {"right": job(files=("File[]", "rev"), packer=group(2)), "both": BOTH},
            None,
            "ambiguous-driving-input: .* were grouped in different ways",
        ),
        (
            {"both": job(a="fwd", b="rev", packer=plugin("ByPartner", partner_input="b"))},
            None,
            "ambiguous-driving-input: .* its packer joins",
        ),
        (
            {"both": job(a="fwd", b="rev", hint={"driving_input": "a"})},
            {"rev": plugin("Files", glob="??r")},
            "partner-input: nothing says which file of 'b'",
        ),
        (
            SIDES | {"both": job(file=("File", ["left/out", "right/out"]))},
            None,
            "type-mismatch: .* takes one 'file'",
        ),
        (
            {"both": job(files=("File[]", ["fwd", "rev"]), hint={"union": True})},
            None,
            "unsupported: 'files' cannot merge these",
        ),
    ],
)
def test_a_pairing_that_is_not_evident_is_refused(flow, steps, fed, said):
    assert re.match(said, flow.refusal(steps, fed=fed))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_pair_waits_for_its_quarantined_side(flow, side):
    broken = job(flow.fail("a1"), file={"left": "fwd", "right": "rev"}[side])
    flow.run(SIDES | {side: broken, "both": BOTH})
    assert flow.world.client.status(flow.id).needs_person
    assert flow.counts("both")["Processed"] == 2
    assert "1 quarantined input" in flow.why(side)
    assert ("1 input waiting for its pair in right/out" in flow.why("both")) == (side == "right")
    flow.mend(side)
    assert flow.results() == PAIRED


def test_an_input_whose_pair_was_written_off_is_quarantined(flow):
    flow.run(SIDES | {"right": job(flow.fail("a1"), file="rev"), "both": BOTH})
    flow.do("write_off_inputs", "right")
    assert flow.counts("both") == {"Processed": 2, "Problematic": 1}
    assert "right/out has no one file that came from the same input" in flow.why("both")
    flow.do("write_off_inputs", "both")
    assert flow.results() == PAIRED[1:]


@pytest.mark.parametrize("side", ["left", "right"])
def test_all_goes_without_a_written_off_file_only_on_a_flush(flow, side):
    broken = job(flow.fail("a1"), file={"left": "fwd", "right": "rev"}[side])
    both = job(left=("File[]", "left/out"), right=("File[]", "right/out"), packer=ALL)
    flow.run(SIDES | {side: broken, "both": both})
    flow.do("write_off_inputs", side)
    assert "A flush goes on without those" in flow.why("both")
    flow.do("flush", "both")
    whole = "left: z2f a1f z1f right: z2r a1r z1r"
    assert flow.results() == [whole.replace(" a1f" if side == "left" else " a1r", "")]


def test_groups_that_lost_different_lanes_are_not_taken_for_other_samples(flow):
    steps = {
        "lanes": job(flow.fail("z2"), file="rev"),
        "left": job(files=("File[]", "fwd"), packer=BY_SAMPLE),
        "right": job(files=("File[]", "lanes/out"), packer=BY_SAMPLE),
        "both": BOTH,
    }
    flow.run(steps)
    flow.do("write_off_inputs", "lanes")
    flow.do("flush", "right")
    assert flow.counts("both") == {"Processed": 1, "Problematic": 1}
