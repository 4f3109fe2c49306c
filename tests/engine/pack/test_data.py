"""Data transformations, `after`, and joins."""

import pytest

from tests.support.documents import (
    TEXTS,
    action,
    group,
    integers,
    plugin,
    retries,
    step,
    write_texts,
)
from tests.support.world import FAILURE, FOR_EVER, seeds_of
from tsworkers.model.errors import BadDocument
from tsworkers.model.requests import Selection

PARTNER = {"inputs": {"partner": {"type": "File[]", "inputBinding": {"position": 2}}}}
ONCE = retries(max_errors=1)


def data(operation, files, **options):
    return {"id": operation, "operation": operation, "files": files, **options}


def join(**arguments):
    packer = plugin("ByPartner", partner_input="partner", **arguments)
    return step(
        "join",
        source="a/out",
        also={"partner": "b/out"},
        tool=PARTNER,
        driving_input="items",
        packer=packer,
    )


def test_a_standalone_replication_copies_and_counts(world):
    world.add_storage("tape")
    lines = write_texts(world.directory, 5)
    w = world.run(
        TEXTS,
        backend="workers",
        data_management=[data("archive", "items", destination="tape", packer=group(2))],
    )
    world.assert_completed(w)
    assert sorted(path.read_text().strip() for path in world.stored("tape")) == lines
    assert dict(world.transformation(w, "archive").storages["tape"]) == {"files": 5, "bytes": 35}
    assert all(file.checksum.startswith("sha256:") for file in world.client.files())


def test_by_share_follows_the_weights(world):
    world.add_storage("x", "y")
    write_texts(world.directory, 40)
    shared = plugin("ByShare", destinations={"x": 3, "y": 1}, group_size=10)
    world.assert_completed(
        world.run(
            TEXTS, backend="workers", data_management=[data("replicate", "items", packer=shared)]
        )
    )
    assert (len(world.stored("x")), len(world.stored("y"))) in ((29, 11), (30, 10), (31, 9))


def test_a_damaged_replica_is_passed_over_and_never_published(world):
    world.add_storage("buffer", "tape")
    copies = [
        data("replicate", "a", destination="buffer"),
        data("archive", "a", destination="tape", initial_state="Paused"),
    ]
    w = world.run(integers(2), step("a"), backend="workers", data_management=copies)
    for path in (
        *world.stored("buffer"),
        next(path for path in world.stored() if path.read_text() == "1\n"),
    ):
        path.chmod(0o644)
        path.write_text("x\n")
    world.client.resume(w, "archive")
    world.settle()
    assert [path.read_text() for path in world.stored("tape")] == ["0\n"]
    (held,) = world.client.inputs(w, "archive", Selection(status="Problematic"))
    assert "is damaged" in held.reason


def test_a_step_takes_each_file_as_soon_as_its_copy_is_staged(world):
    write_texts(world.directory, 3)
    staging = [data("replicate", "items", destination="buffer")]
    w = world.run(
        TEXTS, step("a", after=["replicate"]), simulation=FOR_EVER, slots=2, data_management=staging
    )
    assert (world.transformation(w, "a").delayed, world.transformation(w, "a").parcels) == (3, {})
    assert "3 inputs waiting for replicate" in [hold.message for hold in world.client.why(w).holds]
    world.finish_jobs()
    world.settle()
    assert (world.transformation(w, "a").delayed, world.counts(w)["a"]) == (
        1,
        {"Unassigned": 1, "Assigned": 2},
    )


