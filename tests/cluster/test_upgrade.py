"""A home that an earlier release made opens whole, goes on, and passes the audit.

One home is made, with a workgraph in each state worth keeping. A new migration adds its case here.
"""

import json
import os
from types import SimpleNamespace

import pytest

from tests.support import releases
from tests.support.damage import rewrite
from tests.support.documents import (
    CAT,
    TEXTS,
    action,
    constant,
    group,
    integers,
    lines_in,
    plugin,
    step,
    workgraph,
    write_texts,
)
from tests.support.homes import LocalHome
from tests.support.servers import short_directory
from tests.support.waiting import eventually
from tsworkers.client.waiting import wait

pytestmark = pytest.mark.xdist_group("upgrade")

WITH_CONSTANTS = 'echo $(cat "$1" "$2" "$3/part") > out.txt'
PAUSED = {"initial_state": "Paused"}
SHEET = "file,sample,run\ndata/0000.txt,3.0,0099\ndata/0001.txt,1.10,100\n"
FILES = {
    "ref": "ref",
    "kit/part": "part",
    "sheet.csv": SHEET,
    "unsorted.txt": "ref\ndata/0001.txt\nkit/part\ndata/0000.txt",
}


def documents_in(folder):
    """Each in a folder of its own, with two files under `data`."""
    copy = {"operation": "replicate", "files": "items", "destination": "tape"}
    constants = constant(ref="ref", kit="kit/")
    running = f'touch {folder}/signals/running; until [ -e {folder}/signals/go ]; do sleep 0.1; done; cat "$1" > out.txt'
    noted = f"echo x >> {folder}/signals/ran;"
    watched = plugin("Files", list="sheet.csv", watch=True, settle_seconds=0)
    runs = plugin("Query", dataset="old", start_run=99, watch=True)
    scouted = {"approving": [action("ManualApproval")]}
    sides = [
        step("left"),
        step("right", 'sed s/line/LINE/ "$1" > out.txt', source="items", **PAUSED),
    ]
    graphs = {
        "listed": (
            plugin("Files", list="unsorted.txt", scouting_files=1),
            [step("a", packer=plugin("All"))],
            scouted,
        ),
        "merged": (TEXTS, [*sides, step("both", source=["left/out", "right/out"])], {}),
        "finished": (TEXTS, [step("a"), step("b", packer=group(2))], {"data_management": [copy]}),
        "archived": (TEXTS, [step("a"), step("b", packer=group(2))], {}),
        "half": (TEXTS, [step("a"), step("b", WITH_CONSTANTS, **constants, **PAUSED)], {}),
        "changed": (TEXTS, [step("a"), step("b", source="items", **PAUSED)], {}),
        "sheet": (plugin("Files", list="sheet.csv"), [step("a"), step("b", **PAUSED)], {}),
        "watched": (watched, [step("a")], {}),
        "query": (runs, [step("a")], {}),
        "running": (TEXTS, [step("a", running)], {}),
        "revised": (
            TEXTS,
            [step("a", f"{noted} {CAT}"), step("b", f"{noted} {CAT}", **constant(ref="ref"))],
            {},
        ),
        "remade": (TEXTS, [step("a")], {}),
        "partial": (TEXTS, [step("a", noted.replace("/ran", "/partial") + CAT), step("b")], {}),
        "rest": (integers(2), [step("a"), step("b", **PAUSED)], {}),
    }
    (folder / "signals").mkdir()
    for name, (feeder, steps, hint) in graphs.items():
        write_texts(folder / name, 2)
        (folder / name / "kit").mkdir()
        for file, text in FILES.items():
            (folder / name / file).write_text(f"{text}\n")
        yield name, workgraph(folder / name, feeder, *steps, name=name, **hint)


