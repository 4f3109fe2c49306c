"""Local mode through the real command."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.documents import (
    EXAMPLES,
    TEXTS,
    group,
    integers,
    lines_in,
    plugin,
    retries,
    step,
    workgraph,
    write_texts,
)
from tests.support.servers import need
from tests.support.waiting import eventually


def test_the_demo_runs_in_an_awkward_home_and_leaves_nothing_running(new_home):
    home = new_home("a home with spaces, 100% [odd] #1 " + "long" * 30)
    report, said = home("demo")
    assert (report["status"], [t["inputs"] for t in report["transformations"]]) == (
        "Completed",
        [{"Processed": n} for n in (24, 24, 6)],
    )
    assert "Dimuon mass of 48000 events" in said
    assert (home.processes("tsworkers"), home.home.root.stat().st_mode & 0o777) == ([], 0o700)
    assert home("status", "demo")[0]["id"] == report["id"]


def test_shout_then_the_same_command_again(new_home, tmp_path):
    home, folder = (
        new_home(),
        shutil.copytree(
            EXAMPLES / "shout", tmp_path / "shout", ignore=shutil.ignore_patterns("data")
        ),
    )
    lines = sorted(line.upper() for line in write_texts(folder, 205))
    command = ("run", "shout.cwl", "--outdir", "out", "--slots", 2)
    home("up")
    report, _ = home(*command, cwd=folder)
    assert (report["status"], [t["parcels"] for t in report["transformations"]]) == (
        "Completed",
        [{"Done": 205}, {"Done": 11}],
    )
    assert lines_in(folder / "out" / "merged") == lines

    next((folder / "out" / "merged").iterdir()).unlink()
    again, said = home(*command, cwd=folder)
    assert (again["id"], lines_in(folder / "out" / "merged")) == (report["id"], lines)
    assert "Delivered 1 file into out, which already had 10" in said

    for path in sorted((folder / "data").iterdir())[3:]:
        path.unlink()
    assert "the files of input 'texts'" in home(*command, cwd=folder)[1]
    assert lines_in(folder / "out" / "merged") == ["LINE 0", "LINE 1", "LINE 2"]
    assert [lines_in(path) for path in (folder / "out").glob("merged.*")] == [lines]


@pytest.mark.long
def test_a_word_count_of_the_standard_library_equals_a_plain_one(new_home, tmp_path):
    folder, stdlib = (
        shutil.copytree(EXAMPLES / "wordcount", tmp_path / "wordcount"),
        Path(sysconfig.get_path("stdlib")),
    )
    (folder / "source").mkdir()
    sources = [
        path
        for path in stdlib.rglob("*.py")
        if not {"site-packages", "dist-packages"} & set(path.relative_to(stdlib).parts)
    ]
    for number, path in enumerate(sources):
        (folder / "source" / f"{number}-{path.name}").symlink_to(path)
    report, _ = new_home()("run", "wordcount.cwl", "--outdir", "out", cwd=folder)
    assert report["transformations"][0]["inputs"] == {"Processed": len(sources)}
    (result,) = (folder / "out" / "counts").iterdir()
    assert json.loads(result.read_text()) == Counter(
        word for path in sources for word in re.findall("[A-Za-z]+", path.read_text("latin-1"))
    )


def test_after_ctrl_c_or_killing_everything_the_same_command_resumes(new_home, tmp_path):
    home, lines, gate = new_home(), sorted(write_texts(tmp_path, 8)), tmp_path / "gate"
    script = f'grep -q "line [01]" "$1" || {{ touch {tmp_path}/waiting; until [ -e {gate} ]; do sleep 0.1; done; }}; cat "$1" > out.txt'
    command = (
        "run",
        workgraph(tmp_path, TEXTS, step("a", script), step("b", packer=group(3))),
        "--outdir",
        tmp_path / "out",
        "--json",
    )

    def start():
        (tmp_path / "waiting").unlink(missing_ok=True)
        process = home.spawn(*command)
        eventually((tmp_path / "waiting").exists)
        return process

    (interrupted := start()).send_signal(signal.SIGINT)
    assert "The same command resumes it" in home.finish(interrupted, 1)[1]
    assert home.processes("tsworkers") == []

    killed = start()
    everything = [psutil.Process(killed.pid), *psutil.Process(killed.pid).children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
    killed.communicate()

    (tmp_path / "waiting").unlink()
    assert home("status", "graph")[0]["status"] == "Active"
    assert "`tsworkers up`" in home("wait", "graph", status=1)[1]
    assert not (tmp_path / "waiting").exists(), "looking must start no job"

    first, second = start(), home.spawn(*command)
    gate.touch()
    assert len({home.finish(process)[0]["id"] for process in (first, second)}) == 1
    assert lines_in(tmp_path / "out" / "b") == lines
    assert (
        len(home("status")[0]),
        home("audit", "graph")[0]["ok"],
        home.processes("tsworkers"),
    ) == (1, True, [])


def test_bad_input_quarantine_and_flush_on_a_running_cluster(new_home, tmp_path):
    home = new_home()
    broker = home("up")[0]["broker"]
    (tmp_path / "broken.cwl").write_text("steps: [")
    faults = {
        "not valid YAML": tmp_path / "broken.cwl",
        "No such file": tmp_path / "absent.cwl",
        "no feeder named 'File'": workgraph(tmp_path, plugin("File"), step("a"), name="plugin"),
        "matches no file": workgraph(tmp_path, TEXTS, step("a"), name="glob"),
        "'no-such-program' is not on": workgraph(
            tmp_path,
            integers(1),
            step("a", tool={"baseCommand": "no-such-program"}),
            name="program",
        ),
        "'level' has no value": workgraph(
            tmp_path,
            integers(1),
            step("a", tool={"inputs": {"level": "int"}}, also={"level": "level"}),
            inputs={"level": "int"},
            name="input",
        ),
    }
    for said, document in faults.items():
        assert said in home("run", document, status=2)[0]["problems"][0]["message"]
    assert "No such option" in home("run", "--slot", status=2)[1]
    assert home("status")[0] == []

    steps = [
        step("a", '[ "$1" != 0 ] && echo "$1" > out.txt', hooks=retries(max_errors=1)),
        step("b", packer=group(20)),
    ]
    report, said = home("run", workgraph(tmp_path, integers(4), *steps), status=3)
    assert f"$ tsworkers inputs write-off {report['id'][-8:]}/a" in said
    flush = [
        sys.executable,
        "-m",
        "celery",
        "--broker",
        broker,
        "call",
        "tsworkers.flush",
        "--queue",
        "pack",
        "--args",
        '["graph/b"]',
    ]
    subprocess.run(flush, check=True, capture_output=True)
    eventually(lambda: home.client.status("graph").transformations[1].inputs == {"Processed": 3})
    assert "add --yes" in home("inputs", "write-off", "graph/a", status=1)[1]
    home("inputs", "write-off", "graph/a", "--yes")
    assert home("wait", "graph")[0]["status"] == "Completed"


def test_a_full_disk_holds_jobs_up_and_loses_nothing(new_home, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mounted = (
        os.getuid() == 0
        and subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], check=False
        ).returncode
        == 0
    )
    need(mounted, "root, to mount a small disk")
    try:
        home, lines = new_home(storage__data__url=disk), sorted(write_texts(tmp_path, 4))
        (disk / "ballast").write_bytes(bytes(2**20))
        run = home.spawn(
            "run", workgraph(tmp_path, TEXTS, step("a")), "--outdir", tmp_path / "out", "--json"
        )
        eventually(lambda: "No space left on device" in home.logs())
        (disk / "ballast").unlink()
        assert home.finish(run)[0]["transformations"][0]["parcels"] == {"Done": 4}
        assert lines_in(tmp_path / "out" / "a") == lines
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_home_in_use_on_another_host_is_refused(new_home):
    home = new_home()
    home.home.root.mkdir()
    (home.home.root / "host").write_text("elsewhere")
    assert "is in use on elsewhere" in home("status", status=1)[1]
    (home.home.root / "host").unlink()