def test_a_removal_waits_for_every_consumer_and_every_split_child(world):
    def fate(job):
        (input_,) = job.inputs
        if (
            job.transformation_id == world.transformation(w, "b").id
            and "half" not in input_.descriptor
        ):
            return {
                input_.id: {
                    "action": "SPLIT",
                    "SUCCESS": [{"data": {"half": 1}}],
                    "FAILURE": [{"data": {"half": 2}}],
                }
            }
        return FAILURE if input_.descriptor.get("half") == 2 else None

    steps = [step("a"), step("b", hooks=ONCE), step("c", source="a/out", initial_state="Paused")]
    w = world.start(integers(1), *steps, data_management=[data("remove", "a/out")])
    world.fate = fate
    world.settle()
    world.client.resume(w, "c")
    world.settle()
    assert (world.counts(w)["b"]["Problematic"], world.transformation(w, "remove").delayed) == (
        1,
        1,
    )
    assert world.client.status(w).needs_person
    world.fate = lambda job: None
    world.client.reset_inputs(w, "b")
    world.settle()
    world.assert_completed(w)


def test_a_wait_that_can_never_end_is_quarantined(world):
    script = '[ "$(cat "$1")" != 0 ] && cat "$1" > out.txt'
    checked = {"Finalizing": [action("OnlyUnprocessedRemain", consumer="b")]}
    w = world.run(
        integers(2),
        step("a"),
        step("b", script, hooks=ONCE),
        backend="workers",
        data_management=[data("remove", "a/out", actions=checked)],
    )
    world.client.write_off_inputs(w, "b")
    world.settle()
    (held,) = world.client.inputs(w, "remove", Selection(status="Problematic"))
    assert held.reason == "it waits for b, which will never process that file"
    world.client.write_off_inputs(w, "remove")
    world.settle()
    world.assert_completed(w)
    assert world.client.file(held.lfn).replicas


def test_transformations_downstream_of_the_compute_steps_wait_for_approval(world):
    write_texts(world.directory, 1)
    managed = [
        data("replicate", "items", destination="buffer"),
        data("remove", "items", storage="buffer"),
        data("archive", "a", destination="tape"),
    ]
    w = world.run(
        TEXTS,
        step("a", after=["replicate"]),
        approving=[action("ManualApproval")],
        data_management=managed,
    )
    held = {
        transformation.name: transformation.paused_by
        for transformation in world.client.status(w).transformations
    }
    assert held == {"replicate": None, "a": None, "remove": "approval", "archive": "approval"}


@pytest.mark.parametrize("files", ["items", "a"])
def test_a_document_must_ask_outright_to_remove_the_last_replica(world, files):
    write_texts(world.directory, 1)
    with pytest.raises(BadDocument, match="allow_last_replica"):
        world.start(TEXTS, step("a"), data_management=[data("remove", files)])
    world.assert_completed(
        world.run(
            TEXTS,
            step("a"),
            backend="workers",
            data_management=[data("remove", files, allow_last_replica=True)],
        )
    )
    assert (len(world.stored()), len(list((world.directory / "data").iterdir()))) == (
        (1, 0) if files == "items" else (0, 1)
    )


def test_a_deliverable_keeps_its_last_real_replica_whatever_the_catalogue_says(world):
    world.add_storage("tape")
    managed = [
        data("replicate", "a", destination="tape"),
        data("remove", "a", storage="data", initial_state="Paused"),
    ]
    w = world.run(integers(2), step("a"), backend="workers", data_management=managed)
    world.stored("tape")[0].unlink()
    world.client.resume(w, "remove")
    world.settle()
    (held,) = world.client.inputs(w, "remove", Selection(status="Problematic"))
    assert "last replica" in held.reason
    assert sorted(path.read_text() for path in world.stored() + world.stored("tape")) == [
        "0\n",
        "1\n",
    ]


def test_a_removal_waits_while_another_workgraph_needs_the_file(world):
    first = world.run(
        integers(1),
        step("a"),
        step("b", initial_state="Paused"),
        backend="workers",
        data_management=[data("remove", "a/out")],
    )
    second = world.run(
        plugin("Edge", workgraph=first, output="a/out"),
        step("c", initial_state="Paused"),
        backend="workers",
        name="second",
    )
    world.client.resume(first, "b")
    world.settle()
    assert world.transformation(first, "remove").delayed == 1
    world.client.resume(second, "c")
    world.settle()
    world.pass_time()
    world.settle()
    world.assert_completed(first)
    assert world.delivered(second, "c") == ["0"]


