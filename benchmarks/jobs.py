"""Real jobs: examples/shout beside `cwltool --parallel`, and Snakemake if it is on the PATH."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import cluster, report, timed
from tests.support.documents import EXAMPLES, lines_in, write_texts

PEERS = Path(__file__).parent / "peers"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--patience", type=float, help="seconds after which a peer is stopped")
    options = parser.parse_args()
    seconds = defaultdict(list)
    with cluster(up=False) as ours:
        folder = ours.folder
        for source in (*(EXAMPLES / "shout").glob("*.cwl"), *PEERS.iterdir()):
            if source.is_file():
                shutil.copy(source, folder)
        expected = sorted(line.upper() for line in write_texts(folder, options.files))
        texts = [
            {"class": "File", "path": str(path)} for path in sorted((folder / "data").iterdir())
        ]
        (folder / "texts.json").write_text(json.dumps({"texts": texts}))

        def measure(name, run, subfolder=""):
            out = Path(tempfile.mkdtemp(dir=folder))
            try:
                seconds[name].append(timed(lambda: run(out)))
            except subprocess.TimeoutExpired:
                print(f"{name} was stopped unfinished, so its rate is below the one shown")
                seconds[name].append(options.patience)
                return
            if lines_in(out / subfolder) != expected:
                raise SystemExit(f"{name} gave a wrong result")

        def peer(*command):
            subprocess.run(
                command, cwd=folder, check=True, capture_output=True, timeout=options.patience
            )

        def shout(out):
            ours("run", "shout.cwl", "--new", "--slots", 2, "--outdir", out)

        cwltool = [
            Path(sys.executable).with_name("cwltool"),
            "--quiet",
            "--parallel",
            "--no-container",
        ]
        ours("status")
        for _ in range(options.runs):
            measure("stopped", shout, "merged")
            measure(
                "cwltool",
                lambda out: peer(*cwltool, "--outdir", out, "scattered.cwl", "texts.json"),
            )
            ours("up")
            # As on a cluster that has been at work, every process has loaded its code.
            ours("run", EXAMPLES / "shout" / "shout.cwl", "--new")
            measure("running", shout, "merged")
            ours("down")
        if shutil.which("snakemake"):
            measure(
                "snakemake",
                lambda out: peer(
                    "snakemake", "-c2", "--scheduler", "greedy", "--config", f"out={out}"
                ),
                "merged",
            )
    jobs = options.files + -(-options.files // 20)
    rates = {name: jobs / statistics.median(times) for name, times in seconds.items()}
    for state in ("running", "stopped"):
        peers = {name: rate for name, rate in rates.items() if name not in ("running", "stopped")}
        report(f"{options.files:,} files, {state} cluster", rates[state], "jobs/s", **peers)


if __name__ == "__main__":
    main()