def fill(home, folder):
    """Everything here runs as the earlier release."""
    home("up")
    documents = dict(documents_in(folder))
    home("files", "add", "--csv", folder / "query/sheet.csv", "--meta", "dataset=old")
    tool = {
        "cwlVersion": "v1.2",
        "class": "CommandLineTool",
        "baseCommand": ["sh", "-c", "mkdir d; echo kept > d/file"],
        "inputs": [],
        "outputs": {"tree": {"type": "Directory", "outputBinding": {"glob": "d"}}},
    }
    (folder / "job.cwl").write_text(json.dumps(tool))
    home("job", "submit", folder / "job.cwl", "--wait")
    home("run", documents["finished"], "--outdir", folder / "delivered")
    home("run", documents["archived"])
    home("archive", "archived", "--yes")
    home("wait", "archived", "--until", "Archived")
    for name in ("revised", "remade", "partial"):
        home("run", documents[name])
    # The catalogue moves on to a version that the first of the two never read.
    (folder / "remade/data/0000.txt").write_text("line X\n")
    home("run", workgraph(folder / "remade", TEXTS, step("other"), name="other"))
    documents["partial"].write_text(documents["partial"].read_text().replace('"cat ', '"tac '))
    home("run", documents["partial"], "--from", "partial")
    home("run", documents["rest"], status=3)
    home("resume", "rest/b")
    home("wait", "rest")
    documents["rest"].write_text(
        documents["rest"].read_text().replace('"max_count": 2', '"max_count": 4')
    )
    home("run", documents["rest"], "--from", "rest", "--remaining", status=3)
    for name in ("half", "changed", "sheet", "listed", "merged"):
        home("run", documents[name], status=3)
    for name, count in {"watched": 2, "query": 1}.items():
        home("submit", documents[name], "--start")
        eventually(
            lambda name=name, count=count: (
                home("status", name)[0]["transformations"][0]["inputs"] == {"Processed": count}
            )
        )
    home("submit", documents["running"], "--start")
    eventually((folder / "signals/running").exists)
    assert home("db", "upgrade")[0] == {"schema": "0001"}
    home("down")
    return documents


@pytest.fixture(scope="module")
def old():
    with short_directory() as folder:
        (folder / "tape").mkdir()
        home = LocalHome(folder / "home", storage__tape__url=folder / "tape")
        today = home.env["PYTHONPATH"]
        home.env["PYTHONPATH"] = f"{releases.unpack('0001', folder / 'release')}{os.pathsep}{today}"
        try:
            documents = fill(home, folder)
            home.env["PYTHONPATH"] = today
            (folder / "signals/go").touch()
            home("up")
            yield SimpleNamespace(home=home, folder=folder, documents=documents)
        finally:
            home.stop()


def result(old, name, output):
    """Once it is Completed, and has passed the audit."""
    assert wait(old.home.client, name, timeout=120)[0] == 0, old.home.client.why(name)
    assert old.home.client.audit(name).findings == []
    old.home("outputs", name, "--outdir", old.folder / name / "out")
    return lines_in(old.folder / name / "out" / output)


@pytest.mark.parametrize(
    ("name", "output"), [("finished", "b"), ("archived", "b"), ("running", "a")]
)
def test_it_delivers_each_line_once(old, name, output):
    assert result(old, name, output) == ["line 0", "line 1"]


def test_a_new_workgraph_moves_aside_what_the_release_delivered(old):
    outdir = old.folder / "delivered"
    old.home(
        "run", workgraph(old.folder / "finished", TEXTS, step("b"), name="new"), "--outdir", outdir
    )
    assert [lines_in(folder) for folder in sorted(outdir.glob("b*"))] == [["line 0", "line 1"]] * 2


def test_the_same_command_resumes_it_and_its_files_get_versions(old):
    before = old.home.client.status("half").id
    old.home.client.resume("half", "b")
    assert old.home("run", old.documents["half"])[0]["id"] == before
    assert result(old, "half", "b") == ["line 0 ref part", "line 1 ref part"]
    rewrite(old.folder / "half/kit/part", "PART\n")
    assert [finding.check for finding in old.home.client.audit("half").findings] == ["constants"]


