"""Containers, against stand-ins for the engines' programs. test_apptainer.py runs a real one."""

import json
import os
import sys

import pytest

from tests.support.documents import ECHO, TEXTS, integers, retries, step, write_texts
from tsworkers.cwl import containers
from tsworkers.model.errors import BadDocument, BadRequest

IMAGE = {"DockerRequirement": {"dockerPull": "example/image:1"}}
# It notes each call, and for `run` runs the command in the folder that is mounted as its home.
STAND_IN = """#!{python}
import json, os, re, sys
words = sys.argv[1:]
with open({ledger!r}, "a") as ledger:
    print(json.dumps([os.path.basename(sys.argv[0]), *words]), file=ledger)
if words == ["--version"]:
    print("apptainer version 1.3.0" if "singularity" in sys.argv[0] else "Docker version 28.0")
elif words[0] == "inspect" or "--userns" in words[:2]:
    sys.exit(1)
elif "pull" in words and "--name" in words:
    open(words[words.index("--name") + 1], "w").close()
elif "run" in words:
    for word in words:
        if word.startswith("--cidfile="):
            with open(word.partition("=")[2], "w") as cidfile:
                cidfile.write("c0ffee")
    home = words[words.index("--home") + 1].partition(":")[0] if "--home" in words else (
        re.search("source=([^,]*)", " ".join(words))[1])
    os.chdir(home)
    os.execvp("sh", words[words.index("sh"):])
"""


@pytest.fixture
def engines(tmp_path, monkeypatch):
    """Installs stand-ins, ahead of any real engine. Returns a reader of their calls."""
    directory, ledger = tmp_path / "engines", tmp_path / "calls"
    directory.mkdir()
    ledger.touch()
    for program in containers.PROGRAMS.values():
        (directory / program).write_text(STAND_IN.format(python=sys.executable, ledger=str(ledger)))
        (directory / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
    monkeypatch.setenv("CWL_SINGULARITY_CACHE", str(directory))
    return lambda: [json.loads(line) for line in ledger.read_text().splitlines()]


@pytest.mark.parametrize("engine", containers.PROGRAMS)
def test_a_job_runs_in_its_image(world, engines, engine, monkeypatch):
    monkeypatch.setenv(containers.VARIABLE, engine)
    write_texts(world.directory, 1)
    only = step("only", ECHO, tool={"requirements": IMAGE})
    workgraph = world.run(TEXTS, only, backend="workers")
    world.assert_completed(workgraph)
    assert len(world.delivered(workgraph, "only")) == 1
    [run] = [call for call in engines() if "run" in call]
    assert run[0] == containers.PROGRAMS[engine]
    assert "example" in run[run.index("sh") - 1]
    assert ECHO in run
    assert any("0000.txt" in word for word in run[: run.index("sh")])
    assert "/proc/" not in " ".join(run)


def test_a_container_is_killed_when_its_client_is(world, engines, monkeypatch):
    monkeypatch.setenv(containers.VARIABLE, "docker")
    only = step("only", "kill -KILL $$", tool={"hints": IMAGE}, hooks=retries(max_errors=1))
    world.run(integers(1), only, backend="workers")
    assert engines()[-1] == ["docker", "kill", "c0ffee"]


def test_with_no_engine_a_hint_runs_plainly_and_a_requirement_is_refused(
    world, engines, monkeypatch
):
    monkeypatch.setenv(containers.VARIABLE, "none")
    world.assert_completed(
        world.run(integers(1), step("a", tool={"hints": IMAGE}), backend="workers")
    )
    with pytest.raises(BadDocument, match="no usable Apptainer, Podman or Docker"):
        world.start(integers(1), step("a", tool={"requirements": IMAGE}), backend="workers")
    assert engines() == []


def test_the_choice_of_an_engine(engines, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "engines"))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setattr(containers, "DOCKER_SOCKET", str(tmp_path / "socket"))
    for engine in ("apptainer", "podman"):
        assert containers.find_engine() == engine
        (tmp_path / "engines" / containers.PROGRAMS[engine]).unlink()
    assert containers.find_engine() is None
    (tmp_path / "socket").touch()
    assert containers.find_engine() == "docker"
    monkeypatch.setenv(containers.VARIABLE, "dokcer")
    with pytest.raises(BadRequest, match="Did you mean 'docker'"):
        containers.find_engine()
