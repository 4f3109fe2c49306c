"""Each document under examples/patterns, with real jobs."""

import pytest

from tests.support.documents import EXAMPLES, lines_in
from tsworkers.model.requests import NewFiles

PATTERNS = EXAMPLES / "patterns"
DATA = PATTERNS / "data"
RAW = lines_in(DATA / "raw")


def events(seeds):
    return sorted(
        f"seed {seed} event {event}" for seed in range(1, seeds + 1) for event in range(1, 11)
    )


@pytest.fixture
def run(world):
    world.add_storage("buffer", "tape")

    def run(name, *, completes=True):
        w = world.client.submit(PATTERNS / f"{name}.cwl", start=True).id
        world.settle()
        if completes:
            world.assert_completed(w)
        return w

    return run


def register_raw(world):
    world.client.add_files(NewFiles(storage="host", table=str(DATA / "raw.csv")))


def test_target(world, run):
    w = run("target")
    seeds = world.counts(w)["simulate"]["Processed"]
    assert 12 <= seeds <= 32
    assert world.delivered(w, "merged") == events(seeds)


def test_scouting(world, run):
    w = run("scouting", completes=False)
    assert world.delivered(w, "merged") == events(4)
    world.client.steer(w, "approve")
    world.settle()
    world.assert_completed(w)
    assert world.delivered(w, "merged") == events(12)


def test_removal(world, run):
    w = run("removal")
    assert [path.name for path in world.stored()] == ["merged.txt"] * 2
    assert world.transformation(w, "tidy").storages["data"].files == 8
    assert world.delivered(w, "merged") == events(8)


def test_replication(world, run):
    w = run("replication")
    assert [list(world.client.file(f.lfn).replicas) for f in world.client.outputs(w, "merged")] == [
        ["buffer", "data", "tape"]
    ] * 2
    assert world.transformation(w, "safe-keeping").storages["tape"].bytes == sum(
        len(line) + 1 for line in events(8)
    )


def test_staging(world, run):
    register_raw(world)
    w = run("staging", completes=False)
    assert len(world.delivered(w, "processed")) == 7
    world.client.change_feeder(w, "raw", "set", {"end_run": 2})
    world.settle()
    world.client.steer(w, "drain")
    world.settle()
    world.assert_completed(w)
    assert world.delivered(w, "processed") == RAW
    assert (
        world.transformation(w, "unstage").storages["buffer"].files,
        world.stored("buffer"),
    ) == (4, [])


def test_ancestry(world, run):
    register_raw(world)
    parent = str(DATA / "raw" / "1.txt")
    world.client.add_files(
        NewFiles(
            storage="host",
            paths=[str(DATA / "reco")],
            metadata={"file_type": "RECO"},
            parents=[parent],
        )
    )
    w = run("ancestry")
    assert world.delivered(w, "compared") == [
        f"track of {line}|{line}" for line in RAW if " 1." in line
    ]
    assert [path.name for path in world.stored("buffer")] == ["1.txt"]


def test_histograms(world, run):
    w = run("histograms")
    assert (len(world.delivered(w, "selected")), world.delivered(w, "select.histogram")) == (
        8,
        ["8"],
    )


def test_filter(world, run):
    w = run("filter")
    for kind in ("muon", "electron", "photon"):
        assert world.delivered(w, f"{kind}s") == [line for line in RAW if line.startswith(kind)]
    assert len(list(world.client.files({"file_type": "PHOTON"}))) == 1


def test_join(world, run):
    assert world.delivered(run("join"), "compared") == [f"old {line}|new {line}" for line in RAW]


def test_splits(world, run):
    w = run("splits")
    assert (world.delivered(w, "lines"), world.counts(w)["copy"]) == (
        RAW,
        {"Split": 4, "Processed": 8},
    )


def test_samples(world, run):
    w = run("samples")
    assert world.delivered(w, "cohort") == ["a1f a1r genome", "a2f a2r genome", "b1f b1r genome"]
    assert sorted(file.name for file in world.client.outputs(w, "samples")) == [
        "a/aligned.txt",
        "b/aligned.txt",
    ]
