"""`Tree`: rounds of merges, whatever fails, and what a person sees and can do meanwhile.

`TSW_TREE_FILES=100000 pytest tests/engine/pack/test_trees.py -m long` is the full-size run.
"""

import os
import random
from collections import Counter

import pytest

from tests.revisions.test_kills import Killer
from tests.support.documents import TEXTS, indexed, integers, plugin, retries, step, write_texts
from tests.support.merging import Contents, sheet, tree
from tests.support.world import FAILURE, FOR_EVER, LOST
from tsworkers.model.errors import BadDocument
from tsworkers.model.requests import Selection

MANY = int(os.environ.get("TSW_TREE_FILES", "5000"))


def said(world, workgraph):
    return [(hold.message, hold.commands) for hold in world.client.why(workgraph).holds]


@pytest.mark.parametrize(
    ("count", "fan_in", "jobs"), [(1, 2, 1), (4, 4, 1), (5, 4, 2), (28, 3, 14)]
)
def test_the_whole_is_in_order_and_takes_no_needless_job(world, count, fan_in, jobs):
    contents = Contents(world)
    w = world.run(integers(count), step("a"), step("m", packer=tree(fan_in)), step("z"))
    world.assert_completed(w)
    assert contents.delivered(w, "z") == [list(range(count))]
    assert (world.transformation(w, "m").parcels, world.counts(w)["z"]) == (
        {"Done": jobs},
        {"Processed": 1},
    )


@pytest.mark.parametrize("eager", [False, True])
def test_failures_and_tiny_slices_leave_one_file_for_each_key(world, eager):
    dice = random.Random(1)
    contents = Contents(world, lambda *_: dice.choice([FAILURE, LOST, None, None, None]))
    world.configure(batch_size=4, slice_seconds=1e-6)
    hooks = retries(max_errors=50)
    merge = step("m", packer=tree(2, keys=["sample"], eager=eager), hooks=hooks)
    w = world.run(sheet(world, "xy" * 5 + "z"), step("a", hooks=hooks), merge)
    world.assert_completed(w)
    found = sorted(map(sorted, contents.delivered(w))) if eager else contents.delivered(w)
    assert found == [list(range(0, 10, 2)), list(range(1, 10, 2)), [10]]
    metadata = [world.client.file(file.lfn).metadata for file in world.client.outputs(w, "m")]
    assert sorted((m["sample"], m["events"], "partial_level" in m) for m in metadata) == [
        ("x", 50, False),
        ("y", 50, False),
        ("z", 10, False),
    ]


@pytest.mark.parametrize(("eager", "early"), [(False, 0), (True, 3)])
def test_only_an_eager_tree_merges_while_more_may_come_and_neither_delivers(world, eager, early):
    contents = Contents(world)
    write_texts(world.directory, 4)
    watched = plugin("Files", glob="data/*.txt", watch=True, settle_seconds=0)
    w = world.run(watched, step("m", packer=tree(2, eager=eager)))
    world.client.flush(w, "m")
    world.settle()
    assert (contents.jobs, contents.delivered(w)) == (early, [])
    (world.directory / "data" / "0004.txt").touch()
    world.client.steer(w, "drain")
    world.settle()
    world.assert_completed(w)
    assert contents.delivered(w) == [[0, 1, 2, 3, 4]]


def test_a_quarantined_group_holds_its_own_key_and_a_reset_puts_it_back_in_its_place(world):
    contents = Contents(world, lambda _, held: FAILURE if [2] in held else None)
    w = world.run(sheet(world, "xxxxxxyyy"), step("m", packer=tree(2, keys=["sample"])))
    world.client.flush(w, "m")
    world.settle()
    assert contents.delivered(w) == [[6, 7, 8]]
    assert world.client.why(w).needs_person
    assert said(world, w)[-1] == (
        "Tree is holding 2 inputs until its quarantined inputs are reset or written off",
        [],
    )
    contents.trouble = lambda *_: None
    world.client.reset_inputs(w, "m")
    world.settle()
    world.assert_completed(w)
    assert contents.delivered(w) == [[0, 1, 2, 3, 4, 5], [6, 7, 8]]


