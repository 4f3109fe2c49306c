"""A file that is not the version on record never counts as processed."""

import os
import shutil
import uuid

import pytest

from tests.support.damage import rewrite, rot
from tests.support.documents import TEXTS, constant, group, indexed, integers, plugin, step
from tests.support.waiting import eventually

CHANGED = "its file has changed since it was recorded"
WITH_INDEX = 'for f; do echo $(cat "$f" "$f.idx"); done > out.txt'


def catalogued(user):
    """A query for the files under `data`, which are registered with their checksums."""
    user("files", "add", "data", "--meta", f"dataset={(dataset := uuid.uuid4())}")
    return plugin("Query", dataset=str(dataset))


def test_an_input_that_changed_after_it_was_registered_waits_for_a_reset(user):
    user.texts(5)
    query = catalogued(user)
    (user.data / "0000.txt").write_text("li")
    (user.data / "0001.txt").write_text("line X\n")
    (user.data / "0002.txt").touch()
    w = user.run(query, step("a", packer=group(5)), status=3)
    assert user.quarantined(f"{w}/a") == {"0000.txt": CHANGED, "0001.txt": CHANGED}
    assert {input_["error_count"] for input_ in user("inputs", "list", f"{w}/a")} == {0}
    assert [file.read_text() for file in user.stored(w, "a")] == ["line 2\nline 3\nline 4\n"]
    (user.data / "0000.txt").write_text("a longer line\n")
    user("inputs", "reset", f"{w}/a")
    user.finish(w)
    assert user.lines("a") == ["a longer line", "line 2", "line 3", "line 4", "line X"]


def test_another_workgraph_that_takes_the_new_version_does_not_accept_it_for_the_first(user):
    user.texts(1)
    first = user.submit(TEXTS, step("a"), start=False)
    (user.data / "0000.txt").write_text("line X\n")
    user.run(TEXTS, step("a"))
    assert user.lines("a") == ["line X"]
    user("start", first)
    user("wait", first, status=3)
    assert (user.quarantined(f"{first}/a"), user.stored(first, "a")) == ({"0000.txt": CHANGED}, [])


def test_an_input_that_changes_while_its_job_reads_it(user):
    user.texts(1)
    w = user.submit(TEXTS, step("a", f'{user.held_at("reading")}; cat "$1" > out.txt'))
    user.await_signal("reading")
    (user.data / "0000.txt").write_text("line X\n")
    user.let_go()
    user("wait", w, status=3)
    assert user.quarantined(f"{w}/a") == {"0000.txt": CHANGED}
    assert user("outputs", w)["outputs"] == {"a": []}


def test_a_gathering_step_never_runs_without_the_input_that_changed(user):
    user.texts(3)
    w = user.submit(TEXTS, step("a", packer=plugin("All")), start=False)
    (user.data / "0001.txt").write_text("line X\n")
    user("start", w)
    user("wait", w, status=3)
    user("inputs", "reset", f"{w}/a")
    user.finish(w)
    assert [file.read_text() for file in user.stored(w, "a")] == ["line 0\nline X\nline 2\n"]


def test_a_damaged_file_on_an_edge_is_not_accepted_until_it_is_restored(user):
    w = user.run(integers(2), step("a"), step("b", initial_state="Paused"), status=3)
    file = user.stored(w, "a")[0]
    good = file.read_text()
    rewrite(file, "?\n")
    for command in (["resume", f"{w}/b"], ["inputs", "reset", f"{w}/b"]):
        user(*command)
        user("wait", w, status=3)
        assert "is damaged" in user.quarantined(f"{w}/b")["out.txt"]
    rewrite(file, good)
    user("inputs", "reset", f"{w}/b")
    user.finish(w)
    assert user.lines("b") == ["0", "1"]


def test_a_secondary_file_is_part_of_its_primarys_version(user):
    user.texts(2)
    for file in list(user.data.iterdir()):
        file.with_suffix(".txt.idx").write_text("index\n")
    w = user.submit(TEXTS, step("a", WITH_INDEX, tool=indexed(".idx")), start=False)
    (user.data / "0001.txt.idx").write_text("newer\n")
    user("start", w)
    user("wait", w, status=3)
    assert "has a secondary file that has changed" in user.quarantined(f"{w}/a")["0001.txt"]
    user("inputs", "reset", f"{w}/a")
    user.finish(w)
    assert user.lines("a") == ["line 0 index", "line 1 newer"]


def test_a_secondary_file_that_an_expression_names_is_found_beside_a_link_and_recorded(user):
    (elsewhere := user.folder / "elsewhere").mkdir()
    (elsewhere / "real").write_text("reads\n")
    user.data.mkdir()
    (user.data / "a.txt").symlink_to(elsewhere / "real")
    (user.data / "a.txt.idx").write_text("index\n")
    w = user.run(TEXTS, step("a", WITH_INDEX, tool=indexed("$(self.basename).idx")))
    assert user.lines("a") == ["reads index"]
    (user.data / "a.txt.idx").write_text("newer\n")
    assert "a.txt.idx has changed" in str(user("audit", w, status=1))


