"""Real CWL jobs on the `workers` backend."""

import json
import threading

import psutil
import pytest

from tests.support.documents import TEXTS, group, integers, plugin, retries, step, write_texts
from tests.support.waiting import eventually
from tsworkers.backends.workers.worker import Worker, end_jobs_of_dead_slots
from tsworkers.db import worker_jobs
from tsworkers.model import limits

ONCE = retries(max_errors=1)
INPUTS = {
    "inputs": {
        "listed": {"type": "File", "dirac:ParcelValue": "inputs", "inputBinding": {"position": 0}}
    }
}
REPORT = {
    "outputs": {
        "report": {
            "type": "File?",
            "outputBinding": {"glob": "report.json"},
            "dirac:StatusReport": True,
        }
    }
}


def run(world, feeder, *steps, **options):
    return world.run(feeder, *steps, backend="workers", **options)


def only_parcel(world, w):
    (parcel,) = world.client.parcels(w)
    return world.client.parcel(parcel.id)


def kept(world, parcel, name="job.log"):
    return b"".join(world.client.parcel_file(parcel.id, name)).decode()


def test_awkward_names_and_repeated_base_names_just_work(world):
    names = [
        "a b",
        "it's",
        'say "hi"',
        "#1",
        "100%",
        "%41",
        "$(touch pwned)",
        "`id`",
        "é漢",
        "-n",
        "[x]*?",
        "a\\b",
        "two\nlines",
        "x/same",
        "y/same",
    ]
    world.directory /= "a [dir] with % and #"
    for number, name in enumerate(names):
        file = world.directory / "data" / f"{name}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{number}\n")
    keep_names = 'for f; do mkdir -p "d$((n += 1))" && cp "$f" "d$n/"; done'
    by_name = {"outputs": {"out": {"type": "File[]", "outputBinding": {"glob": "d*/*"}}}}
    steps = [step(name, keep_names, tool=by_name, packer=group(20)) for name in ("a b", "c")]
    w = run(world, plugin("Files", glob="data/**/*.txt"), *steps)
    world.assert_completed(w)
    assert world.delivered(w, "c") == sorted(map(str, range(len(names))))
    assert not list(world.data.parent.rglob("pwned"))


def test_each_output_feeds_its_own_consumers(world):
    document = world.write(
        integers(3),
        step("a", 'echo "$1" > out.txt; [ "$1" = 1 ] || echo "x$1" > extra.txt'),
        step("b"),
        step("c", source="a/extra"),
    )
    cwl = json.loads(document.read_text())
    cwl["steps"]["a"]["out"].append("extra")
    cwl["steps"]["a"]["run"]["outputs"]["extra"] = {
        "type": "File?",
        "outputBinding": {"glob": "extra.txt"},
    }
    document.write_text(json.dumps(cwl))
    w = world.client.submit(document, start=True).id
    world.settle()
    assert (world.delivered(w, "b"), world.delivered(w, "c")) == (["0", "1", "2"], ["x0", "x2"])


def test_a_failed_job_keeps_its_log_sandbox_and_usage_and_registers_nothing(world):
    script = "echo partial > out.txt; echo kept > run.log; echo said; python3 -c 'x = b\"x\" * 300 * 2**20'; echo oops >&2; exit 7"
    w = run(world, integers(1), step("a", script, hooks=ONCE), output_sandbox=["*.log"])
    parcel = only_parcel(world, w)
    assert (parcel.status, parcel.reason, parcel.outputs) == (
        "Failed",
        "sh exited with code 7: oops",
        [],
    )
    assert (kept(world, parcel), kept(world, parcel, "run.log")) == ("said\noops\n", "kept\n")
    usage = parcel.usage
    assert usage.exit_code == 7
    assert usage.wall_seconds > 0 < usage.cpu_seconds
    assert 300 * limits.MIB < usage.peak_memory_bytes < 600 * limits.MIB