def test_after_a_write_off_one_flush_ends_a_key_even_if_its_last_job_is_retried(world):
    contents = Contents(world, lambda _, held: FAILURE if held in ([[0]], [[6]]) else None)
    w = world.run(sheet(world, "xxxxxxyyy"), step("a"), step("m", packer=tree(2, keys=["sample"])))
    world.client.write_off_inputs(w, "a", Selection())
    world.settle()
    assert contents.delivered(w) == []
    assert said(world, w)[-1][1] == [f"tsworkers flush {w[-8:]}/m"]

    fates = iter([LOST, FAILURE])
    contents.trouble = lambda *_: next(fates, None)
    world.client.flush(w, "m", where={"sample": "x"})
    world.settle()
    assert contents.delivered(w) == [[1, 2, 3, 4, 5]]
    world.client.flush(w, "m")
    world.settle()
    world.assert_completed(w)
    assert contents.delivered(w) == [[1, 2, 3, 4, 5], [7, 8]]


def test_why_offers_no_flush_amid_a_round(world):
    write_texts(world.directory, 3)
    w = world.run(TEXTS, step("m", packer=tree(2)), simulation=FOR_EVER)
    assert said(world, w)[-1] == (
        "Tree is holding 1 input until the jobs of this round have ended",
        [],
    )
    assert not world.client.why(w).needs_person


def test_a_last_job_that_does_only_some_of_its_inputs_makes_a_partial_result(world):
    def stop_early(job, held):
        last = {job.inputs[-1].id: {"action": "NOT_TRIED"}}
        return {i.id: {"action": "SUCCESS"} for i in job.inputs} | last if len(held) == 3 else None

    contents = Contents(world, stop_early)
    write_texts(world.directory, 3)
    w = world.run(TEXTS, step("m", packer=tree(3)))
    world.assert_completed(w)
    assert contents.delivered(w) == [[0, 1, 2]]
    revision = world.client.revise(w, start=True).id
    world.settle()
    assert (contents.jobs, contents.delivered(revision)) == (2, [[0, 1, 2]])


def test_an_input_without_a_key_is_quarantined(world):
    write_texts(world.directory, 2)
    w = world.run(TEXTS, step("m", packer=tree(2, keys=["sample"])))
    reasons = Counter(
        i.reason for i in world.client.inputs(w, "m", Selection(status="Problematic"))
    )
    assert reasons == {"its descriptor lacks one of ['sample']": 2}


def test_partial_results_do_not_wait_for_a_step_that_will_never_have_them(world):
    contents = Contents(world)
    write_texts(world.directory, 3)
    watched = plugin("Files", glob="data/*.txt", watch=True, settle_seconds=0)
    w = world.run(watched, step("a"), step("m", source="items", packer=tree(2), after=["a"]))
    world.client.steer(w, "drain")
    world.settle()
    world.assert_completed(w)
    assert contents.delivered(w) == [[0, 1, 2]]


@pytest.mark.parametrize(("script", "count"), [("true", 0), ("touch out1 out2", 2)])
def test_a_job_must_make_exactly_one_file(world, script, count):
    write_texts(world.directory, 3)
    merge = step("m", script, packer=tree(2), hooks=retries(max_errors=1))
    w = world.run(TEXTS, merge, backend="workers")
    reasons = {i.reason for i in world.client.inputs(w, "m", Selection(status="Problematic"))}
    assert reasons == {f"the job made {count} files for 'out', but Tree needs exactly one"}


def made(type_, **output):
    return {"outputs": {"out": {"type": type_, "outputBinding": {"glob": "out"}} | output}}


def test_a_tree_reduces_directories_and_every_job_gets_a_shared_output(world):
    lines = write_texts(world.directory, 3)
    folders = step("a", 'mkdir out; cat "$1" > out/all', tool=made("Directory"))
    shared = {"inputs": {"header": {"type": "File", "inputBinding": {"position": 0}}}}
    merge = step(
        "m",
        'mkdir out; h=$1; shift; { cat "$h"; for d; do grep line "$d/all"; done; } > out/all',
        source="a/out",
        takes="Directory[]",
        tool=made("Directory") | shared,
        also={"header": "h/out"},
        packer=tree(2),
    )
    header = step("h", "echo $# files > out", source="items", packer=plugin("All"))
    last = step("z", 'cat "$1/all" > out', takes="Directory")
    w = world.run(TEXTS, folders, header, merge, last, backend="workers")
    world.assert_completed(w)
    assert world.delivered(w, "z") == ["3 files", *lines]


