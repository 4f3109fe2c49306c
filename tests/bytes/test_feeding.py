"""A workgraph completes with every file, and with each once."""

import ctypes
import os
import shutil
import struct
import uuid
from contextlib import contextmanager

import pytest

from tests.support.documents import TEXTS, group, plugin, retries, step
from tests.support.waiting import eventually

ANY_DEPTH = plugin("Files", glob="data/**/*.txt")
SHEET = plugin("Files", list="sheet.csv")


@contextmanager
def bound_by_permissions():
    """This thread alone, even if it is root's."""
    libc, header = ctypes.CDLL(None), ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    rights = (ctypes.c_uint32 * 6)()
    assert libc.capget(header, rights) == 0
    held, rights[0] = rights[0], rights[0] & ~0b110
    assert libc.capset(header, rights) == 0
    try:
        yield
    finally:
        rights[0] = held
        libc.capset(header, rights)


def two_runs(user):
    for name in ("run1/a", "run1/b", "run2/c"):
        (user.data / name).parent.mkdir(parents=True, exist_ok=True)
        (user.data / f"{name}.txt").write_text(f"{name}\n")
    return ["run1/a", "run1/b", "run2/c"]


def test_a_folder_that_several_routes_reach_is_fed_once_under_its_own_name(user):
    lines = two_runs(user)
    (user.folder / "outside.txt").write_text("outside\n")
    (user.data / "run2").rename(user.folder / "disk")
    for name, target in {
        "run1/up": "..",
        "run1/top": "../..",
        "latest": "run1",
        "x": "../disk",
        "y": "../disk",
    }.items():
        (user.data / name).symlink_to(target)
    w = user.run(ANY_DEPTH, step("a"))
    assert user.lines("a") == lines
    fed = [
        input_["lfn"].removeprefix(f"{user.data}/") for input_ in user("inputs", "list", f"{w}/a")
    ]
    assert fed == ["run1/a.txt", "run1/b.txt", "x/c.txt"]


@pytest.mark.parametrize("link", ["run3", "run1/d.txt"])
def test_a_broken_link_may_hide_files_and_is_refused(user, link):
    two_runs(user)
    (user.data / link).symlink_to("/unmounted/disk")
    user("run", user.write(ANY_DEPTH, step("a")), status=2)
    assert f"{link} leads nowhere" in user.said


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_folder_is_an_error_and_not_a_shorter_listing(user, mode):
    two_runs(user)
    document = user.write(ANY_DEPTH, step("a"))
    (user.data / "run2").chmod(mode)
    with bound_by_permissions():
        (problem,) = user("validate", document)["problems"]
    (user.data / "run2").chmod(0o755)
    assert (problem["rule"], "may not be read" in problem["message"]) == ("no-input", True)


@pytest.mark.parametrize("lost", ["", "run2"])
def test_files_that_vanish_between_submit_and_start_need_a_person(user, lost):
    lines = two_runs(user)
    document = user.write(ANY_DEPTH, step("a"))
    w = user("submit", document)["id"]
    away = (user.data / lost).rename(user.folder / "away")
    user("start", w)
    user("wait", w, status=3)
    assert (
        f"no longer finds {'1 file' if lost else '3 files'} that it found at submission"
        in user.said
    )
    away.rename(user.data / lost)
    assert user("run", document, "--outdir", "out")["id"] == w
    assert user.lines("a") == lines


def test_a_drain_goes_on_without_the_files_that_vanished(user):
    lines = two_runs(user)
    w = user.submit(ANY_DEPTH, step("a"), start=False)
    shutil.rmtree(user.data / "run2")
    user("start", w)
    user("wait", w, status=3)
    user("drain", w)
    user.finish(w)
    assert user.lines("a") == lines[:2]


def test_a_query_that_matches_nothing_needs_a_person_who_can_correct_it(user):
    lines, dataset = user.texts(2), str(uuid.uuid4())
    user("files", "add", "data", "--meta", f"dataset={dataset}", "--meta", "year=2024")
    w = user.run(plugin("Query", dataset=dataset, yaer=2024), step("a"), status=3)
    assert "finds no input" in user.said
    for change, said in {
        "yeer=2024": "No catalogued file has the key 'yeer'. Did you mean 'year'?",
        "year=1024": "No catalogued file has a 'year' of [1024]",
        "year=[]": "no file can match an empty 'year'",
        'ranges={"year": [2025, 2023]}': "no 'year' lies from 2025 to 2023",
        "month=": "is not given 'month'",
    }.items():
        assert said in user("feeder", "set", f"{w}/items", change, status=2)["message"]
    user("feeder", "set", f"{w}/items", "yaer=", "year=2024")
    user.finish(w)
    assert user.lines("a") == lines