def test_failures_are_grouped_by_cause_with_exit_code_and_log_tail(world):
    write_texts(world.directory, 12)
    script = 'grep -q 11 "$1" && { echo no memory >&2; exit 9; }; echo "cannot parse $1 at byte $$" >&2; exit 3'
    w = run(world, TEXTS, step("a", script, hooks=ONCE))
    (hold,) = (hold for hold in world.client.why(w).holds if hold.kind == "quarantine")
    assert hold.message == "12 quarantined inputs"
    assert [(c.count, c.exit_code, c.log_tail[:9]) for c in hold.causes] == [
        (11, 3, "cannot pa"),
        (1, 9, "no memory"),
    ]


@pytest.mark.parametrize(
    ("script", "tool", "reason"),
    [
        (
            "sleep 60",
            {"requirements": {"ToolTimeLimit": {"timelimit": 1}}},
            "killed at its ToolTimeLimit of 1 s",
        ),
        (
            "python3 -c 'import time; x = b\"x\" * 2**28; time.sleep(60)'",
            {"requirements": {"ResourceRequirement": {"ramMax": 100}}},
            "more than its ramMax",
        ),
        ("kill -SEGV $$", {}, "sh died: Segmentation fault"),
        ("true", {"baseCommand": "./absent"}, "cannot run './absent'"),
        (
            "true",
            {"outputs": {"out": {"type": "File", "outputBinding": {"glob": "absent"}}}},
            "Did not find output file",
        ),
        ("touch out.txt", REPORT, "wrote no status report"),
        ("echo '{\"1\": 5' > report.json", REPORT, "status report is malformed"),
        (
            r"""printf %s '{"1": {"action": "SPLIT", "SUCCESS": [{"data": {"k": "\u0000"}}]}}' > report.json""",
            REPORT,
            "NUL",
        ),
        ("head -c 20000000 /dev/zero > report.json", REPORT, "status report is larger than"),
        ("touch \"$(printf 'out\\377')\"", {}, ""),
    ],
)
def test_each_way_of_failing_has_a_readable_reason(world, script, tool, reason):
    w = run(world, integers(1), step("a", script, tool=tool, hooks=ONCE))
    parcel = only_parcel(world, w)
    assert parcel.status == "Failed"
    assert reason in parcel.reason


def test_a_huge_log_keeps_its_start_and_its_end(world):
    w = run(
        world,
        integers(1),
        step("a", "echo first; head -c 40000000 /dev/zero; echo last; exit 1", hooks=ONCE),
    )
    log = kept(world, only_parcel(world, w))
    assert (log[:5], log[-5:]) == ("first", "last\n")
    assert limits.LOG_BYTES < len(log) < limits.LOG_BYTES + 100


