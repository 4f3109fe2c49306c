"""The tutorial's analysis equals a plain script's, bin for bin.

`TSW_DIMUON_SOURCES`, a list of ROOT files separated as PATH is, runs this on those instead of
made-up collisions.
"""

import json
import math
import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, suppress

import psutil
import pytest
import uproot

from tests.support.documents import EXAMPLES
from tests.support.slurm import slurm_cluster
from tests.support.storage_servers import minio
from tests.support.waiting import eventually


def plain_histogram(files):
    bins = Counter()
    for file in files:
        for row in uproot.open(file)["events"].arrays().to_list():
            e, px, py, pz = (row[f"{name}1"] + row[f"{name}2"] for name in ("E", "px", "py", "pz"))
            if (
                row["Q1"] != row["Q2"]
                and min(math.hypot(row[f"px{n}"], row[f"py{n}"]) for n in "12") > 20
            ):
                bins[math.floor(math.sqrt(max(e * e - px * px - py * py - pz * pz, 0)))] += 1
    return [bins[mass] for mass in range(60, 120)]


def kill_workers_along_the_way(home, run):
    for done in (3, 6):
        eventually(
            lambda done=done: (
                run.poll() is not None
                or home.client.status("dimuon").transformations[0].inputs.get("Processed", 0)
                >= done
            ),
            timeout=300,
        )
        for process in home.processes("worker"):
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "setting",
    ["workers, S3, kills and a truncated file", pytest.param("slurm", marks=pytest.mark.long)],
)
def test_the_spectrum_equals_a_plain_scripts(new_home, tmp_path, setting):
    folder = shutil.copytree(
        EXAMPLES / "dimuon",
        tmp_path / "dimuon",
        ignore=shutil.ignore_patterns("data", "out", "tape"),
    )
    sources = filter(None, os.environ.get("TSW_DIMUON_SOURCES", "").split(os.pathsep))
    subprocess.run([sys.executable, "make_inputs.py", *sources], cwd=folder, check=True)
    files = sorted((folder / "data").glob("*.root"))
    (folder / "tape").mkdir()
    home, rough = new_home(storage__tape__url=folder / "tape"), setting != "slurm"
    command = (
        "run",
        "dimuon.cwl",
        "inputs.yml",
        "--outdir",
        "out",
        "--backend",
        "workers" if rough else "slurm",
    )
    with ExitStack() as stack:
        if rough:
            home.env["TSWORKERS_STORAGE__DATA"] = json.dumps(stack.enter_context(minio()))
            truncated = files.pop(9)
            truncated.write_bytes(truncated.read_bytes()[:3000])
        else:
            home.env |= stack.enter_context(slurm_cluster()).env
        home("up")
        home("files", "add", "--csv", "data/files.csv", cwd=folder)
        home(*command, cwd=folder, status=3)
        home("approve", "dimuon")
        if rough:
            run = home.spawn(*command, "--json", cwd=folder)
            kill_workers_along_the_way(home, run)
            assert "not a readable ROOT file" in home.finish(run, 3)[1]
            home("inputs", "write-off", "dimuon/select", "--lfn", truncated, "--yes")
            assert "A flush goes on without those" in home(*command, cwd=folder, status=3)[1]
            home("flush", "dimuon/plot")
        report, _ = home(*command, cwd=folder)
        home("audit", "dimuon")
        intermediates = list(home.client.files({"step": "select"}))

    counts = json.loads((folder / "out" / "spectrum" / "spectrum.json").read_text())["counts"]
    assert counts == plain_histogram(files)
    skimmed = [
        mass
        for skim in (folder / "out" / "skims").iterdir()
        for mass in uproot.open(skim)["pairs"]["mass"].array()
    ]
    assert sum(60 <= mass < 120 for mass in skimmed) == sum(counts) > 1000
    assert report["transformations"][0]["inputs"]["Split"] > 0
    assert not any(file.replicas for file in intermediates)
    assert (folder / "out" / "spectrum" / "spectrum.svg").read_text() == next(
        (folder / "tape").rglob("spectrum.svg")
    ).read_text()