def test_a_watching_query_may_name_a_key_that_is_yet_to_come(user):
    lines, key = user.texts(1), f"key_{uuid.uuid4().hex}"
    w = user.submit(plugin("Query", dataset=key, watch=True), step("a"))
    user("feeder", "set", f"{w}/items", "dataset=", f"{key}=1")
    user("files", "add", "data", "--meta", f"{key}=1")
    user("drain", w)
    user.finish(w)
    assert user.lines("a") == lines


@pytest.mark.parametrize("feeder", [plugin("Query", dataset="none"), TEXTS])
def test_a_document_can_allow_an_input_to_be_empty(user, feeder):
    user.run(plugin(feeder["name"], allow_empty=True, **feeder["args"]), step("a"))
    assert user.lines("a") == []


def test_a_drain_waits_for_the_files_that_are_still_settling_and_for_no_later_one(user):
    lines = user.texts(2)
    w = user.submit(plugin("Files", glob="data/*.txt", watch=True, settle_seconds=4), step("a"))
    user("drain", w)
    eventually(lambda: "drain" in user("status", w)["transformations"][0]["feeder"]["state"])
    with (user.data / "0001.txt").open("a") as growing:
        growing.write("the rest\n")
    (user.data / "late.txt").write_text("late\n")
    user.finish(w)
    assert user.lines("a") == [*lines, "the rest"]


def test_a_query_takes_an_output_only_by_a_key_of_its_own(user):
    lines, dataset = user.texts(2), str(uuid.uuid4())
    user("files", "add", "data", "--meta", f"dataset={dataset}")
    out = {"type": "File", "outputBinding": {"glob": "out.txt"}, "secondaryFiles": [".idx"]}
    tool = {"outputs": {"out": out | {"dirac:Metadata": {"kind": "skim"}}}}
    skim = step("a", 'sed s/line/skim/ "$1" > out.txt; echo index > out.txt.idx', tool=tool)
    first = user.run(plugin("Query", dataset=dataset), skim)
    for narrowed, expected in (
        ({}, lines),
        ({"kind": "skim"}, ["skim 0", "skim 1"]),
        ({"workgraph": first}, ["skim 0", "skim 1"]),
    ):
        user.run(plugin("Query", dataset=dataset, **narrowed), step("b"))
        assert user.lines("b") == expected


def test_two_watching_workgraphs_do_not_feed_each_other(user):
    lines, dataset = user.texts(2), str(uuid.uuid4())
    user("files", "add", "data", "--meta", f"dataset={dataset}")
    both = [user.submit(plugin("Query", dataset=dataset, watch=True), step("a")) for _ in range(2)]
    for w in both:
        user.await_inputs(f"{w}/a", "Processed", 2)
    for w in both:
        user("drain", w)
        user.finish(w)
        assert user.lines("a") == lines


def test_a_file_that_is_added_by_hand_and_fed_is_processed_once_in_either_order(user):
    lines = user.texts(2)
    (sheet := user.folder / "sheet.csv").write_text("file,sample\ndata/0000.txt,x\n")
    watching = plugin("Files", list="sheet.csv", watch=True, settle_seconds=0)
    w = user.submit(watching, step("a"), step("follower", source="items"))
    user.await_inputs(f"{w}/a", "Processed", 1)
    user("files", "add", "data/0001.txt")
    added = [
        user("inputs", "add", f"{w}/a", "--lfn", f)["count"] for f in sorted(user.data.iterdir())
    ]
    assert added == [0, 1]
    sheet.write_text(sheet.read_text() + "data/0001.txt,y\n")
    user("drain", w)
    user.finish(w)
    assert (user.lines("a"), user.lines("follower")) == (lines, lines)


def test_an_input_that_the_step_cannot_use_is_not_added(user):
    user.texts(2)
    (user.folder / "sheet.csv").write_text("file,sample,lane\ndata/0000.txt,x,1\n")
    user("files", "add", "data/0001.txt")
    lane = {"inputs": {"lane": {"type": "int", "dirac:ParcelValue": "descriptor.lane"}}}
    merge = step("a", tool=lane, packer=plugin("ByKey", keys=["sample"]), initial_state="Paused")
    w, file = user.submit(SHEET, merge), ["--lfn", user.data / "0001.txt"]
    for words, said in (
        (["--descriptor", "Seed=1", "--descriptor", "sample=x"], "takes files, so it needs an LFN"),
        (file, "lacks 'sample', which ByKey needs"),
        ([*file, "--descriptor", "sample=x"], "lacks 'lane'"),
        ([*file, "--descriptor", "sample=x", "--descriptor", "lane=two"], "does not fit the type"),
    ):
        assert said in user("inputs", "add", f"{w}/a", *words, status=2)["message"]
    assert user("inputs", "list", f"{w}/a") == []