def test_a_payload_sees_only_its_own_environment(world, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    w = run(world, integers(1), step("a", "env > out.txt"))
    env = dict(line.split("=", 1) for line in world.delivered(w, "a"))
    assert env.keys() - {"PWD", "SHLVL", "_"} == {"HOME", "TMPDIR", "PATH"}
    assert env["PATH"] == world.settings.workers.path


@pytest.mark.parametrize("size", [10, 3 * limits.MIB])
def test_an_output_that_is_the_input_is_stored_as_a_copy(world, size):
    write_texts(world.directory, 1)
    original = world.directory / "data" / "0000.txt"
    original.write_text("x" * size)
    mode = original.stat().st_mode
    w = run(world, TEXTS, step("a", 'ln -s "$1" out.txt'))
    original.write_text("changed")
    assert (world.delivered(w, "a"), original.stat().st_mode) == (["x" * size], mode)


def test_parcel_values_constants_and_inherited_requirements_reach_the_tool(world):
    (world.directory / "reference.txt").write_text("reference\n")
    (world.directory / "inputs.yml").write_text("reference: {class: File, path: reference.txt}\n")
    marked = {
        "reference": {"type": "File", "inputBinding": {"position": 2}},
        "id": {"type": "string", "dirac:ParcelValue": "parcel_id", "inputBinding": {"position": 3}},
        "output-prefix": {"type": "string", "inputBinding": {"position": 4}},
        "seed": {
            "type": "int",
            "dirac:ParcelValue": "descriptor.Seed",
            "inputBinding": {"position": 5, "valueFrom": "$(self + 40)"},
        },
    }
    script = 'echo "$1" $(cat "$2") "$3" "$4" "$5" $GREETING > out.txt'
    a = step("a", script, takes="string", tool={"inputs": marked}, also={"reference": "reference"})
    document = world.write(integers(1), a, inputs={"reference": "File"})
    requirements = {
        "InlineJavascriptRequirement": {},
        "EnvVarRequirement": {"envDef": {"GREETING": "hello"}},
    }
    document.write_text(
        json.dumps(json.loads(document.read_text()) | {"requirements": requirements})
    )
    w = world.client.submit(document, world.directory / "inputs.yml", start=True).id
    world.settle()
    assert world.delivered(w, "a") == ["0 reference 1 00000001_00000001 40 hello"]


def test_scatter_works_inside_a_run_body(world):
    lines = write_texts(world.directory, 3)
    document = world.write(TEXTS, step("a", takes="File", packer=group(3)))
    cwl = json.loads(document.read_text())
    cwl["steps"]["a"]["run"] = {
        "class": "Workflow",
        "requirements": {"ScatterFeatureRequirement": {}},
        "inputs": {"items": "File[]"},
        "outputs": {"out": {"type": "Any", "outputSource": "each/out"}},
        "steps": {
            "each": {
                "run": cwl["steps"]["a"]["run"],
                "scatter": "items",
                "in": {"items": "items"},
                "out": ["out"],
            }
        },
    }
    document.write_text(json.dumps(cwl))
    w = world.client.submit(document, start=True).id
    world.settle()
    assert world.delivered(w, "a") == lines


def test_jobs_that_stop_part_way_deliver_each_number_once(world):
    (world.directory / "partial.py").write_text(
        """
import json, sys
report = {}
for item in json.load(open(sys.argv[1])):
    start, stop = item["descriptor"]["range"]
    end = min(start + 3, stop)
    print(*range(start, end), sep="\\n")
    portions = {"SUCCESS": [{"data": {"range": [start, end]}}], "FAILURE": [{"data": {"range": [end, stop]}}]}
    report[item["id"]] = {"action": "SUCCESS"} if end == stop else {"action": "SPLIT", **portions}
json.dump(report, open("report.json", "w"))
"""
    )
    script = f'python3 {world.directory}/partial.py "$1" > out.txt'
    w = run(
        world,
        plugin("Ranges", total=25),
        step("a", script, tool=INPUTS | REPORT, packer=group(2)),
        step("b", packer=group(50)),
    )
    world.assert_completed(w)
    assert world.delivered(w, "b") == sorted(map(str, range(25)))


@pytest.mark.parametrize(("command", "end"), [("halt", "Completed"), ("cancel", "Cancelled")])
def test_a_running_job_is_really_killed_with_all_that_it_started(world, command, end):
    pid_file = world.signals / "pid"
    script = f"trap '' TERM; echo early > out.txt; sleep 600 & echo $! > {pid_file}; wait"
    w = world.start(integers(1), step("a", script), backend="workers")
    world.settle("feed", "pack", "dispatch")
    slot = threading.Thread(target=world.run_jobs)
    slot.start()
    sleeper = psutil.Process(int(eventually(lambda: pid_file.exists() and pid_file.read_text())))
    world.client.steer(w, command)
    world.settle("complete")
    slot.join()
    world.settle()
    eventually(lambda: not sleeper.is_running() or sleeper.status() == "zombie")
    assert (world.status(w), world.delivered(w, "a")) == (end, [])


def claimed(world, worker, cores=4, seconds=0):
    """The transformations of the jobs that each slot of a worker takes, until one finds none."""
    groups = []
    with world.runtime.database.session() as db:
        while jobs := worker_jobs.claim(
            db, worker_jobs.Claimant("jobs", worker, f"1-{len(groups)}", cores, 10**6), 60, seconds
        ):
            groups.append([json.loads(job)["transformation_id"] for job in jobs])
    return groups


def test_slots_cores_and_priority_decide_what_a_worker_claims(world):
    world.start(integers(3), step("a"), backend="workers", slots=1, name="capped")
    wide, urgent = (step("a", requirements_template=r) for r in ({"cores": 3}, {"priority": 1}))
    world.start(integers(3), wide, backend="workers", name="wide")
    world.start(integers(1), urgent, backend="workers", name="urgent")
    world.settle("feed", "pack", "dispatch")
    assert claimed(world, "first") == [[3], [1]]
    assert claimed(world, "second") == [[2]]


def known_to_be_quick(world, script, count, **options):
    """A workgraph whose first two jobs have taken 10 ms each, with the rest queued."""
    w = world.start(integers(count), step("a", script), backend="workers", **options)
    world.settle("feed", "pack", "dispatch")
    world.run_jobs()
    world.settle("complete")
    world.sql("""UPDATE parcels SET usage = '{"wall_seconds": 0.01}' WHERE status = 'Done'""")
    world.settle("dispatch")
    return w


def test_quick_jobs_are_claimed_in_groups_and_a_newcomer_does_not_wait_for_a_backlog(world):
    known_to_be_quick(world, None, 100, slots=2)
    world.start(integers(1), step("a"), backend="workers", name="newcomer")
    world.settle("feed", "pack", "dispatch")
    assert claimed(world, "w", seconds=0.055) == [[1] * 5, [2], [1] * 5]


def test_a_job_that_waits_for_its_own_workgraphs_slot_gives_newcomers_no_head_start(world):
    known_to_be_quick(world, None, 20)
    world.start(integers(2), step("a"), backend="workers", name="capped", slots=1)
    world.settle("feed", "pack", "dispatch")
    assert claimed(world, "w", seconds=0.055) == [[1] * 5, [2], [1] * 5, [1] * 5]
    world.start(integers(1), step("a"), backend="workers", name="late")
    world.settle("feed", "pack", "dispatch")
    turns = dict(
        world.sql(
            "SELECT transformation_id, max(turn) FROM worker_jobs WHERE state = 'running' OR transformation_id = 3 GROUP BY 1"
        )
    )
    assert turns[3] == turns[1] > 0


def test_a_slow_job_holds_up_none_that_were_claimed_with_it(world):
    go = world.directory / "go"
    script = f'while [ "$1" = 4 -a ! -e {go} ]; do sleep 0.05; done; echo "$1" > out.txt'
    w = known_to_be_quick(world, script, 8)
    slot = threading.Thread(target=world.run_jobs)
    slot.start()
    states = "SELECT state FROM worker_jobs ORDER BY parcel_id"
    try:
        expected = 2 * ["ended"] + ["running"] + 3 * ["queued"]
        eventually(lambda: [state for (state,) in world.sql(states)] == expected)
    finally:
        go.touch()
        slot.join()
    world.settle()
    assert world.delivered(w, "a") == list("01234567")


def test_jobs_that_were_lost_together_are_retried_apart(world):
    known_to_be_quick(world, None, 5)
    assert claimed(world, "doomed", seconds=1) == [[1, 1, 1]]
    with world.runtime.database.session() as db:
        end_jobs_of_dead_slots(db, world.settings, Worker("doomed", 1))
    world.report_ended(1)
    world.settle("complete")
    world.pass_time()
    world.settle("pack", "dispatch")
    assert claimed(world, "next", seconds=1) == [[1], [1], [1]]
