"""Nothing removes the only good copy, or a file that somebody still needs."""

import json

import pytest

from tests.support.damage import rewrite, rot
from tests.support.documents import TEXTS, constant, indexed, integers, plugin, step, write_texts
from tests.support.waiting import eventually

MOVE = [
    {"id": "copy", "operation": "replicate", "files": "items", "destination": "tape"},
    {
        "id": "free",
        "operation": "remove",
        "files": "items",
        "storage": "buffer",
        "initial_state": "Paused",
    },
]


@pytest.mark.parametrize("allow_last_replica", [False, True])
def test_an_original_is_removed_only_if_it_and_its_copy_hold_the_same_bytes(
    user, allow_last_replica
):
    folder = user.storage("buffer") / user.folder.parent.name
    write_texts(folder, 4)
    originals = plugin("Files", storage="buffer", glob=f"{folder.name}/data/*.txt")
    move = [MOVE[0], MOVE[1] | {"allow_last_replica": allow_last_replica}]
    w = user.run(originals, data_management=move, status=3)
    rewritten, rotten, with_bad_copy, sound = sorted((folder / "data").iterdir())
    copies = user.storage("tape") / "replicas/buffer" / folder.name / "data"
    rewritten.write_text("line X\n")
    rot(rotten)
    rot(copies / with_bad_copy.name)
    for command in (["resume", f"{w}/free"], ["inputs", "reset", f"{w}/free"]):
        user(*command)
        user("wait", w, status=3)
        left = [file.read_text() for file in sorted((folder / "data").iterdir())]
        assert left == ["line X\n", "???????", "line 2\n"]
    assert (copies / sound.name).read_text() == "line 3\n"


def test_a_changed_original_is_not_copied_as_the_one_on_record(user):
    user.texts(1)
    w = user.submit(TEXTS, data_management=MOVE[:1], start=False)
    (user.data / "0000.txt").write_text("line X\n")
    user("start", w)
    user("wait", w, status=3)
    assert not (copy := user.storage("tape") / f"replicas{user.data}/0000.txt").exists()
    user("inputs", "reset", f"{w}/copy")
    user.finish(w)
    assert copy.read_text() == "line X\n"


def test_a_watched_name_that_comes_back_with_other_bytes_is_put_before_a_person(user):
    user.texts(1)
    tidy = {"id": "tidy", "operation": "remove", "files": "items", "allow_last_replica": True}
    watching = plugin("Files", glob="data/*.txt", watch=True, settle_seconds=0)
    w = user.submit(watching, step("a"), data_management=[tidy])
    user.await_inputs(f"{w}/tidy", "Processed", 1)
    (file := user.data / "0000.txt").write_text("made again\n")
    user("drain", w)
    user("wait", w, status=3)
    assert "fed before, with other bytes" in user.quarantined(f"{w}/a")["0000.txt"]
    user("inputs", "reset", f"{w}/tidy")
    user("wait", w, status=3)
    assert file.read_text() == "made again\n"
    user("inputs", "reset", f"{w}/a")
    user.finish(w)
    assert (user.lines("a"), file.exists()) == (["line 0", "made again"], False)


def test_a_file_that_is_made_again_after_it_was_processed_is_not_removed(user):
    user.texts(1)
    tidy = MOVE[1] | {"storage": [], "allow_last_replica": True}
    w = user.run(TEXTS, step("a"), data_management=[tidy], status=3)
    (user.data / "0000.txt").write_text("made again\n")
    for command in (["resume", f"{w}/free"], ["inputs", "reset", f"{w}/free"]):
        user(*command)
        user("wait", w, status=3)
        assert (user.data / "0000.txt").read_text() == "made again\n"


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("archive", "lfn:{lfn}"),
        ("cancel", "lfn:{lfn}"),
        ("archive", "{path}"),
        ("cancel", "lfn:/data{folder}/"),
    ],
)
def test_a_file_stays_while_a_live_workgraph_has_it_as_a_constant(user, command, named):
    state = {"initial_state": "Paused"} if command == "cancel" else {}
    maker = user.run(integers(1), step("a"), step("b", **state), status=3 * bool(state))
    (path,) = user.stored(maker, "a")
    lfn = f"/{path.relative_to(user.storage('data'))}"
    location = named.format(lfn=lfn, path=path, folder=lfn.rpartition("/")[0])
    script = 'find -L "$2" -type f | xargs cat > out.txt'
    w = user.submit(integers(1), step("c", script, **constant(ref=location)), start=False)
    user(command, maker, "--yes")
    eventually(lambda: user("status", maker)["needs_person"])
    assert w in str(user("why", maker))
    user("start", w)
    user.finish(w)
    assert user.lines("c") == ["0"]
    user("actions", "rerun", maker)
    eventually(lambda: not path.exists())


def test_an_archived_user_job_keeps_its_directory_and_plain_outputs(user):
    script = "mkdir -p d/empty; echo hidden > d/.rc; echo '#!/bin/sh' > d/run; chmod +x d/run"
    tool = {
        "cwlVersion": "v1.2",
        "class": "CommandLineTool",
        "baseCommand": ["sh", "-c", script],
        "inputs": {"word": {"type": "string", "default": "hello"}},
        "outputs": {
            "tree": {"type": "Directory", "outputBinding": {"glob": "d"}},
            "said": {"type": "string", "outputBinding": {"outputEval": "$(inputs.word)"}},
        },
    }
    (user.folder / "tool.cwl").write_text(json.dumps(tool))
    job = user("job", "submit", "tool.cwl", "--wait")["id"]
    user("wait", job)
    user("archive", job, "--yes")
    user("wait", job, "--until", "Archived")
    user("job", "outputs", job, "--outdir", "out")
    (kept,) = (user.folder / "out").glob("sandbox-*")
    assert json.loads((kept / "outputs.json").read_text())["said"] == "hello"
    modes = {path.name: path.stat().st_mode & 0o100 for path in (kept / "d").iterdir()}
    assert (modes, (kept / "d/.rc").read_text()) == (
        {"empty": 0o100, ".rc": 0, "run": 0o100},
        "hidden\n",
    )
    user("audit", job)
    rewrite(next((user.storage("data") / "workgraphs" / job).rglob(".rc")), "other!\n")
    user("audit", job, status=1)


def test_a_step_that_waits_for_a_copy_reads_the_copy_and_still_has_its_secondary_files(user):
    user.texts(2)
    for file in list(user.data.iterdir()):
        file.with_suffix(".txt.idx").write_text("index\n")
    script = 'echo $(readlink -f "$1") $(cat "$1.idx") > out.txt'
    stage = {"id": "stage", "operation": "replicate", "files": "items", "destination": "tape"}
    user.run(
        TEXTS, step("a", script, tool=indexed(".idx"), after=["stage"]), data_management=[stage]
    )
    copies = user.storage("tape") / f"replicas{user.data}"
    assert user.lines("a") == [f"{copies}/000{number}.txt index" for number in range(2)]