def sheet_of(user, rows):
    user.texts(len(rows) - 1)
    lines = [f"file,{rows[0]}", *(f"data/{n:04}.txt,{row}" for n, row in enumerate(rows[1:]))]
    (user.folder / "sheet.csv").write_text("\n".join(lines))


BY_SAMPLE = plugin("ByKey", keys=["sample"], size_key="lanes")


def test_a_group_with_more_inputs_than_it_states_is_put_before_a_person(user):
    sheet_of(user, ["sample,lanes", *["x,2"] * 4, "y,2.0", "y,02"])
    w = user.run(SHEET, step("a", packer=BY_SAMPLE), status=3)
    assert "4 x its group has more inputs than its 'lanes'" in user.said
    surplus = [word for n in (2, 3) for word in ("--lfn", user.data / f"000{n}.txt")]
    user("inputs", "write-off", f"{w}/a", *surplus, "--yes")
    user("inputs", "reset", f"{w}/a")
    user.finish(w)
    assert sorted(f.read_text() for f in user.stored(w, "a")) == [
        "line 0\nline 1\n",
        "line 4\nline 5\n",
    ]


def test_so_are_inputs_that_come_after_their_group_was_packed(user):
    sheet_of(user, ["sample,lanes", *["x,2"] * 4])
    late = f'grep -q "[01]" "$1" || {{ {user.held_at("late")}; }}; cat "$1" > out.txt'
    w = user.submit(SHEET, step("a", late), step("b", packer=BY_SAMPLE))
    user.await_inputs(f"{w}/b", "Processed", 2)
    user.let_go()
    user("wait", w, status=3)
    assert "2 x its group has more inputs than its 'lanes', and was packed without it" in user.said
    assert len(user.stored(w, "b")) == 1


def test_a_merge_sums_its_events_and_several_outputs_get_no_count(user):
    sheet_of(user, ["events,run", "100,7", "100,7", "0100,7"])
    steps = step("a", packer=group(3)), step("parts", "touch out1 out2", source="items")
    outputs = user("outputs", user.run(SHEET, *steps))["outputs"]
    found = {
        name: [user("files", "show", f["lfn"])["metadata"] for f in fs]
        for name, fs in outputs.items()
    }
    assert [(meta["events"], meta["run"]) for meta in found["a"]] == [(300, 7)]
    assert [meta.get("events") for meta in found["parts"]] == [None] * 6


def quarantine_by_cause(user):
    """Inputs that fail as `disk full` and as `disk full of bad blocks`. The last does only on `go`."""
    user.texts(3)
    script = f"""grep -q 1 "$1" && echo disk full of bad blocks >&2 && exit 1
    grep -q 2 "$1" && {{ {user.held_at("last")}; }}; echo disk full >&2; exit 1"""
    w = user.submit(TEXTS, step("a", script, hooks=retries(max_errors=1)))
    user.await_inputs(f"{w}/a", "Problematic", 2)
    return f"{w}/a"


def test_a_write_off_lists_its_causes_and_acts_on_the_confirmed_inputs_alone(user):
    a = quarantine_by_cause(user)
    terminal, keyboard = os.openpty()
    asking = user.home.spawn("inputs", "write-off", a, "--cause", "disk full", stdin=keyboard)
    listed = sorted(asking.stderr.readline() for _ in range(2))
    assert listed == [
        f"1 x sh exited with code 1: disk full{end}\n" for end in ("", " of bad blocks")
    ]
    user.let_go()
    user.await_inputs(a, "Problematic", 3)
    os.write(terminal, b"y\n")
    assert "Written off: 2 Problematic inputs" in asking.communicate()[0]
    assert list(user.quarantined(a)) == ["0002.txt"]
    os.close(terminal)
    os.close(keyboard)


def test_a_reset_asks_first_if_its_cause_matches_several(user):
    a = quarantine_by_cause(user)
    user.let_go()
    user.await_inputs(a, "Problematic", 3)
    user("pause", a)
    user("inputs", "reset", a, "--cause", "disk full", status=1)
    assert "1 x sh exited with code 1: disk full of bad blocks" in user.said
    assert user("inputs", "write-off", a, "--cause", "no such cause", "--yes")["count"] == 0
    assert user("inputs", "reset", a, "--cause", "bad blocks")["count"] == 1
    assert sorted(user.quarantined(a)) == ["0000.txt", "0002.txt"]
