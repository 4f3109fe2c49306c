"""`Tree` and `ByRange` with real jobs, checked against the files.

`TSW_RANGES_SOURCE`, a ROOT file with the branches that examples/dimuon reads, replaces the made-up one.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import uproot

from tests.cluster.test_dimuon import plain_histogram
from tests.support.documents import EXAMPLES, TEXTS, plugin, retries, step


def test_a_tree_outlives_killed_jobs_and_its_partial_results_are_only_intermediates(user):
    lines, name = user.texts(7), user.folder.parent.name
    # The first job is killed with its output half written.
    script = f'cat "$1" > out.txt; mkdir {user.signals}/once && kill -9 $$; cat "$@" > out.txt'
    merge = step("m", script, packer=plugin("Tree", fan_in=2), hooks=retries(backoff_seconds=0))
    document = user.write(TEXTS, merge, name=name)
    report = user("run", document, "--outdir", "out")
    w, (delivered,) = report["id"], Path("out/m").iterdir()
    assert delivered.read_text().splitlines() == lines
    assert report["transformations"][0]["parcels"] == {"Done": 6, "Failed": 1}
    assert user("run", document, "--outdir", "out")["id"] == w

    (result,) = user("outputs", w)["outputs"]["m"]
    ancestors = user("lineage", result["lfn"])["ancestors"]
    partials = [each["lfn"] for each in ancestors if "partial_result_of" in each["metadata"]]
    assert (len(ancestors), len(partials)) == (12, 5)
    assert [f["lfn"] for f in user("files", "list", "--meta", f"workgraph={w}")] == [result["lfn"]]

    assert user("audit", w)["files"] == len(user.stored(w, "m")) == 6
    user("archive", w, "--yes")
    user("wait", w, "--until", "Archived")
    assert [file.read_text().splitlines() for file in user.stored(w, "m")] == [lines]


def root_file():
    if source := os.environ.get("TSW_RANGES_SOURCE"):
        return shutil.copy(source, "events.root")
    dice, pairs = np.random.default_rng(1), {}
    energy, angle = dice.normal(45, 4, 1000), dice.uniform(0, np.pi, 1000)
    for muon, sign in (("1", 1), ("2", -1)):
        momentum = sign * energy * [np.sin(angle), 0 * angle, np.cos(angle)]
        values = [energy, *momentum, np.full(1000, sign)]
        pairs |= {
            f"{n}{muon}": v for n, v in zip(("E", "px", "py", "pz", "Q"), values, strict=True)
        }
    with uproot.recreate("events.root") as file:
        file.mktree("events", {name: values.dtype for name, values in pairs.items()}).extend(pairs)
    return "events.root"


ADD = """import json, sys
parts = [json.load(open(name)) for name in sys.argv[1:]]
json.dump([sum(bin_) for bin_ in zip(*parts)], open("out.json", "w"))"""


def test_the_ranges_of_a_root_file_add_up_to_the_histogram_of_one_pass(user):
    file = root_file()
    events = uproot.open(file)["events"].num_entries
    Path("files.csv").write_text(f"file,events\n{file},{events}\n")
    select = step(
        "select",
        f'{sys.executable} {EXAMPLES}/dimuon/analysis.py select {events} "$2" "$1"'
        " && mv histogram.json out.json",
        takes="File",
        tool={
            "inputs": {
                "parcel": {
                    "type": "File",
                    "dirac:ParcelValue": "inputs",
                    "inputBinding": {"position": 2},
                }
            }
        },
        packer=plugin("ByRange", size=events // 3 + 7),
    )
    add = step("add", f"{sys.executable} -c '{ADD}' \"$@\"", packer=plugin("Tree", fan_in=2))
    w = user.run(plugin("Files", list="files.csv"), select, add)
    user("audit", w)
    (delivered,) = Path("out/add").iterdir()
    counts = json.loads(delivered.read_text())
    assert counts == plain_histogram([file])
    assert (sum(counts) > events / 2, len(user.stored(w, "select"))) == (True, 3)
