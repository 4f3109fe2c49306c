"""What is delivered is what was made, and nothing of the user's is lost to it."""

import json
import os

import pytest

from tests.support.damage import rot
from tests.support.documents import constant, integers, plugin, step


def texts_in(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_the_users_own_files_are_neither_replaced_nor_taken_for_outputs(user):
    (own := user.folder / "a").mkdir()
    (own / "out-000001.txt").write_text("x\n")
    (own / "notes").write_text("mine\n")
    document = user.write(integers(2), step("a", "echo o > out.txt"))
    user("run", document, "--outdir", ".", status=1)
    assert "a/out-000001.txt is your own" in user.said
    assert texts_in(own) == {"out-000001.txt": "x\n", "out-000002.txt": "o\n", "notes": "mine\n"}
    (own / "out-000001.txt").unlink()
    (own / "out-000002.txt").write_text("e\n")
    user("run", document, "--outdir", ".", status=1)
    assert texts_in(own) == {"out-000001.txt": "o\n", "out-000002.txt": "e\n", "notes": "mine\n"}


def test_only_our_own_files_are_moved_aside_for_another_workgraphs(user):
    user.run(integers(2), step("a", "echo first > out.txt"))
    (user.folder / "out/a/notes").write_text("mine\n")
    w = user.run(integers(1), step("a", "echo second > out.txt"))
    assert texts_in(user.folder / "out/a") == {"out-000001.txt": "second\n", "notes": "mine\n"}
    (aside,) = (user.folder / "out").glob("a.*")
    assert list(texts_in(aside).values()) == ["first\n"] * 2
    user("outputs", w, "--outdir", "out")
    assert len(list((user.folder / "out").glob("a*"))) == 2


def test_job_run_replaces_its_own_earlier_output_and_not_the_users_file(user):
    tool = {"cwlVersion": "v1.2", "class": "CommandLineTool", "inputs": [], "stdout": "made"}
    tool |= {"baseCommand": ["date", "+%N"], "outputs": {"out": "stdout"}}
    (user.folder / "tool.cwl").write_text(json.dumps(tool))
    made, seen = user.folder / "made", set()
    for _ in range(2):
        assert user("job", "run", "tool.cwl")["out"]["path"] == str(made)
        seen.add(made.read_text())
    made.write_text("mine\n")
    user("job", "run", "tool.cwl", status=1)
    (kept,) = user.folder.glob("tsworkers-outputs-*/made")
    assert (made.read_text(), len(seen), str(kept.parent) in user.said) == ("mine\n", 2, True)


def test_a_lost_file_is_named_and_the_rest_are_delivered(user):
    w = user.submit(integers(4), step("a"))
    user("wait", w)
    lost, damaged, *sound = user.stored(w, "a")
    lost.unlink()
    rot(damaged)
    user("outputs", w, "--outdir", "out", status=1)
    assert user.lines("a") == sorted(file.read_text().strip() for file in sound)
    assert [f.parents[1].name in user.said for f in (lost, damaged, *sound)] == [
        True,
        True,
        False,
        False,
    ]


def test_a_damaged_replica_gives_way_to_a_sound_one(user):
    copy = {"operation": "replicate", "files": "a", "destination": "tape"}
    w = user.submit(integers(1), step("a"), data_management=[copy])
    user("wait", w)
    rot(user.stored(w, "a")[0])
    user("outputs", w, "--outdir", "out")
    assert user.lines("a") == ["0"]


@pytest.mark.parametrize("template", ["{sample}.bam", "{sample}{nameext}"])
def test_secondary_files_follow_their_primarys_name_and_number(user, template):
    user.texts(2)
    (user.folder / "sheet.csv").write_text("file,sample\ndata/0000.txt,s1\ndata/0001.txt,s1\n")
    out = {"type": "File", "outputBinding": {"glob": "x.bam"}, "secondaryFiles": [".bai", "^.csi"]}
    tool = {"outputs": {"out": out | {"dirac:Name": template}}}
    user.run(
        plugin("Files", list="sheet.csv"), step("a", 'tee x.bam x.bam.bai x.csi < "$1"', tool=tool)
    )
    delivered = texts_in(user.folder / "out/a")
    families = [
        {delivered.pop(stem + end) for end in (".bam", ".bam.bai", ".csi")}
        for stem in ("s1", "s1-000002")
    ]
    assert (sorted(map(sorted, families)), delivered) == ([["line 0\n"], ["line 1\n"]], {})


BUILD = """printf '#!/bin/sh\\necho ran\\n' > out.cmd; chmod +x out.cmd; echo data > out.dat"""


def test_a_program_stays_executable_through_a_copy_and_every_way_of_delivery(user):
    managed = [
        {"id": "copy", "operation": "replicate", "files": "a", "destination": "tape"},
        {"id": "free", "operation": "remove", "files": "a", "storage": "data"},
    ]
    w = user.run(integers(1), step("a", BUILD), data_management=managed)
    for file in user("outputs", w)["outputs"]["a"]:
        user("files", "get", file["lfn"])
    for program, data in (
        user.stored(w, "a", "tape"),
        sorted((user.folder / "out/a").iterdir()),
        (user.folder / "out.cmd", user.folder / "out.dat"),
    ):
        assert (os.access(program, os.X_OK), os.access(data, os.X_OK)) == (True, False)


def kit(folder):
    (folder / "kit/empty").mkdir(parents=True)
    (folder / "kit/.hidden").mkdir()
    (folder / "kit/.hidden/.rc").write_text("rc\n")
    (folder / "kit/run").write_text("#!/bin/sh\necho ran\n")
    (folder / "kit/run").chmod(0o755)
    script = 'cd "$2" && { ./run; find . -mindepth 1; } > "$HOME/out.txt"'
    return script, ["./.hidden", "./.hidden/.rc", "./empty", "./run", "ran"]


def test_a_directory_that_travels_with_a_job_arrives_whole(user):
    script, expected = kit(user.folder)
    tool = {
        "cwlVersion": "v1.2",
        "class": "CommandLineTool",
        "baseCommand": ["sh", "-c", script, "sh", "unused"],
        "inputs": {"kit": {"type": "Directory", "inputBinding": {}}},
        "outputs": {"out": {"type": "File", "outputBinding": {"glob": "out.txt"}}},
    }
    (user.folder / "tool.cwl").write_text(json.dumps(tool))
    (user.folder / "in.yml").write_text("kit: {class: Directory, path: kit}")
    user(
        "job",
        "outputs",
        user("job", "submit", "tool.cwl", "in.yml", "--wait")["id"],
        "--outdir",
        "out",
    )
    assert user.lines("out") == expected


def test_so_does_one_that_is_fetched_from_remote_storage(world, cli):
    script, expected = kit(world.directory)
    far = {"url": f"local://{world.directory}"}
    world.configure(storage={"data": {"url": str(world.data)}, "far": far})
    document = world.write(integers(1), step("a", script, **constant(kit="lfn:/far/kit/")))
    w = cli("submit", document, "--start", "--json")[0]["id"]
    world.settle()
    assert world.delivered(w, "a") == expected
