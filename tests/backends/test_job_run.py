"""`job run`: the cwl-runner interface."""

import hashlib
import json

import pytest

from tsworkers.cli import main


@pytest.fixture
def job_run(tmp_path, capfd, monkeypatch):
    """Runs a tool, given as the fields that differ. Returns stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSWORKERS_CONTAINERS", "none")

    def run(script, *words, status=0, **fields):
        tool = {
            "cwlVersion": "v1.2",
            "class": "CommandLineTool",
            "baseCommand": ["sh", "-c", script, "sh"],
            "inputs": {"text": {"type": "File?", "inputBinding": {}}},
            "outputs": {"out": {"type": "File", "outputBinding": {"glob": "out.txt"}}},
        }
        (tmp_path / "a tool.cwl").write_text(json.dumps(tool | fields))
        with pytest.raises(SystemExit) as ended:
            main(["job", "run", "--outdir=out", "a tool.cwl", *words])
        out, err = capfd.readouterr()
        assert ended.value.code == status, out + err
        return out, err

    return run


def test_the_output_object_goes_to_stdout_and_the_log_to_stderr(job_run, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/text").write_text("hello")
    (tmp_path / "in/job.yml").write_text("text: {class: File, path: text}")
    script = 'echo working; tr a-z A-Z < "$1" > out.txt'
    out, err = job_run(script, "in/job.yml")
    file = json.loads(out)["out"]
    assert file["path"] == str(tmp_path / "out/out.txt")
    assert file["checksum"] == f"sha1${hashlib.sha1(b'HELLO').hexdigest()}"
    assert (tmp_path / "out/out.txt").read_text() == "HELLO"
    assert err == "working\n"
    assert job_run(script, "in/job.yml", "--quiet")[1] == ""
    assert not (tmp_path / "unused-home").exists()


def test_a_failure_shows_its_log_even_when_quiet(job_run):
    out, err = job_run("echo first; echo last; exit 4", "--quiet", status=1)
    assert out == ""
    assert "first\n" in err
    assert "sh exited with code 4: last" in err


def test_a_requirement_that_cannot_be_met_exits_33(job_run):
    image = {"DockerRequirement": {"dockerPull": "image"}}
    assert "requires a container" in job_run("true", status=33, requirements=image)[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "job.yml"), ("[1]", "must be a mapping"), ("a: [", "Cannot run")],
)
def test_a_bad_input_object_is_explained(job_run, tmp_path, content, message):
    if content:
        (tmp_path / "job.yml").write_text(content)
    assert message in job_run("true", "job.yml", status=2)[1]


def test_a_bad_document_or_outdir_is_explained(job_run, tmp_path):
    assert "baseComand" in job_run("true", status=2, baseComand="x")[1]
    (tmp_path / "out").touch()
    assert "Change --outdir" in job_run("true", status=2)[1]
