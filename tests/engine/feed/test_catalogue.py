"""The catalogue, and the feeders that read it or fill it."""

import os

import pytest

from tests.support.documents import TEXTS, action, group, integers, plugin, step, write_texts
from tsworkers.model.errors import BadDocument, BadRequest, Refused
from tsworkers.model.requests import NewFiles


def register(world, name, **metadata):
    (file := world.directory / name).write_text(f"{name}\n")
    world.client.add_files(NewFiles(storage="host", paths=[str(file)], metadata=metadata))
    return str(file)


def fed(world, w):
    return sorted(input_.lfn.rpartition("/")[2] for input_ in world.client.inputs(w, "a"))


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"kind": "mu"}, "0 2 4"),
        ({"kind": ["mu", "e"], "run": [1, 2]}, "1 2"),
        ({"start_run": 1, "end_run": 3}, "1 2 3"),
        ({"ranges": {"energy": [6.5, None]}}, "3 4 5"),
        ({"kind": "mu'; DROP TABLE files; --", "allow_empty": True}, ""),
        ({"Kind": "mu", "run": "2"}, "2"),
        ({"ranges": {"run": ["04", "10"]}}, "4 5"),
    ],
)
def test_a_query_matches_values_lists_and_ranges(world, arguments, names):
    for run in range(6):
        register(world, str(run), run=run, kind="e" if run % 2 else "mu", energy=5 + run / 2)
    register(world, "odd", run="two", energy="high")
    w = world.run(plugin("Query", **arguments), step("a"))
    world.assert_completed(w)
    assert fed(world, w) == names.split()


@pytest.mark.parametrize(
    ("sample", "counts"),
    [
        ({"scouting_files": 3}, [3]),
        ({"scouting_runs": [2, 29]}, [2]),
        ({"scouting_fraction": 0.5}, range(3, 28)),
    ],
)
def test_a_query_feeds_a_sample_and_after_approval_all_that_it_skipped(world, sample, counts):
    for run in range(30):
        register(world, str(run), run=run)
    w = world.run(plugin("Query", **sample), step("a"), approving=[action("ManualApproval")])
    assert len(fed(world, w)) in counts
    world.client.steer(w, "approve")
    world.settle()
    world.assert_completed(w)
    assert world.counts(w)["a"] == {"Processed": 30}


def test_a_watching_query_misses_no_file_that_commits_late(world):
    w = world.run(plugin("Query", kind="mu", watch=True), step("a"))
    with world.runtime.database.session() as slow, slow.transaction():
        slow.execute(
            """INSERT INTO files (lfn, size, metadata) VALUES ('/early', 1, '{"kind": "mu"}')"""
        )
        slow.execute(
            "INSERT INTO replicas (file_id, storage) VALUES (currval('files_id_seq'), 'data')"
        )
        register(world, "later", kind="mu")
        world.pass_time()
        world.settle()
        assert fed(world, w) == ["later"]
    world.pass_time()
    world.settle()
    world.client.steer(w, "drain")
    world.settle()
    world.assert_completed(w)
    assert fed(world, w) == ["early", "later"]


def test_a_query_never_feeds_a_workgraph_its_own_outputs(world):
    register(world, "raw", run=1)
    w = world.run(plugin("Query", run=1, watch=True), step("a"), backend="workers")
    world.pass_time()
    world.settle()
    assert fed(world, w) == ["raw"]


@pytest.mark.parametrize("name", ["Query", "Files"])
def test_reconciliation_and_rewind_recover_what_a_feeder_missed(world, name):
    files = [register(world, f"{n}.txt", kind="mu") for n in range(3)]
    (world.directory / "list.txt").write_text("\n".join(files))
    w = world.start(
        plugin(name, kind="mu") if name == "Query" else plugin(name, list="list.txt"), step("a")
    )
    world.settle("feed")
    world.sql("DELETE FROM inputs WHERE id = 2; UPDATE counter_journal SET count = 2, size = 12")
    world.settle()
    assert "1.txt" in next(a.message for a in world.client.actions(w) if a.result == "Failed")
    world.client.steer(w, "reopen")
    world.client.change_feeder(w, "items", "rewind")
    world.settle()
    world.assert_completed(w)
    assert fed(world, w) == ["0.txt", "1.txt", "2.txt"]


