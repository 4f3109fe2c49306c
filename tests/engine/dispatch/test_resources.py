"""What a job asks for, what it is told that it has, and what happens when that is too little."""

import json
import os

import pytest

from tests.support.documents import TEXTS, group, integers, requires, retries, step
from tests.support.world import FAILURE
from tsworkers.cwl import expressions
from tsworkers.db import worker_jobs, workers
from tsworkers.model.limits import MIB

ONCE = retries(max_errors=1)
SAY = 'echo "$1" > out.txt'
RUNTIME = {
    "arguments": ["$(runtime.cores) $(runtime.ram) $(runtime.tmpdirSize) $(runtime.outdirSize)"]
}
SMALL = {"cores": 2, "memory_mb": 1000, "disk_mb": 5000}


def announce(world, name="small", **room):
    with world.runtime.database.session() as db:
        workers.announce(db, name, ["jobs"], 8, SMALL | room)


def queued(world, *names):
    """What the queued jobs ask for."""
    world.settle("feed", "pack", "dispatch")
    jobs = world.sql("SELECT job FROM worker_jobs WHERE state = 'queued' ORDER BY parcel_id")
    return [tuple(job["requirements"].get(name) for name in names) for (job,) in jobs]


def sized_files(world, *sizes):
    (world.directory / "data").mkdir()
    for number, size in enumerate(sizes):
        (world.directory / "data" / f"{number}.txt").write_text("x" * size)


@pytest.mark.parametrize(
    ("tool", "template", "told"),
    [
        ({}, {}, "1 256 1024 1024"),
        (requires(coresMin=1.5, ramMin=300, outdirMin=10), {}, "2 300 1024 10"),
        ({}, {"cores": 2, "memory_mb": 900}, "2 900 1024 1024"),
        (
            requires(ramMin="$(1 + 1)", tmpdirMin=30, outdirMin=10),
            {"memory_mb": 50, "disk_mb": 80},
            "1 50 60 20",
        ),
    ],
)
def test_runtime_is_what_the_job_was_given(world, tool, template, told):
    only = step("a", SAY, tool=tool | RUNTIME, requirements_template=template)
    assert world.delivered(world.run(integers(1), only, backend="workers"), "a") == [told]


def test_a_retry_is_told_of_its_doubled_memory(world):
    tool = requires(ramMin=200) | {"arguments": ["$(runtime.ram)"]}
    only = step("a", f'[ "$1" -ge 400 ] || kill -9 $$; {SAY}', tool=tool)
    assert world.delivered(world.run(integers(1), only, backend="workers"), "a") == ["400"]


@pytest.mark.parametrize(
    ("shared", "status"), [(True, "Done"), pytest.param(False, "Failed", marks=pytest.mark.long)]
)
def test_memory_that_forks_share_counts_once(world, shared, status):
    # The time is the payload's own: it must last for a few samples.
    program = f"""
import os, time
held = b'x' * (100 << 20)
for _ in range(4):
    if os.fork() == 0:
        held = held if {shared} else b'y' * (100 << 20)
        time.sleep(1 if {shared} else 60)
        os._exit(0)
for _ in range(4):
    os.wait()
"""
    tool = requires(ramMin=200, ramMax=300) | {"baseCommand": ["python3", "-c", program]}
    w = world.run(integers(1), step("a", tool=tool, hooks=ONCE), backend="workers")
    parcel = world.client.parcel(next(world.client.parcels(w)).id)
    assert parcel.status == status
    assert (100 * MIB < parcel.usage.peak_memory_bytes < 150 * MIB) == shared


def test_a_job_killed_at_its_ram_max_is_retried_with_twice_that(world):
    hold = "python3 -c \"import time; x = b'x' * (120 << 20); time.sleep(1 if $1 > 20 else 60)\""
    tool = requires(ramMin=20, ramMax=100) | {"arguments": ["$(runtime.ram)"]}
    w = world.run(integers(1), step("a", f"{hold}; {SAY}", tool=tool), backend="workers")
    assert (world.delivered(w, "a"), len(list(world.client.parcels(w)))) == (["200"], 2)


def test_doublings_start_from_what_the_site_gave_and_end_with_a_reset(world):
    asked = []

    def fate(job):
        asked.append(job.requirements.memory_mb)
        return FAILURE.model_copy(update={"exceeded": "memory", "outgrown_mb": asked[-1] or 4000})

    world.configure(max_doublings=2)
    world.fate = fate
    w = world.run(integers(1), step("a", hooks=retries(max_errors=4)))
    world.client.reset_inputs(w, "a")
    world.settle()
    assert asked == [None, 8000, 16000, 16000] * 2


