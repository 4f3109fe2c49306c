"""Bookkeeping on the simulated backend, beside DIRAC's TransformationDB if --dirac is given."""

import argparse
import json
import subprocess
from pathlib import Path

from benchmarks.harness import Cluster, cluster, median_of, report, timed
from tests.support.documents import group, integers, step, workgraph


def lifecycle(ours: Cluster, count: int, size: int) -> float:
    document = workgraph(ours.folder, integers(count), step("a", packer=group(size)))
    ended = []
    seconds = timed(
        lambda: ended.append(ours.json("run", document, "--new", "--backend", "simulated"))
    )
    if ended[0]["transformations"][0]["inputs"] != {"Processed": count}:
        raise SystemExit("not every input was processed")
    ours("audit", ended[0]["id"])
    return count / seconds


def feed(ours: Cluster, count: int) -> tuple[str, float]:
    """In a scout, `All` packs nothing, so only feeding is timed."""
    document = workgraph(
        ours.folder,
        integers(count + 1, scouting_count=count),
        step("a", packer={"name": "All"}),
        approving=[{"action": "ManualApproval"}],
    )
    w = ours.client.submit(document, backend="simulated").id
    ours.client.steer(w, "start")
    return w, timed(
        lambda: ours.until(w, lambda r: sum(r.transformations[0].inputs.values()) == count)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=100_000, help="for the whole lifecycle")
    parser.add_argument(
        "--pool", type=int, default=1_000_000, help="for feeding, status and clean-up"
    )
    parser.add_argument(
        "--dirac", help="the Python of an environment made as docs/performance.md says"
    )
    options = parser.parse_args()
    theirs = {}
    if options.dirac:
        command = [
            options.dirac,
            Path(__file__).parent / "peers" / "transformation_db.py",
            str(options.pool),
        ]
        theirs = json.loads(
            subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
        )

    def beside(name: str) -> dict[str, float]:
        return {"DIRAC": theirs[name]} if name in theirs else {}

    with cluster() as ours:
        for size in (1, 10):
            report(
                f"lifecycle, groups of {size}",
                lifecycle(ours, options.inputs, size),
                "inputs/s",
                **beside(f"lifecycle {size}"),
            )
        small, _ = feed(ours, 10_000)
        report("status at 10,000", 1000 * median_of(50, lambda: ours.client.status(small)), "ms")
        w, seconds = feed(ours, options.pool)
        report(f"feeding {options.pool:,}", options.pool / seconds, "inputs/s", **beside("feed"))
        report(
            f"status at {options.pool:,}",
            1000 * median_of(50, lambda: ours.client.status(w)),
            "ms",
            **beside("status"),
        )
        ours.client.steer(w, "cancel")
        writing_off = timed(
            lambda: ours.until(w, lambda r: "Unassigned" not in r.transformations[0].inputs)
        )
        deleting = timed(lambda: ours.until(w, lambda r: r.status == "Cancelled"))
        report(f"writing off {options.pool:,}", writing_off, "s")
        report(f"deleting the rows of {options.pool:,}", deleting, "s", **beside("clean"))
        report("largest worker", ours.largest_worker_mb(), "MB")
        for words in (("status", small), ("--help",)):
            report(f"tsworkers {words[0]}", median_of(5, lambda words=words: ours(*words)), "s")


if __name__ == "__main__":
    main()