def test_a_watched_file_is_fed_only_once_it_has_stopped_changing(world):
    write_texts(world.directory, 2)
    os.utime(world.directory / "data" / "0000.txt", (0, 0))
    w = world.run(plugin("Files", glob="data/*.txt", watch=True, settle_seconds=3600), step("a"))
    assert fed(world, w) == []
    world.client.change_feeder(w, "items", "set", {"settle_seconds": 0})
    world.settle()
    (world.directory / "data" / "00.txt").write_text("sorts first\n")
    world.pass_time()
    world.settle()
    world.client.steer(w, "drain")
    world.settle()
    world.assert_completed(w)
    assert fed(world, w) == ["00.txt", "0000.txt", "0001.txt"]


def test_a_file_changed_in_place_is_never_served_from_an_old_copy(world):
    world.add_storage("buffer")
    write_texts(world.directory, 1)
    staged = {
        "data_management": [
            {"id": "stage", "operation": "replicate", "files": "items", "destination": "buffer"}
        ]
    }
    world.run(TEXTS, step("a", after=["stage"]), backend="workers", **staged)
    (world.directory / "data" / "0000.txt").write_text("LINE 0\n")
    w = world.run(TEXTS, step("a", after=["stage"]), backend="workers", **staged)
    assert (
        world.delivered(w, "a") == ["LINE 0"] == world.stored("buffer")[0].read_text().splitlines()
    )


def test_registration_refuses_the_whole_request_for_one_fault(world):
    known = register(world, "known", run=1)
    (world.directory / "new").touch()
    paths = [str(world.directory / "new"), known]
    with pytest.raises(Refused, match="already has other metadata"):
        world.client.add_files(NewFiles(storage="host", paths=paths, metadata={"run": 2}))
    with pytest.raises(BadRequest, match="no file at or under /nowhere"):
        world.client.add_files(NewFiles(storage="host", paths=[paths[0], "/nowhere"]))
    with pytest.raises(BadRequest, match="parent /unknown is not in the catalogue"):
        world.client.add_files(NewFiles(storage="host", paths=paths[:1], parents=["/unknown"]))
    assert [file.lfn for file in world.client.files()] == [known]


def test_lineage_runs_both_ways_also_after_archiving(world, cli):
    write_texts(world.directory, 2)
    w = world.run(TEXTS, step("a"), step("b", packer=group(2)), backend="workers")
    world.client.steer(w, "archive")
    world.settle()
    (result,) = world.client.outputs(w, "b")
    up, _ = cli("lineage", result.lfn, "--json")
    assert [(a["generation"], a["removed"]) for a in up["ancestors"]] == [(1, True)] * 2 + [
        (2, False)
    ] * 2
    down = world.client.lineage(up["ancestors"][-1]["lfn"])
    assert [relative.metadata["step"] for relative in down.descendants] == ["a", "b"]
    cli("files", "get", result.lfn, world.directory)
    assert (world.directory / "out.txt").read_text() == "line 0\nline 1\n"


def test_catalogued_constants_are_staged_or_become_urls(world):
    for folder in ("refs", "index"):
        (world.data / folder).mkdir()
        (world.data / folder / "extra").touch()
    for name in ("genome.fa", "genome.fai"):
        (world.data / "refs" / name).write_text(f"{name}\n")
    world.client.add_files(NewFiles(storage="data", paths=["refs"]))
    takes = {
        "genome": {"type": "File", "secondaryFiles": ["^.fai"], "inputBinding": {"position": 2}},
        "folder": {"type": "Directory", "inputBinding": {"position": 3}},
        "url": {"type": "string", "inputBinding": {"position": 4}},
    }
    values = {
        "genome": {"class": "File", "location": "lfn:/data/refs/genome.fa"},
        "folder": {"class": "Directory", "location": "lfn:/data/index"},
        "url": "lfn:/data/refs/genome.fa",
    }
    script = '{ cat "$2" "$2i"; ls "$3/" | wc -l; echo "$4"; } > out.txt'

    def run():
        return world.run(
            integers(1),
            step(
                "a",
                script,
                tool={"inputs": takes},
                also={k: {"default": v} for k, v in values.items()},
            ),
            backend="workers",
        )

    assert world.delivered(run(), "a") == [
        "1",
        (world.data / "refs/genome.fa").as_uri(),
        "genome.fa",
        "genome.fai",
    ]
    values["url"] = "lfn:/absent"
    with pytest.raises(BadDocument, match="no replica of /absent"):
        run()


