"""Following another workgraph, user jobs, and requirements."""

import json

import pytest

from tests.support.documents import group, integers, plugin, retries, step
from tests.support.world import FAILURE, FOR_EVER
from tsworkers.model.errors import BadDocument, BadRequest, Refused


def test_an_edge_follows_a_running_workgraph_to_its_end(world):
    first = world.run(integers(4), step("a"), simulation=FOR_EVER, slots=3)
    second = world.run(
        plugin("Edge", workgraph="graph", output="a"), step("b", packer=group(2)), name="second"
    )
    world.finish_jobs()
    world.settle()
    assert (world.status(second), world.counts(second)["b"]) == (
        "Active",
        {"Processed": 2, "Unassigned": 1},
    )
    world.finish_jobs()
    world.settle()
    for w in (first, second):
        world.assert_completed(w)


def test_an_edge_reads_an_archived_workgraph_but_never_a_rehearsal(world):
    first = world.run(integers(3), step("a"), step("b"), backend="workers")
    world.client.steer(first, "archive")
    world.settle()
    second = world.run(
        plugin("Edge", workgraph=first, output="b"), step("c"), backend="workers", name="second"
    )
    assert world.delivered(second, "c") == ["0", "1", "2"]
    with pytest.raises(Refused, match="have been removed"):
        world.start(plugin("Edge", workgraph=first, output="a/out"), step("c"), backend="workers")
    with pytest.raises(Refused, match="is simulated"):
        world.start(
            plugin("Edge", workgraph=world.run(integers(1), step("a")), output="a"),
            step("c"),
            backend="workers",
        )


def test_a_retry_doubles_the_request_that_was_outgrown_up_to_a_cap(world):
    asked = []

    def fate(job):
        asked.append((job.requirements.memory_mb, job.requirements.time_limit_seconds))
        return FAILURE.model_copy(update={"exceeded": "time" if len(asked) == 1 else "memory"})

    world.configure(max_doublings=2)
    world.fate = fate
    world.run(
        integers(1),
        step(
            "a",
            hooks=retries(max_errors=5),
            requirements_template={"memory_mb": 100, "time_limit_seconds": 10},
        ),
    )
    assert asked == [(100, 10), (100, 20), (200, 20), (400, 20), (400, 20)]


def test_a_backends_cap_is_shared_between_transformations(world, monkeypatch):
    monkeypatch.setattr(world.backends["simulated"], "max_in_flight", 6)
    both = [world.start(integers(9), step("a"), simulation=FOR_EVER, name=name) for name in "xy"]
    world.settle("feed", "pack")
    world.settle()
    assert [world.transformation(w, "a").parcels["Assigned"] for w in both] == [3, 3]


def test_changed_requirements_apply_to_future_parcels_only(world):
    world.backends["elsewhere"] = world.backends["simulated"]
    w = world.start(
        integers(2),
        step("a", "true", requirements_template={"max_in_flight": 1}),
        backend="workers",
    )
    world.settle("feed", "pack", "dispatch")
    with pytest.raises(BadRequest, match="Did you mean 'priority'"):
        world.client.set_requirements(w, "a", {"priorty": 1})
    world.fate = lambda job: FAILURE if job.requirements.qos == "long" else None
    world.client.set_requirements(w, "a", {"backend": "elsewhere", "qos": "long"})
    world.settle()
    assert [parcel.status for parcel in world.client.parcels(w)][:2] == ["Done", "Failed"]


@pytest.fixture
def job(world):
    def write(script):
        (world.directory / "in put.txt").write_text("sandboxed\n")
        (world.directory / "job.json").write_text(
            json.dumps({"text": {"class": "File", "path": "in put.txt"}})
        )
        outputs = {
            "copy": {"type": "File", "outputBinding": {"glob": "copy"}},
            "folder": {"type": "Directory", "outputBinding": {"glob": "folder"}},
            "code": {"type": "int", "outputBinding": {"outputEval": "$(runtime.exitCode)"}},
        }
        tool = {
            "cwlVersion": "v1.2",
            "class": "CommandLineTool",
            "baseCommand": ["sh", "-c", script],
            "inputs": {"text": {"type": "File", "inputBinding": {}}},
            "outputs": outputs,
        }
        (world.directory / "tool.cwl").write_text(json.dumps(tool))
        return world.directory / "tool.cwl", world.directory / "job.json"

    return write


def test_a_user_job_carries_its_input_sandbox_and_returns_every_output(world, cli, job):
    cli("job", "submit", *job('echo hello; cp "$0" copy; mkdir folder; echo inside > folder/file'))
    (world.directory / "in put.txt").unlink()
    assert cli("job", "status", "tool", "--json")[0]["status"] == "Unassigned"
    world.settle()
    report, _ = cli("job", "outputs", "tool", "--outdir", world.directory / "out", "--json")
    assert (report["status"], cli("job", "logs", "tool", "--json")[0]["log"]) == ("Done", "hello\n")
    written = {
        path.name: path.read_text()
        for path in (world.directory / "out").glob("*/**/*")
        if path.is_file()
    }
    assert json.loads(written.pop("outputs.json")) == {"folder": "folder", "code": 0}
    assert written == {"copy-000001": "sandboxed\n", "file": "inside\n", "job.log": "hello\n"}


@pytest.mark.parametrize("status", ["Failed", "Cancelled"])
def test_a_user_jobs_failure_or_cancellation_is_final(world, cli, job, status):
    cli("job", "submit", *job("exit 4"))
    if status == "Cancelled":
        cli("job", "cancel", "tool", "--yes")
    world.settle()
    assert cli("job", "status", "tool", "--json")[0]["status"] == status
    assert len(list(world.client.parcels("tool"))) == (status == "Failed")
    assert not world.client.status("tool").needs_person


def test_output_se_is_another_name_for_output_storage(world):
    world.add_storage("buffer")
    w = world.run(
        integers(2), step("a", requirements_template={"output_se": "buffer"}), backend="workers"
    )
    world.assert_completed(w)
    assert (len(world.stored("buffer")), world.stored()) == (2, [])
    both = {"output_se": "buffer", "output_storage": "data"}
    with pytest.raises(BadDocument, match="Give only one"):
        world.start(integers(2), step("a", requirements_template=both), name="both")