def test_a_halt_amid_a_tree_delivers_nothing_and_leaves_all_to_remaining(world):
    contents = Contents(world)
    write_texts(world.directory, 5)
    w = world.start(TEXTS, step("m", packer=tree(2)))
    world.settle(until=lambda: world.counts(w)["m"].get("Processed"))
    world.client.steer(w, "halt")
    world.settle()
    world.assert_completed(w)
    rest = world.client.revise(w, start=True, remaining=True).id
    world.settle()
    assert (contents.delivered(w), contents.delivered(rest)) == ([], [[0, 1, 2, 3, 4]])


def test_the_audit_finds_a_partial_result_that_is_not_in_the_pool(world):
    write_texts(world.directory, 3)
    w = world.run(TEXTS, step("m", packer=tree(2)))
    world.sql("UPDATE inputs SET lfn = '/other' WHERE mask IS NOT NULL")
    (finding,) = world.client.audit(w).findings
    faults = sorted(offender.partition(":")[0] for offender in finding.offenders)
    assert (finding.check, faults) == ("partials-pooled", ["not pooled", "not produced"])


OTHER = {"tool": {"inputs": {"other": "File[]"}}, "also": {"other": "a/out"}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"tool": made("Directory")},
            "its output 'out' cannot be its input 'items', which takes File, not Directory",
        ),
        ({"tool": indexed(".bai")}, "needs the secondary file '.bai'"),
        ({"takes": "File"}, "Make it an array"),
        (OTHER, "'other' is fed too"),
        ({"source": ["a/out", "b/out"]}, "add `union: true`"),
        ({"packer": tree(1)}, "greater than or equal to 2"),
    ],
)
def test_a_step_that_cannot_reduce_is_refused(world, options, message):
    write_texts(world.directory, 1)
    merge = step("m", **{"packer": tree(2)} | options)
    with pytest.raises(BadDocument) as refused:
        world.start(TEXTS, step("a"), step("b"), merge)
    assert [message in problem.message for problem in refused.value.problems] == [True]


@pytest.mark.parametrize("packer", [tree(2), plugin("ByRange", size=2)])
def test_a_copy_can_neither_reduce_nor_cut(world, packer):
    write_texts(world.directory, 1)
    copy = {"operation": "replicate", "files": "items", "destination": "data", "packer": packer}
    with pytest.raises(BadDocument, match="is for a step that runs a tool on a fed input"):
        world.start(TEXTS, step("a"), data_management=[copy])


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_many_files_are_reduced_to_one_through_retries_and_kills(world, monkeypatch):
    dice, killer, serve, retried = (
        random.Random(1),
        Killer(world, monkeypatch),
        world.serve,
        Counter(),
    )

    def trouble(*_):
        fate = dice.choice([FAILURE, LOST, *[None] * 18])
        retried[fate and fate.ending] += 1
        return fate

    def serve_or_die(role, subject, **options):
        killer.attempt(
            dice.randint(0, 4) if dice.random() < 0.3 else None, serve, role, subject, **options
        )

    contents, world.serve = Contents(world, trouble), serve_or_die
    world.configure(slice_seconds=1, batch_size=200)
    (world.directory / "data").mkdir()
    for number in range(MANY):
        (world.directory / "data" / f"{number:07}.txt").touch()
    w = world.start(TEXTS, step("m", packer=tree(10), hooks=retries(max_errors=20)))
    for _ in range(200):
        world.settle()
        if world.status(w) == "Completed":
            break
        world.pass_time()
        world.client.recover()
    world.assert_completed(w)
    assert contents.delivered(w) == [list(range(MANY))]
    print(f"{MANY} files, {contents.jobs} jobs, {killer.kills} kills, {dict(retried)}")
    assert (killer.kills > 10, len(retried)) == (True, 3)

    del world.serve
    jobs, revision = contents.jobs, world.client.revise(w, start=True).id
    world.settle()
    world.assert_completed(revision)
    assert (contents.jobs, contents.delivered(revision)) == (jobs, [list(range(MANY))])
