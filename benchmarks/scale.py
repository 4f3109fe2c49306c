"""One large transformation from start to end, and many jobs in flight at once. Both simulated."""

import argparse
import time

from benchmarks.harness import cluster, median_of, report, timed
from tests.support.documents import group, integers, plugin, step, workgraph
from tsworkers.model.jobs import Simulation


def processed(status) -> int:
    return status.transformations[0].inputs.get("Processed", 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=10_000_000)
    parser.add_argument("--in-flight", type=int, default=500_000)
    options = parser.parse_args()
    with cluster() as ours:
        if count := options.inputs:
            # Throttled, so that every role works at one pace from the first tenth to the last.
            feeder = plugin("Seeds", target_events=count, max_in_flight=30_000)
            w = ours.client.submit(
                workgraph(ours.folder, feeder, step("a", packer=group(10))),
                start=True,
                backend="simulated",
            ).id
            tenths = [
                timed(
                    lambda n=n: ours.until(w, lambda r: processed(r) >= n * count // 10, every=0.2)
                )
                for n in range(1, 11)
            ]
            report(
                f"the last tenth of {count:,}",
                count / 10 / tenths[-1],
                "inputs/s",
                first=count / 10 / tenths[0],
            )
            report("status", 1000 * median_of(20, lambda: ours.client.status(w)), "ms")
            report("largest worker", ours.largest_worker_mb(), "MB")
            ours.until(w, lambda r: r.status == "Completed")
        if count := options.in_flight:
            document = workgraph(ours.folder, integers(count), step("a"), name="wide")
            wide = ours.client.submit(
                document,
                start=True,
                backend="simulated",
                simulation=Simulation(duration_seconds=86_400),
            ).id
            seconds = timed(
                lambda: ours.until(
                    wide, lambda r: r.transformations[0].parcels.get("Assigned") == count, every=0.2
                )
            )
            report(f"putting {count:,} jobs in flight", count / seconds, "jobs/s")
            time.sleep(1)
            beside = workgraph(ours.folder, integers(20_000), step("a"), name="beside")
            report(
                "completing others meanwhile",
                20_000 / timed(lambda: ours("run", beside, "--backend", "simulated")),
                "jobs/s",
            )
            report("largest worker", ours.largest_worker_mb(), "MB")


if __name__ == "__main__":
    main()
