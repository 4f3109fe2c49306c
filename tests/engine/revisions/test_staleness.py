"""What makes a job stale, and what does not."""

import json
import os

import pytest

from tests.support.damage import rewrite
from tests.support.documents import CAT, TEXTS, constant, group, plugin, retries, write_texts
from tsworkers.model.requests import NewFiles, Withdrawal

OUT = {"type": "File[]", "outputBinding": {"glob": "out*"}}


@pytest.mark.parametrize(
    ("tool", "ran"),
    [
        ({"requirements": {"ResourceRequirement": {"ramMin": 300}}}, ""),
        ({"hints": [{"class": "ToolTimeLimit", "timelimit": 60}]}, ""),
        ({"label": "Copy", "doc": "Copies."}, ""),
        ({"outputs": {"out": OUT | {"dirac:Name": "x/{basename}", "doc": "A copy."}}}, ""),
        ({"outputs": {"out": OUT | {"dirac:Metadata": {"kind": "copy"}}}}, "aa"),
        ({"inputs": {"label": {"type": "string", "default": "x"}}}, "aa"),
        ({"requirements": {"EnvVarRequirement": {"envDef": {"doc": "x"}}}}, "aa"),
    ],
)
def test_only_an_edit_that_can_change_a_result_counts(world, lab, tool, ran):
    lines = write_texts(world.directory, 2)
    first = lab.run(TEXTS, lab.step("a"))
    lab.ran()
    second = lab.run(TEXTS, lab.step("a", tool=tool))
    world.assert_completed(second)
    files = list(world.client.outputs(second, "a"))
    assert (second != first, lab.ran(), len(files)) == (True, ran, len(lines))
    assert all(file.name.startswith("x/") for file in files) == ("dirac:Name" in json.dumps(tool))


def test_a_tool_that_forbids_reuse_runs_in_every_revision(world, lab):
    write_texts(world.directory, 1)
    never = {"requirements": {"WorkReuse": {"enableReuse": False}}}
    first = lab.run(TEXTS, lab.step("a"), lab.step("b", tool=never))
    lab.revise(first)
    assert lab.ran() == "abb"


def test_a_renamed_step_keeps_its_jobs_and_a_query_finds_them_under_the_new_name(world, lab):
    lines = write_texts(world.directory, 2)
    lab.run(TEXTS, lab.step("a"))
    second = lab.run(TEXTS, lab.step("a") | {"name": "renamed"})
    assert (lab.ran(), lab.result(second, "renamed")) == ("aa", lines)
    reader = lab.run(
        plugin("Query", workgraph=second, step="renamed"), lab.step("r"), name="reader"
    )
    assert lab.result(reader, "r") == lines


def test_a_constant_counts_by_its_bytes_and_its_name(world, lab):
    write_texts(world.directory, 1)
    for folder, text in (("one", "v1"), ("moved", "v1"), ("new", "v2")):
        (world.directory / folder).mkdir()
        (world.directory / folder / "ref").write_text(f"{text}\n")
        w = lab.run(TEXTS, lab.step("a", **constant(ref=f"{folder}/ref")))
        assert (lab.ran(), lab.result(w, "a")) == (
            "" if folder == "moved" else "a",
            ["line 0", text],
        )


def test_a_touched_file_whose_checksum_is_known_has_not_changed(world, lab):
    write_texts(world.directory, 2)
    world.client.add_files(NewFiles(storage="host", paths=[str(world.directory / "data")]))
    lab.run(TEXTS, lab.step("a"))
    os.utime(world.directory / "data/0000.txt", (1, 1))
    w = lab.run(TEXTS, lab.step("a"))
    assert (lab.ran(), len(lab.result(w, "a"))) == ("aa", 2)


def test_a_secondary_file_that_an_expression_names_is_part_of_the_version(world, lab):
    write_texts(world.directory, 2)
    for n in range(2):
        (world.directory / f"data/{n:04}.txt.idx").write_text("old\n")
    items = {
        "type": "File",
        "inputBinding": {"position": 1},
        "secondaryFiles": ["$(self.basename).idx"],
    }
    read = lab.step("a", 'cat "$1.idx" > out.txt', tool={"inputs": {"items": items}})
    first = lab.run(TEXTS, read)
    lab.steer(first, "archive")
    assert lab.run(TEXTS, read) == first
    for n, expected in ((0, ["new", "old"]), (1, ["new", "new"])):
        lab.ran()
        (world.directory / f"data/{n:04}.txt.idx").write_text("new\n")
        w = lab.run(TEXTS, read)
        assert (lab.ran(), lab.result(w, "a")) == ("a", expected)


def test_a_job_that_read_a_partner_before_a_reset_accepted_its_new_version_is_stale(world, lab):
    write_texts(world.directory, 2)
    (world.directory / "sheet.csv").write_text("file,run\ndata/0000.txt,1\ndata/0001.txt,1\n")
    (world.directory / "runs.csv").write_text("file,run\ncalibration,1\n")
    (world.directory / "calibration").write_text("broken\n")
    join = lab.step(
        "a",
        f'grep -q "line 0" "$1" || grep -q mended "$2" && {CAT}',
        also={"partner": "runs"},
        tool={"inputs": {"partner": {"type": "File[]", "inputBinding": {"position": 2}}}},
        driving_input="items",
        packer=plugin("ByPartner", partner_input="partner", on=["run"]),
        hooks=retries(max_errors=1),
    )
    runs = {"runs": {"type": "File[]", "dirac:Feeder": plugin("Files", list="runs.csv")}}
    first = lab.run(plugin("Files", list="sheet.csv"), join, inputs=runs)
    (world.directory / "calibration").write_text("mended\n")
    world.client.reset_inputs(first, "a")
    world.settle()
    lab.ran()
    second = lab.revise(first)
    assert (lab.ran(), lab.result(second, "a")) == ("a", ["line 0", "line 1", "mended", "mended"])


def test_a_catalogued_file_that_changed_behind_the_catalogue_is_not_taken_for_done(world, lab):
    write_texts(world.directory, 2)
    new = NewFiles(storage="host", paths=[str(world.directory / "data")], metadata={"kind": "raw"})
    world.client.add_files(new)
    first = lab.run(plugin("Query", kind="raw"), lab.step("a"))
    rewrite(world.directory / "data/0001.txt", "other\n")
    second = lab.run(plugin("Query", kind="raw"), lab.step("a"))
    assert (second != first, world.counts(second)["a"]) == (
        True,
        {"Processed": 1, "Problematic": 1},
    )


def test_a_file_that_is_withdrawn_after_it_was_fed_gets_no_job(world, lab):
    write_texts(world.directory, 3)
    w = world.start(TEXTS, lab.step("a", packer=group(3)), backend="workers")
    world.settle("feed")
    world.client.withdraw_files(
        Withdrawal(lfns=[str(world.directory / "data/0001.txt")], reason="noisy")
    )
    world.settle()
    (cause,) = (cause for hold in world.client.why(w).holds for cause in hold.causes)
    assert cause.reason.endswith(": noisy")
    assert world.delivered(w, "a") == ["line 0", "line 2"]


def test_a_redo_retires_the_older_results_for_good(world, lab):
    write_texts(world.directory, 2)
    first = lab.run(TEXTS, lab.step("a"))
    redo = world.client.revise(first, redo=["a"]).id
    lab.ran()
    # The redo never started, and is superseded in its turn.
    assert (lab.result(lab.revise(redo), "a"), lab.ran()) == (["line 0", "line 1"], "aa")