def test_a_join_pairs_each_input_when_its_partner_comes(world):
    write_texts(world.directory, 5)
    steps = [
        step("a"),
        step("b", "tr l L < $1 > out.txt", source="items", initial_state="Paused"),
        join(group_size=2),
    ]
    w = world.run(TEXTS, *steps, backend="workers")
    assert world.transformation(w, "join").delayed == 5
    world.client.resume(w, "b")
    world.settle()
    world.assert_completed(w)
    first = next(world.client.outputs(w, "join"))
    assert b"".join(world.client.file_content(first.id)) == b"line 0\nline 1\nLine 0\nLine 1\n"
    assert [a.generation for a in world.client.lineage(first.lfn).ancestors] == [1] * 4 + [2] * 2


def test_a_missing_partner_is_rejected_only_when_it_can_no_longer_come(world):
    w = world.start(integers(3), step("a"), step("b", source="items", hooks=ONCE), join())
    world.fate = lambda job: (
        FAILURE
        if job.transformation_id == world.transformation(w, "b").id and seeds_of(job) == [1]
        else None
    )
    world.settle()
    assert (world.counts(w)["join"], world.transformation(w, "join").delayed) == (
        {"Processed": 2, "Unassigned": 1},
        1,
    )
    world.client.write_off_inputs(w, "b")
    world.settle()
    assert [i.reason for i in world.client.inputs(w, "join") if i.reason] == [
        "it has no partner in partner"
    ]


def test_an_ambiguous_partner_quarantines(world):
    w = world.run(
        plugin("Seeds", target_events=2),
        step("a", initial_state="Paused"),
        step("b", source="items"),
        join(on=["events"]),
    )
    world.client.resume(w, "a")
    world.settle()
    assert {i.reason for i in world.client.inputs(w, "join")} == {
        "it has several partners in partner"
    }


def sheet(world, rows):
    write_texts(world.directory, len(rows))
    (world.directory / "list.csv").write_text(
        "file,key,size\n" + "".join(f"data/{n:04}.txt,{row}\n" for n, row in enumerate(rows))
    )
    return plugin("Files", list="list.csv", scouting_files=1)


def test_by_key_waits_for_a_whole_group_whatever_a_scout_or_a_flush_says(world):
    w = world.run(
        sheet(world, ["x,2", "x,2", "y,"]),
        step("a", packer=plugin("ByKey", keys=["key"], size_key="size")),
        approving=[action("ManualApproval")],
    )
    world.client.flush(w, "a")
    world.settle()
    assert world.counts(w)["a"] == {"Unassigned": 1}
    world.client.steer(w, "end-scout")
    world.settle()
    world.client.steer(w, "approve")
    world.settle()
    world.assert_completed(w)
    assert [parcel.input_count for parcel in world.client.parcels(w)] == [2, 1]


@pytest.mark.parametrize(
    ("packer", "held"), [(plugin("ByKey", keys=["key"]), 1), (plugin("All"), 3)]
)
def test_a_written_off_input_holds_its_group_until_an_operator_accepts_it(world, packer, held):
    world.fate = lambda job: FAILURE if job.inputs[0].id == 1 else None
    w = world.run(
        sheet(world, ["x,", "x,", "y,", "y,"]), step("a", hooks=ONCE), step("b", packer=packer)
    )
    world.client.write_off_inputs(w, "a")
    world.settle()
    assert (world.counts(w)["b"]["Unassigned"], world.client.status(w).needs_person) == (held, True)
    world.client.flush(w, "b")
    world.settle()
    world.assert_completed(w)


def test_a_gathered_group_is_never_divided(world):
    world.fate = lambda job: FAILURE
    w = world.run(integers(4), step("a", packer=plugin("All")))
    assert ([parcel.input_count for parcel in world.client.parcels(w)], world.counts(w)["a"]) == (
        [4, 4, 4],
        {"Problematic": 4},
    )
