"""Reruns of examples/shout beside Snakemake, which must be on the PATH; and a large simulated revision."""

import argparse
import shutil
import statistics
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks.harness import Cluster, cluster, report, timed
from tests.support.documents import (
    EXAMPLES,
    group,
    integers,
    lines_in,
    step,
    workgraph,
    write_texts,
)

SNAKEMAKE = [
    "snakemake",
    "--quiet",
    "all",
    "-c2",
    "--scheduler",
    "greedy",
    "--config",
    "out=theirs",
]
FILES_PER_BATCH = 500


def reruns(files: int, runs: int) -> None:
    seconds = defaultdict(list)
    with cluster() as ours:
        folder = ours.folder
        for source in (
            *(EXAMPLES / "shout").glob("*.cwl"),
            Path(__file__).parent / "peers/Snakefile",
        ):
            shutil.copy(source, folder)
        lines = write_texts(folder, files)
        tools = {
            "ours": lambda: ours("run", "shout.cwl", "--outdir", "ours"),
            "theirs": lambda: _snakemake(folder),
        }
        tools["ours"]()
        # In one piece, its first pass takes an hour at this size.
        batches = -(-files // FILES_PER_BATCH)
        for batch in range(1, batches + 1):
            _snakemake(folder, "--batch", f"all={batch}/{batches}")
        for run in range(runs):
            lines[run] = f"changed {run}"
            (folder / "data" / f"{run:04}.txt").write_text(f"{lines[run]}\n")
            for case in ("one file changed", "nothing changed"):
                for name, tool in tools.items():
                    seconds[case, name].append(timed(tool))
                    if lines_in(folder / name / "merged") != sorted(map(str.upper, lines)):
                        raise SystemExit(f"{name} gave a wrong result")
    for case in ("one file changed", "nothing changed"):
        mine, theirs = (statistics.median(seconds[case, name]) for name in tools)
        report(f"{files:,} files, {case}", mine, "s", snakemake=theirs)


def _snakemake(folder: Path, *options: str) -> None:
    subprocess.run([*SNAKEMAKE, *options], cwd=folder, check=True, capture_output=True)


def takeover(jobs: int) -> None:
    with cluster() as ours:
        document = workgraph(ours.folder, integers(jobs), step("a"), step("b", packer=group(100)))
        first = timed(lambda: ours("run", document, "--backend", "simulated"))
        with _Memory(ours) as memory:
            second = timed(lambda: (ours("revise", "graph", "--start"), ours("wait", "graph")))
        reused = [each["reused"] for each in ours.json("status", "graph")["transformations"]]
        if reused != [jobs, -(-jobs // 100)]:
            raise SystemExit(f"it took over {reused}")
        ours("audit", "graph")
    report(f"taking over {sum(reused):,} simulated jobs", second, "s", first_pass=first)
    for kind, megabytes in memory.peaks.items():
        report(f"largest {kind} process meanwhile", megabytes, "MB")


class _Memory(threading.Thread):
    """The most that any one of the cluster's processes had to itself, which leaves out shared buffers."""

    def __init__(self, ours: Cluster) -> None:
        super().__init__()
        self._ours = ours
        self._done = threading.Event()
        self.peaks: dict[str, float] = defaultdict(float)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()

    def run(self) -> None:
        while not self._done.wait(1):
            for process in self._ours.processes():
                try:
                    used, kind = process.memory_info(), process.name()
                except psutil.NoSuchProcess:
                    continue
                kind = "PostgreSQL" if kind == "postgres" else "other"
                self.peaks[kind] = max(self.peaks[kind], (used.rss - used.shared) / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000, help="0 leaves the reruns out")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1_000_000, help="0 leaves the simulation out")
    options = parser.parse_args()
    if options.files:
        reruns(options.files, options.runs)
    if options.jobs:
        takeover(options.jobs)


if __name__ == "__main__":
    main()
