"""Writes small ROOT files into data/, and data/files.csv with each one's run.

With no arguments the collisions are made up. Given ROOT files, it cuts those into pieces instead.
Their tree `events` has either a pair to an entry (E1, px1, ... Q2, Run) or jagged `Muon_*` branches.
"""

import sys
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from analysis import BRANCHES

ENTRIES_PER_FILE = 200


def made_up(runs=(1, 2, 3), per_run=1000):
    dice, count = np.random.default_rng(1), len(runs) * per_run
    mass = np.abs(91.19 + 1.25 * dice.standard_cauchy(count))
    direction = dice.normal(size=(3, count))
    direction /= np.linalg.norm(direction, axis=0)
    pairs = {"Run": np.repeat(runs, per_run)}
    for muon, sign in (("1", 1), ("2", -1)):
        energy = mass / 2 * dice.normal(1, 0.02, count)
        values = [energy, *(sign * energy * direction), np.full(count, sign)]
        pairs |= dict(zip((name for name in BRANCHES if name.endswith(muon)), values, strict=True))
    return pairs


def read(path):
    tree = uproot.open({path: "events"})
    if "Q1" in tree:
        return tree.arrays([*BRANCHES, "Run"], library="np")
    muons = tree.arrays(filter_name="Muon_*")
    muons = muons[ak.num(muons["Muon_E"]) >= 2]
    theirs = {"E": "E", "px": "Px", "py": "Py", "pz": "Pz", "Q": "Charge"}
    pairs = {
        name: np.array(muons[f"Muon_{theirs[name[:-1]]}"][:, int(name[-1]) - 1], float)
        for name in BRANCHES
    }
    return pairs | {"Run": np.zeros(len(muons), int)}


def main(sources):
    folder, rows = Path("data"), ["file,run,dataset"]
    folder.mkdir(exist_ok=True)
    for pairs in [read(source) for source in sources] or [made_up()]:
        for run in np.unique(pairs["Run"]):
            entries = np.flatnonzero(pairs["Run"] == run)
            for start in range(0, len(entries), ENTRIES_PER_FILE):
                piece = {
                    name: pairs[name][entries[start : start + ENTRIES_PER_FILE]]
                    for name in BRANCHES
                }
                name = f"collisions-{len(rows):03}.root"
                with uproot.recreate(folder / name) as file:
                    file.mktree(
                        "events", {branch: values.dtype for branch, values in piece.items()}
                    ).extend(piece)
                rows.append(f"{name},{run},dimuon")
    (folder / "files.csv").write_text("\n".join(rows) + "\n")
    print(f"Wrote {len(rows) - 1} files, listed in {folder / 'files.csv'}.")


if __name__ == "__main__":
    main(sys.argv[1:])
