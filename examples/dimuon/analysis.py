"""The three payloads: `select`, `merge` and `plot`. They know nothing of tsworkers but its report."""

import json
import sys
from pathlib import Path

import numpy as np
import uproot

EDGES_GEV = np.arange(60, 121)
MIN_PT_GEV = 20
BRANCHES = [f"{name}{muon}" for muon in "12" for name in ("E", "px", "py", "pz", "Q")]


def masses(pairs):
    """Of the pairs of opposite charge in which both muons are hard enough."""
    hard = [np.hypot(pairs[f"px{muon}"], pairs[f"py{muon}"]) > MIN_PT_GEV for muon in "12"]
    chosen = (pairs["Q1"] != pairs["Q2"]) & hard[0] & hard[1]
    e, px, py, pz = (pairs[f"{name}1"] + pairs[f"{name}2"] for name in ("E", "px", "py", "pz"))
    return np.sqrt(np.maximum(e**2 - px**2 - py**2 - pz**2, 0))[chosen]


def select(max_entries, parcel, *files):
    budget, report, found = int(max_entries), {}, []
    for item, file in zip(json.loads(Path(parcel).read_text()), files, strict=True):
        if budget == 0:
            report[item["id"]] = {"action": "NOT_TRIED"}
            continue
        try:
            with uproot.open({file: "events"}) as tree:
                start, stop = item["descriptor"].get("range", [0, tree.num_entries])
                reached = min(stop, start + budget)
                found.append(
                    masses(
                        tree.arrays(BRANCHES, entry_start=start, entry_stop=reached, library="np")
                    )
                )
        except (OSError, ValueError, uproot.DeserializationError) as error:
            print(
                f"{Path(file).name} is not a readable ROOT file ({type(error).__name__})",
                file=sys.stderr,
            )
            report[item["id"]] = {"action": "FAILURE", "reason": "not a readable ROOT file"}
            continue
        budget -= reached - start
        done, left = {"data": {"range": [start, reached]}}, {"data": {"range": [reached, stop]}}
        split = {"action": "SPLIT", "SUCCESS": [done], "FAILURE": [left]}
        report[item["id"]] = {"action": "SUCCESS"} if reached == stop else split
    if not found:
        sys.exit(1)
    write_skim(np.concatenate(found))
    Path("histogram.json").write_text(
        json.dumps(np.histogram(np.concatenate(found), EDGES_GEV)[0].tolist())
    )
    Path("report.json").write_text(json.dumps(report))


def merge(*skims):
    write_skim(
        np.concatenate([uproot.open({skim: "pairs"})["mass"].array(library="np") for skim in skims])
    )


def write_skim(mass):
    with uproot.recreate("skim.root") as file:
        file.mktree("pairs", {"mass": "float64"}).extend({"mass": mass})


def plot(*histograms):
    counts = np.sum([json.loads(Path(file).read_text()) for file in histograms], axis=0).tolist()
    Path("spectrum.json").write_text(json.dumps({"edges": EDGES_GEV.tolist(), "counts": counts}))
    heights = [300 * count / max(*counts, 1) for count in counts]
    bars = (
        f'<rect x="{30 + 10 * n}" y="{340 - h}" width="9" height="{h}" fill="#36c"/>'
        for n, h in enumerate(heights)
    )
    ticks = (
        f'<text x="{20 + 100 * n}" y="358">{gev}</text>' for n, gev in enumerate(EDGES_GEV[::10])
    )
    title = f'<text x="30" y="24">{sum(counts)} muon pairs, by mass in GeV; the peak has {max(counts)}</text>'
    frame = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 370" font-family="sans-serif">'
    )
    Path("spectrum.svg").write_text("\n".join([frame, title, *bars, *ticks, "</svg>"]))


if __name__ == "__main__":
    {"select": select, "merge": merge, "plot": plot}[sys.argv[1]](*sys.argv[2:])
