"""`ByRange`: the core cuts each file as it feeds it, and every check cuts it the same way."""

import pytest

from tests.support.documents import hook, plugin, step, write_texts
from tests.support.world import FAILURE
from tsworkers.model.errors import BadRequest
from tsworkers.model.requests import NewFiles, NewInput, Selection

BY_FOUR = plugin("ByRange", size=4)


def sheet(world, *totals, column="events"):
    write_texts(world.directory, len(totals))
    rows = [f"data/{n:04}.txt,{total}\n" for n, total in enumerate(totals)]
    (world.directory / "sheet.csv").write_text("".join([f"file,{column}\n", *rows]))
    return plugin("Files", list="sheet.csv")


def ranges(world, workgraph, name, status="Processed"):
    found = world.client.inputs(workgraph, name, Selection(status=status))
    return sorted(tuple(input_.descriptor["range"]) for input_ in found)


@pytest.mark.parametrize("source", ["items", "a/out"])
@pytest.mark.parametrize("cut_first", [False, True])
def test_each_range_is_an_input_and_other_steps_get_whole_files(world, source, cut_first):
    world.configure(batch_size=2, slice_seconds=1e-6)
    steps = [step("a", source="items"), step("r", source=source, packer=BY_FOUR)]
    w = world.run(sheet(world, 9, 4, 0), *steps[:: -1 if cut_first else 1])
    world.assert_completed(w)
    assert ranges(world, w, "r") == [(0, 0), (0, 4), (0, 4), (4, 8), (8, 9)]
    assert world.counts(w)["a"] == {"Processed": 3}
    totals = "SELECT sum(events), sum(lfn_size) FROM inputs GROUP BY transformation_id"
    assert world.sql(totals) == [(13, 21)] * 2


def test_what_is_made_from_a_range_has_neither_it_nor_the_total(world):
    packer = plugin("ByRange", size=4, total_key="Read Count")
    w = world.run(sheet(world, "0008", column="Read Count"), step("r", packer=packer), step("z"))
    assert [input_.descriptor for input_ in world.client.inputs(w, "z")] == [{}, {}]


def test_a_file_that_cannot_be_cut_is_quarantined_and_the_others_go_on(world):
    w = world.run(sheet(world, 5, "", "many", 10**9), step("r", packer=BY_FOUR))
    assert ranges(world, w, "r") == [(0, 4), (4, 5)]
    reasons = [i.reason for i in world.client.inputs(w, "r", Selection(status="Problematic"))]
    assert [reason.partition(". ")[0] for reason in reasons] == [
        "it cannot be cut into ranges: its descriptor lacks 'events'",
        "it cannot be cut into ranges: its 'events' is not a count",
        "it cannot be cut into ranges: its 'events' would make more than 100,000 ranges",
    ]
    assert world.client.audit(w).findings == []


def test_a_range_that_fails_can_be_split_further(world):
    world.fate = lambda job: FAILURE if job.inputs[0].descriptor.get("range") == [4, 8] else None
    hooks = {"HandleFailedInput": hook("SplitOnFailure")}
    w = world.run(sheet(world, 9), step("a"), step("r", packer=BY_FOUR, hooks=hooks))
    world.assert_completed(w)
    assert ranges(world, w, "r") == [(0, 4), (4, 6), (6, 8), (8, 9)]
    plan = world.client.plan_revision(w).transformations[1]
    assert (plan.reused, plan.to_run) == (4, 0)


def test_each_range_is_paired_with_what_came_from_its_whole_file(world):
    pairs = []
    world.fate = lambda job: pairs.extend(
        (job.inputs[0].descriptor["events"], p.descriptor["events"])
        for p in job.partners.get("index", ())
    )
    index = {"tool": {"inputs": {"index": "File"}}, "also": {"index": "a/out"}}
    w = world.run(sheet(world, 5, 9), step("a"), step("r", source="items", packer=BY_FOUR, **index))
    world.assert_completed(w)
    assert sorted(pairs) == [(5, 5)] * 2 + [(9, 9)] * 3


def test_a_rewind_feeds_no_range_again_and_a_whole_file_cannot_be_added(world):
    write_texts(world.directory, 1)
    file = str(world.directory / "data" / "0000.txt")
    world.client.add_files(
        NewFiles(storage="host", paths=[file], metadata={"events": 6, "set": "s"})
    )
    w = world.run(plugin("Query", set="s", watch=True), step("r", packer=BY_FOUR))
    world.client.change_feeder(w, "items", "rewind")
    world.settle()
    assert ranges(world, w, "r") == [(0, 4), (4, 6)]
    assert world.counts(w)["r"] == {"Processed": 2}
    with pytest.raises(BadRequest, match="lacks 'range'"):
        world.client.add_inputs(w, "r", [NewInput(lfn=file, descriptor={"pass": 2})])


@pytest.mark.parametrize("before", [[], [step("a")]])
def test_the_audit_and_reconciliation_find_a_missing_range(world, before):
    w = world.start(sheet(world, 9), *before, step("r", packer=BY_FOUR))
    world.settle(until=lambda: world.counts(w)["r"] == {"Processed": 3})
    world.sql(
        """
        UPDATE inputs SET descriptor = descriptor::jsonb || '{"range": [4, 7]}', hash = gen_random_uuid()
        WHERE descriptor ->> 'range' LIKE '[4,%%'
        """
    )
    (finding,) = world.client.audit(w).findings
    faults = [offender.partition(":")[0] for offender in finding.offenders]
    assert (finding.check, faults) == ("ranges", ["not one of its ranges", "not fed"])
    world.settle()
    assert "ReconcileFeederInputs failed" in world.client.why(w).holds[-1].message


def test_the_audit_finds_a_file_on_an_edge_with_no_range_fed(world):
    w = world.run(sheet(world, 9), step("a"), step("r", packer=BY_FOUR))
    world.sql("DELETE FROM inputs WHERE mask IS NOT NULL")
    assert "edge-exact" in {finding.check for finding in world.client.audit(w).findings}


def test_a_watched_file_that_comes_back_changed_is_quarantined_range_by_range(world):
    feeder = sheet(world, 6)
    feeder["args"] |= {"watch": True, "settle_seconds": 0}
    w = world.run(feeder, step("r", packer=BY_FOUR), step("a", source="items"))
    (world.directory / "data" / "0000.txt").write_text("other bytes\n")
    world.pass_time()
    world.settle()
    assert ranges(world, w, "r", "Problematic") == [(0, 4), (4, 6)]
    assert world.counts(w)["a"] == {"Processed": 1, "Problematic": 1}
    assert world.client.audit(w).findings == []
