"""What a payload can do to its inputs, and what it can leave behind."""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.documents import TEXTS, constant, integers, lines_in, retries, step, workgraph
from tests.support.servers import need
from tests.support.waiting import eventually
from tsworkers.job.launcher.client import Launcher

ROOT = Path(__file__).parents[2]
# Each way of working in place, on every input, by its link and by its real path.
IN_PLACE = """
for given; do for f in "$given" "$(readlink -f "$given")"; do
  [ -d "$f" ] && { touch "$f/new"; f=$f/part; }
  chmod u+w "$f"; echo edited >> "$f"; sed -i s/./x/ "$f"
  python3 -c 'import os, sys; os.truncate(sys.argv[1], 0)' "$f"
done; real=$(readlink -f "$given"); mv "$real" "$real.moved"; rm -rf "$real"; done 2>/dev/null
echo done > out.txt; echo fine > "$TMPDIR/own" || exit 1; echo fine > /dev/null
"""


def contents(folder):
    return {
        str(p): p.is_file() and p.read_bytes() for p in folder.rglob("*") if "out" not in p.parts
    }


def vandal(folder):
    """A workgraph whose payload attacks a fed file, a File constant and a Directory."""
    for name in ("data/a.txt", "reference", "kit/part"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{name}\n")
    constants = constant(ref="reference", kit="kit/")
    return workgraph(folder, TEXTS, step("a", IN_PLACE, **constants))


def test_no_path_lets_a_payload_change_its_inputs(user):
    document = vandal(user.folder)
    (user.data / "a.txt").chmod(0o444)
    before = contents(user.folder)
    w = user("run", document, "--outdir", "out")["id"]
    assert (user.lines("a"), contents(user.folder)) == (["done"], before)
    assert (user.data / "a.txt").stat().st_mode & 0o777 == 0o444
    user("audit", w)


@pytest.mark.parametrize("forbidden", ["unshare", "unshare,landlock"])
def test_nor_where_the_system_forbids_namespaces_or_landlock_too(new_home, tmp_path, forbidden):
    home, document = new_home(), vandal(tmp_path)
    before = contents(tmp_path)
    restricted = [sys.executable, "-m", "tests.support.seccomp", forbidden]
    command = [sys.executable, "-m", "tsworkers", "run", document, "--outdir", tmp_path / "out"]
    subprocess.run([*restricted, *command], env=home.env, cwd=ROOT, check=True)
    assert (lines_in(tmp_path / "out" / "a"), contents(tmp_path)) == (["done"], before)


@pytest.mark.parametrize("writable", [True, False])
def test_under_landlock_only_the_setting_opens_another_folder(tmp_path, writable):
    outside = Path(os.environ["HOME"], f".tsworkers-test-{os.getpid()}")
    tool = {"cwlVersion": "v1.2", "class": "CommandLineTool", "inputs": [], "outputs": []}
    (tmp_path / "t.cwl").write_text(json.dumps(tool | {"baseCommand": ["touch", f"{outside}/x"]}))
    command = [
        sys.executable,
        "-m",
        "tsworkers",
        "job",
        "run",
        "--outdir",
        tmp_path,
        tmp_path / "t.cwl",
    ]
    outside.mkdir()
    try:
        subprocess.run(
            [sys.executable, "-m", "tests.support.seccomp", "unshare", *command],
            env=os.environ | {"TSWORKERS_WRITABLE": json.dumps([str(outside)] * writable)},
            cwd=ROOT,
            check=False,
        )
        assert (outside / "x").exists() == writable
    finally:
        (outside / "x").unlink(missing_ok=True)
        outside.rmdir()


def test_an_ordinary_user_is_confined_too_and_stays_that_user(tmp_path):
    need(os.getuid() == 0, "root")
    (original := tmp_path / "original").write_text("raw\n")
    os.chown(original, 65534, 65534)
    program = """
import ctypes, os, sys
from tsworkers.job.launcher import confinement
os.setgid(65534); os.setuid(65534)
ctypes.CDLL(None).prctl(4, ctypes.c_ulong(1))  # as after an exec
confinement.__file__ = "/usr/bin/sh"
confinement.best()(["/proc/self/cwd/original"], [])
os.execv("/bin/sh", ["sh", "-c", "id -u; chmod 0 original; echo edited >> original; cat original"])
"""
    tmp_path.chmod(0o755)
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr.count("Read-only file system")) == ("65534\nraw\n", 2)