def test_expressions_are_worked_out_for_each_parcel(world):
    announce(world)
    sized_files(world, 100, 200, 400)
    total = "${return inputs.items.reduce(function(sum, f) { return sum + f.size }, inputs.more)}"
    tool = requires(
        ramMin=total, coresMin="$(inputs.items.length)", seconds="$(inputs.items[0].size)"
    )
    tool |= RUNTIME | {"inputs": {"more": {"type": "int", "default": 7}}}
    w = world.start(TEXTS, step("a", SAY, tool=tool, packer=group(2)), backend="workers")
    assert queued(world, "cores", "memory_mb", "time_limit_seconds") == [
        (2, 307, 400),
        (1, 407, 700),
    ]
    world.settle()
    assert world.delivered(w, "a") == ["1 407 1024 1024", "2 307 1024 1024"]


def test_an_expression_that_needs_a_files_contents_is_left_to_the_job(world):
    sized_files(world, 333)
    items = {"type": "File", "loadContents": True}
    tool = (
        requires(ramMin="$(inputs.items.contents.length)") | RUNTIME | {"inputs": {"items": items}}
    )
    w = world.start(TEXTS, step("a", SAY, tool=tool), backend="workers")
    assert queued(world, "memory_mb") == [(None,)]
    world.settle()
    assert world.delivered(w, "a") == ["1 333 1024 1024"]


def test_an_expression_reads_a_plain_value_from_an_edge(world):
    counts = {"outputs": {"out": {"type": "int", "outputBinding": {"outputEval": "$(300)"}}}}
    steps = (
        step("a", tool=requires() | counts),
        step("b", SAY, takes="int", tool=requires(ramMin="$(inputs.items + 1)")),
    )
    w = world.start(integers(1), *steps, backend="workers")
    world.settle(until=lambda: "Processed" in world.counts(w)["a"])
    assert (queued(world, "memory_mb"), world.errors) == ([(301,)], [])


def test_a_bad_expression_stops_neither_the_dispatcher_nor_the_next_one(world, monkeypatch):
    monkeypatch.setattr(expressions, "MOST_SECONDS", 0.2)
    monkeypatch.setattr(expressions, "MOST_BYTES", 8 * MIB)
    bad = [
        "while (true) {}",
        # QuickJS does not interrupt this one.
        "Array.prototype.reverse.call({length: 9e15})",
        "return 'x'.repeat(16 << 20).length",
        "(function again() { again() })()",
        "return require('os').cpus().length",
        *(f"return {value}" for value in ("-1", "'much'", "1 / 0")),
    ]
    cases = " ".join(f"case {seed}: {script}; break;" for seed, script in enumerate(bad))
    tool = requires(
        coresMin="$(1 + 1)", ramMin=f"${{switch (inputs.items[0]) {{{cases}}} return 5}}"
    )
    announce(world)
    world.start(integers(len(bad) + 1), step("a", tool=tool), backend="workers")
    assert queued(world, "cores", "memory_mb") == [(2, None)] * len(bad) + [(2, 5)]
    assert world.errors == []


@pytest.mark.parametrize(("last_limit", "seconds"), [(5, 10 + 20 + 5 + 300), (0, None)])
def test_a_nested_workflow_asks_for_its_largest_tool_and_all_their_time(world, last_limit, seconds):
    sized_files(world, 10, 20)
    document = world.write(TEXTS, step("a", SAY, takes="File", tool=RUNTIME, packer=group(2)))
    cwl = json.loads(document.read_text())
    tool = cwl["steps"]["a"]["run"]
    each = requires(ramMin="$(inputs.items.size * 30)", seconds="$(inputs.items.size)")
    last = requires(coresMin=2, ramMin=100, seconds=last_limit) | {"inputs": {"items": "Any"}}
    cwl["steps"]["a"]["run"] = {
        "class": "Workflow",
        "requirements": {"ScatterFeatureRequirement": {}},
        "inputs": {"items": "File[]"},
        "outputs": {"out": {"type": "Any", "outputSource": "each/out"}},
        "steps": {
            "each": {
                "run": tool | each,
                "scatter": "items",
                "in": {"items": "items"},
                "out": ["out"],
            },
            "last": {"run": tool | last, "in": {"items": "each/out"}, "out": []},
        },
    }
    document.write_text(json.dumps(cwl))
    w = world.client.submit(document, start=True).id
    assert queued(world, "cores", "memory_mb", "time_limit_seconds") == [(2, 600, seconds)]
    world.settle()
    assert world.delivered(w, "a") == ["1 300 1024 1024", "1 600 1024 1024"]