def test_a_changed_partner_puts_its_input_before_a_person(user):
    user.texts(2)
    (user.folder / "sheet.csv").write_text("file,n\ndata/0000.txt,1\n")
    (user.folder / "mates.csv").write_text("file,n\ndata/0001.txt,1\n")
    join = step(
        "a",
        tool={"inputs": {"mates": {"type": "File[]", "inputBinding": {"position": 2}}}},
        also={"mates": "mates"},
        driving_input="items",
        packer=plugin("ByPartner", partner_input="mates", on=["N"]),
    )
    mates = {"mates": {"type": "File[]", "dirac:Feeder": plugin("Files", list="mates.csv")}}
    w = user.submit(plugin("Files", list="sheet.csv"), join, inputs=mates, start=False)
    (user.data / "0001.txt").write_text("line X\n")
    user("start", w)
    user("wait", w, status=3)
    assert user.quarantined(f"{w}/a") == {
        "0000.txt": "its partner has changed since it was recorded"
    }


@pytest.mark.parametrize("location", ["kit/ref", "kit/"])
def test_a_changed_constant_holds_its_step_until_it_is_put_back(user, location):
    (user.folder / "kit").mkdir()
    (reference := user.folder / "kit" / "ref").write_text("old\n")
    script = f'{user.held_at("running")}; echo "$1" $(find -L "$2" -type f | xargs cat) > out.txt'
    w = user.submit(integers(8), step("a", script, **constant(ref=location)))
    user.await_signal("running")
    reference.write_text("new\n")
    user.let_go()
    user("wait", w, status=3)
    assert f"is held: its constant {user.folder}/{location} has changed" in user.said
    spent = [
        (i["status"], i["error_count"], i["lost_count"]) for i in user("inputs", "list", f"{w}/a")
    ]
    assert spent == [("Assigned", 0, 0)] * 8
    assert [finding["check"] for finding in user("audit", w, status=1)["findings"]] == ["constants"]
    reference.write_text("old\n")
    eventually(lambda: not user("status", w)["transformations"][0]["held"])
    user.finish(w)
    assert user.lines("a") == [f"{seed} old" for seed in range(8)]


def test_an_empty_mount_point_is_not_taken_for_its_storage(user):
    disk = user.storage("removable")
    away = disk.rename(disk.with_name("unmounted"))
    disk.mkdir()
    try:
        w = user.submit(
            integers(1), step("a", requirements_template={"output_storage": "removable"})
        )
        failed = [check for check in user("doctor", status=1)["checks"] if not check["ok"]]
        assert [check["name"] for check in failed] == ["storage removable"]
        eventually(lambda: "is empty, as when a disk is not mounted" in user.home.logs())
        assert list(disk.iterdir()) == []
    finally:
        away.rename(disk)
    user.finish(w)
    assert [file.read_text() for file in user.stored(w, "a", "removable")] == ["0\n"]


def test_the_audit_finds_each_kind_of_changed_file(user):
    user.texts(1)
    (user.folder / "ref").write_text("reference\n")
    copies = [{"operation": "replicate", "files": f, "destination": "tape"} for f in ("items", "a")]
    copies = [copy | {"id": f"copy{at}"} for at, copy in enumerate(copies)]
    w = user.run(catalogued(user), step("a", **constant(ref="ref")), data_management=copies)
    files = {
        user.data / "0000.txt": "inputs",
        user.storage("tape") / f"replicas{user.data}/0000.txt": "inputs",
        user.folder / "ref": "constants",
        user.stored(w, "a")[0]: "files",
        user.stored(w, "a", "tape")[0]: "files",
    }
    for file, check in files.items():
        good = shutil.copy2(file, user.folder / "good")
        rot(file)
        user("audit", w, "--quick")
        assert {finding["check"] for finding in user("audit", w, status=1)["findings"]} == {check}
        os.utime(file)
        user("audit", w, "--quick", status=1)
        shutil.copyfile(good, file)
        good.unlink()
        user("audit", w)


def test_an_unchanged_file_is_not_read_only_to_be_checked(user):
    """Reading a file whose access time is older than its modification time moves that time."""
    user.texts(3)
    (user.folder / "ref").write_text("reference\n")
    ignore = "echo > out.txt"
    steps = step("a", ignore, **constant(ref="ref")), step("b", ignore, initial_state="Paused")
    w = user.submit(catalogued(user), *steps, start=False)
    files = [*user.data.iterdir(), user.folder / "ref"]

    def forget_reads(paths):
        for path in paths:
            os.utime(path, ns=(0, path.stat().st_mtime_ns))

    forget_reads(files)
    user("start", w)
    user("wait", w, status=3)
    forget_reads(made := user.stored(w, "a"))
    user("resume", f"{w}/b")
    user("wait", w)
    user("audit", w, "--quick")
    assert [file.stat().st_atime_ns for file in files + made] == [0] * 7
    user("audit", w)
    if not os.statvfs(user.folder).f_flag & os.ST_NOATIME:
        assert all(file.stat().st_atime_ns for file in files + made)