def test_sqlite_reads_its_input_and_cannot_update_it(user):
    user.data.mkdir()
    with closing(sqlite3.connect(user.data / "a.txt")) as db, db:
        db.executescript("CREATE TABLE t (x); INSERT INTO t VALUES ('raw')")
    before = contents(user.data)
    script = """python3 - "$1" > out.txt <<'END'
import contextlib, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
with contextlib.suppress(sqlite3.OperationalError), db:
    db.execute("UPDATE t SET x = 'edited'")
print(*db.execute("SELECT x FROM t").fetchone())
END"""
    user.run(TEXTS, step("a", script))
    assert (user.lines("a"), contents(user.data)) == (["raw"], before)


def test_a_later_step_cannot_change_a_stored_output(user):
    w = user.run(integers(1), step("a"), step("b", IN_PLACE))
    assert [file.read_text() for file in user.stored(w, "a")] == ["0\n"]


def test_a_payload_sees_a_disk_that_was_mounted_anew(user):
    need(os.getuid() == 0, "root")
    user.data.mkdir()
    for disk in ("first", "second"):
        subprocess.run(["mount", "-t", "tmpfs", "none", user.data], check=True)
        try:
            for number in range(6):
                (user.data / f"{number}.txt").write_text(f"{disk}\n")
            user.run(TEXTS, step("a"))
        finally:
            subprocess.run(["umount", user.data], check=True)
        assert user.lines("a") == [disk] * 6


@pytest.mark.parametrize(
    "script",
    [
        "seq 300000 > >({ cat; sleep 1; } | gzip > out.gz)",
        "setsid sh -c 'sleep 1; seq 300000 | gzip > out.gz' &",
    ],
)
def test_an_output_is_stored_only_once_its_last_writer_has_ended(user, script):
    user.run(integers(1), step("a", tool={"baseCommand": ["bash", "-c", script]}))
    (file,) = (user.folder / "out" / "a").iterdir()
    assert gzip.decompress(file.read_bytes()).split() == [b"%d" % n for n in range(1, 300001)]


def gone(pid_file):
    pid = int(pid_file.read_text())
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_no_process_outlives_its_job_and_one_that_writes_on_fails_it(user):
    idle = f"timeout 600 sh -c 'echo $$ > {user.signals}/idle; exec sleep 600' & echo 1 > out.txt"
    writing = f"setsid sh -c 'echo $$ > {user.signals}/writing; while sleep 0.2; do echo x >> out.txt; done' &"
    steps = (
        step("idle", idle),
        step("writing", writing, source="items", hooks=retries(max_errors=1)),
    )
    w = user.run(integers(1), *steps, status=3)
    assert "still writing to its outputs 30 s after" in user.said
    assert [gone(user.signals / name) for name in ("idle", "writing")] == [True, True]
    assert [[f.read_text() for f in user.stored(w, s)] for s in ("idle", "writing")] == [
        ["1\n"],
        [],
    ]


@pytest.mark.parametrize("end", ["halt", "a killed slot"])
def test_children_in_other_process_groups_end_with_a_job_that_is_stopped(user, end):
    script = f"timeout 600 setsid -w sh -c 'echo $$ > {user.signals}/p; mv {user.signals}/p {user.signals}/pid; exec sleep 600'"
    w = user.submit(integers(1), step("a", script, hooks=retries(max_lost=1)))
    user.await_signal("pid")
    if end == "halt":
        user("halt", w, "--yes")
    else:
        sleeper = psutil.Process(int((user.signals / "pid").read_text()))
        next(p for p in sleeper.parents() if "worker" in p.cmdline()).kill()
    eventually(lambda: gone(user.signals / "pid"))


def test_a_file_that_is_replaced_between_two_quick_commands_is_protected_from_both(tmp_path):
    file, launcher = tmp_path / "input", Launcher(confining=True)
    request = {
        "arguments": ["sh", "-c", f"echo edited >> {file}"],
        "cwd": "/",
        "env": {},
        "streams": [(os.devnull, os.O_RDWR)] * 3,
        "read_only": [str(file)],
        "writable": ["/dev"],
    }
    try:
        for text in ("first", "second", "third"):
            file.unlink(missing_ok=True)
            file.write_text(text)
            for _ in range(2):
                launcher.start(request)
                assert launcher.report(None)["exit_code"] != 0
                assert file.read_text() == text
    finally:
        launcher.kill()