@pytest.mark.parametrize("remedy", ["a larger worker", "a smaller request"])
def test_a_step_that_no_worker_can_run_is_held_until_one_can(world, remedy):
    announce(world)
    w = world.run(integers(1), step("a", tool=requires(coresMin=2, ramMin=1500)), backend="workers")
    said = " ".join(hold.message for hold in world.client.why(w).holds)
    assert (
        "needs cores=2 and memory_mb=1500: the nearest has memory_mb=1000. Start a larger" in said
    )
    assert world.transformation(w, "a").parcels == {"Unassigned": 1}
    if remedy == "a larger worker":
        announce(world, "large", memory_mb=2000)
    else:
        world.client.set_requirements(w, "a", {"memory_mb": 800})
    world.pass_time()
    world.settle()
    world.assert_completed(w)


def test_a_parcel_that_no_worker_can_run_fails_alone(world):
    tool = requires(coresMin="$(1 + 9999 * inputs.items[0])")
    w = world.run(integers(2), step("a", tool=tool, hooks=ONCE), backend="workers")
    assert world.counts(w)["a"] == {"Processed": 1, "Problematic": 1}
    _, refused = world.client.inputs(w, "a")
    assert "no worker can run a job that needs cores=10000" in refused.reason


def test_a_hint_or_a_doubling_gets_what_the_largest_worker_has(world):
    announce(world)
    tool = requires("hints", coresMin=64) | {"arguments": ["$(runtime.ram)", "$(runtime.cores)"]}
    script = '[ "$1" -gt 600 ] || kill -9 $$; echo "$1 $2" > out.txt'
    only = step("a", script, tool=tool, requirements_template={"memory_mb": 600})
    assert world.delivered(world.run(integers(1), only, backend="workers"), "a") == ["1000 2"]


@pytest.fixture
def two_gpus(world, monkeypatch):
    """cwltool asks nvidia-smi, which is a stand-in here."""
    program = world.directory / "bin" / "nvidia-smi"
    program.parent.mkdir()
    facts = "<a><attached_gpus>2</attached_gpus><cuda_version>12.0</cuda_version></a>"
    program.write_text(f"#!/bin/sh\necho '{facts}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")


def test_a_payload_sees_the_devices_that_its_wrapper_does(world, two_gpus):
    w = world.run(integers(1), step("a", "echo $CUDA_VISIBLE_DEVICES > out.txt"), backend="workers")
    assert world.delivered(w, "a") == ["3,5"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_jobs_that_run_together_have_a_gpu_each(world, two_gpus):
    mine, both = f"{world.signals}/$1", f"-e {world.signals}/0 -a -e {world.signals}/1"
    script = (
        f"touch {mine}; until [ {both} ]; do sleep 0.05; done; echo $CUDA_VISIBLE_DEVICES > out.txt"
    )
    w = world.start(
        integers(2), step("a", script, tool=requires(gpus=1, seconds=30)), backend="workers"
    )
    assert queued(world, "gpus") == [(1,), (1,)]
    world.runtime.database.close()
    if not (child := os.fork()):
        try:
            world.slot().work(3600)
        finally:
            os._exit(0)
    world.slot().work(3600)
    os.waitpid(child, 0)
    world.report_ended(1)
    world.settle()
    assert world.delivered(w, "a") == ["3", "5"]


@pytest.mark.parametrize("name", ["gpus", "disk_mb"])
def test_a_worker_claims_no_more_gpus_or_disk_than_it_has(world, name):
    announce(world, gpus=5000)
    world.start(integers(3), step("a", requirements_template={name: 2000}), backend="workers")
    assert queued(world, name) == [(2000,)] * 3
    with world.runtime.database.session() as db:

        def claims(worker, amount):
            slots = (
                worker_jobs.Claimant("jobs", worker, f"1-{n}", 8, 8000, **{name: amount})
                for n in range(3)
            )
            return sum(len(worker_jobs.claim(db, slot, 60)) for slot in slots)

        assert (claims("without", 0), claims("small", 5000)) == (0, 2)


@pytest.mark.parametrize(
    ("under", "rule", "status"),
    [("hints", "unresolved-software", 0), ("requirements", "invalid-run", 2)],
)
def test_validate_says_that_software_is_not_resolved(world, cli, under, rule, status):
    tool = {under: {"SoftwareRequirement": {"packages": [{"package": "samtools"}]}}}
    document = world.write(integers(1), step("a", tool=tool))
    (problem,) = cli("validate", document, "--json", status=status)[0]["problems"]
    assert problem["rule"] == rule
    assert "no package is installed or loaded" in problem["message"].lower()