def test_an_input_that_has_changed_since_the_release_fed_it_is_noticed(old):
    (old.folder / "changed/data/0001.txt").write_text("line X\n")
    old.home.client.resume("changed", "b")
    said = old.home("wait", "changed", status=3)[1]
    assert "1 x its file has changed" in said
    assert "tsworkers revise" in said


def test_a_sheets_rows_are_neither_fed_again_nor_skipped(old):
    before = old.home.client.status("sheet").id
    old.home.client.resume("sheet", "b")
    assert old.home("run", old.documents["sheet"])[0]["id"] == before
    assert result(old, "sheet", "b") == ["line 0", "line 1"]
    write_texts(old.folder / "watched/more", 1)
    with (old.folder / "watched/sheet.csv").open("a") as sheet:
        sheet.write("more/data/0000.txt,2.50,101\n")
    old.home.client.steer("watched", "drain")
    assert result(old, "watched", "a") == ["line 0", "line 0", "line 1"]


def test_a_list_that_the_release_began_is_finished_in_the_releases_order(old):
    assert old.home.client.status("listed").transformations[0].inputs == {"Unassigned": 1}
    old.home.client.steer("listed", "approve")
    result(old, "listed", "a")
    (merged,) = (old.folder / "listed/out/a").iterdir()
    assert merged.read_text().splitlines() == ["line 0", "line 1", "part", "ref"]


def test_sources_that_the_release_merged_stay_a_union(old):
    assert old.home.client.status("merged").transformations[-1].inputs == {"Processed": 2}
    old.home.client.resume("merged", "right")
    assert result(old, "merged", "both") == ["LINE 0", "LINE 1", "line 0", "line 1"]
    assert old.home.client.status("merged").transformations[-1].parcels == {"Done": 4}


def test_a_query_goes_back_for_the_run_that_the_release_could_not_match(old):
    old.home("files", "add", "--csv", old.folder / "query/sheet.csv", "--meta", "dataset=old")
    old.home.client.steer("query", "drain")
    assert result(old, "query", "a") == ["line 0", "line 1"]


def test_a_user_job_keeps_its_directory_when_it_is_archived(old):
    old.home.client.steer("job", "archive")
    old.home("wait", "job", "--until", "Archived")
    old.home("job", "outputs", "job", "--outdir", old.folder / "job-out")
    assert [file.read_text() for file in old.folder.glob("job-out/*/d/file")] == ["kept\n"]


def test_a_revision_takes_over_what_the_releases_rows_vouch_for(old):
    (old.folder / "signals/ran").write_text("")
    (old.folder / "revised/data/0001.txt").write_text("line Y\n")
    old.home("run", old.documents["revised"])
    assert result(old, "revised", "b") == ["line 0", "line Y", "ref", "ref"]
    assert (old.folder / "signals/ran").read_text() == "x\n" * 2


def test_the_rows_do_not_vouch_for_a_file_that_was_registered_anew_since(old):
    old.home("revise", "remade", "--start")
    assert result(old, "remade", "a") == ["line 1", "line X"]


def test_one_that_was_archived_with_no_records_is_run_again(old):
    before = old.home.client.status("archived").id
    old.home("revise", before, "--remaining", status=1)
    again = old.home("revise", before, "--start")[0]["id"]
    assert wait(old.home.client, again, timeout=120)[0] == 0
    assert [len(list(old.home.client.outputs(w, "b"))) for w in (before, again)] == [1, 1]


def test_one_that_left_out_an_unchanged_step_is_revised_with_that_steps_jobs(old):
    old.home("revise", "partial", "--start")
    assert result(old, "partial", "b") == ["line 0", "line 1"]
    old.documents["partial"].write_text(
        old.documents["partial"].read_text().replace('"tac ', '"sort ')
    )
    old.home("run", old.documents["partial"])
    assert result(old, "partial", "b") == ["line 0", "line 1"]
    assert (old.folder / "signals/partial").read_text() == "x\n" * 2


def test_an_unfinished_remainder_still_delivers_only_the_rest(old):
    old.home.client.resume("rest", "b")
    assert result(old, "rest", "b") == ["2", "3"]