def test_a_payloads_writes_never_reach_the_original(world):
    write_texts(world.directory, 1)
    (reference := world.directory / "reference").write_text("x" * 5_000_000)
    constant = {
        "tool": {"inputs": {"reference": {"type": "File", "inputBinding": {"position": 2}}}},
        "also": {"reference": {"default": {"class": "File", "path": "reference"}}},
    }
    vandal = 'for f; do (echo ruined >> "$f"); chmod 0 "$f"; done; echo tried > out.txt'
    w = world.run(TEXTS, step("a", vandal, **constant), backend="workers")
    assert world.delivered(w, "a") == ["tried"]
    assert ((world.directory / "data/0000.txt").read_text(), reference.stat().st_size) == (
        "line 0\n",
        5_000_000,
    )


def test_secondary_files_travel_with_their_primary(world):
    indexed = {"type": "File[]", "secondaryFiles": [".idx"]}
    makes = {"outputs": {"out": indexed | {"outputBinding": {"glob": "out.bam"}}}}
    takes = {"inputs": {"items": indexed | {"inputBinding": {}}}}
    first = step("a", 'echo "$1" > out.bam; echo "index $1" > out.bam.idx', tool=makes)
    w = world.run(
        integers(2),
        first,
        step("b", 'cp "$1" out.bam; cp "$1.idx" out.bam.idx', tool=makes | takes),
        backend="workers",
    )
    world.assert_completed(w)
    assert world.delivered(w, "b") == ["0", "1", "index 0", "index 1"]
    assert [file.name for file in world.client.outputs(w, "b")][:2] == [
        "out-000001.bam",
        "out-000001.bam.idx",
    ]


def test_names_that_collide_stay_unique_and_inside_the_folder(world):
    write_texts(world.directory, 3)
    (world.directory / "list.csv").write_text(
        "file,sample\ndata/0000.txt,s\ndata/0001.txt,s\ndata/0002.txt,../..\n"
    )
    named = {
        "outputs": {
            "out": {
                "type": "File",
                "outputBinding": {"glob": "out.txt"},
                "dirac:Name": "{sample}/{basename}",
            }
        }
    }
    w = world.run(plugin("Files", list="list.csv"), step("a", tool=named), backend="workers")
    assert [file.name for file in world.client.outputs(w, "a")] == [
        "s/out.txt",
        "s/out-000002.txt",
        ".._../out.txt",
    ]


def test_ancestors_can_be_looked_up_with_no_staging_and_fed_again_after_a_rewind(world):
    raw = register(world, "raw", file_type="RAW")
    (world.directory / "reco").write_text("reco\n")
    world.client.add_files(
        NewFiles(
            storage="host",
            paths=[str(world.directory / "reco")],
            metadata={"file_type": "RECO"},
            parents=[raw],
        )
    )
    partner = {
        "tool": {"inputs": {"raw": {"type": "File[]", "inputBinding": {"position": 2}}}},
        "also": {"raw": "raw"},
    }
    a = step(
        "a",
        driving_input="items",
        packer=plugin("AncestorLookup", partner_input="raw"),
        initial_state="Paused",
        **partner,
    )
    w = world.run(
        plugin("Query", file_type="RECO"),
        a,
        backend="workers",
        inputs={"raw": {"type": "File[]", "dirac:Feeder": plugin("Ancestors", of="items")}},
    )
    world.client.change_feeder(w, "raw", "rewind")
    world.client.resume(w, "a")
    world.settle()
    world.assert_completed(w)
    assert (world.delivered(w, "a"), world.counts(w)["raw"]) == (["raw", "reco"], {"Processed": 1})
