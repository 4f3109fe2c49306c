"""Latency between steps, the cost of idle transformations, and fairness beside a huge workgraph."""

import statistics
import time

from benchmarks.harness import Cluster, cluster, median_of, report, timed
from tests.support.documents import integers, lines_in, plugin, step, workgraph
from tsworkers.db.session import Database
from tsworkers.engine.dispatch.stranded import sweep
from tsworkers.model.statuses import Role
from tsworkers.settings import Settings
from tsworkers.tasks.waker import create_runtime

STEPS, IDLE_WORKGRAPHS, IDLE_STEPS = 12, 100, 20


def latency() -> None:
    sweeps = {f"sweeps__{name}__interval_seconds": 60 for name, _ in Settings().sweeps}
    with cluster(**sweeps) as ours:
        stamp = '{ date +%s.%N; cat "$1" 2>/dev/null; sleep 0.5; date +%s.%N; } > out.txt'
        ours(
            "run",
            workgraph(ours.folder, integers(1), *(step(f"s{n}", stamp) for n in range(STEPS))),
            "--outdir",
            "out",
        )
        moments = sorted(map(float, lines_in(ours.folder / "out" / f"s{STEPS - 1}")))
        gaps = [start - end for end, start in zip(moments[1:-1:2], moments[2::2], strict=True)]
        report("from a job's end to the start of the next", 1000 * statistics.median(gaps), "ms")


def cpu_seconds(ours: Cluster) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in ours.processes())


def idleness(ours: Cluster) -> None:
    (ours.folder / "empty").mkdir()
    watching = plugin("Files", glob="empty/*", watch=True)
    document = workgraph(
        ours.folder, watching, *(step(f"s{n}") for n in range(IDLE_STEPS)), name="idle"
    )
    for _ in range(IDLE_WORKGRAPHS):
        ours.client.submit(document, start=True)
    settings = Settings(database_url=ours.home.database_url, broker_url=ours.home.broker_url)
    with Database(settings).session() as db:
        while db.value("SELECT count(*) FROM wakeups WHERE wanted > served"):
            time.sleep(0.5)
    runtime = create_runtime(settings)
    report(
        f"a sweep of every role over {IDLE_WORKGRAPHS * IDLE_STEPS:,} transformations",
        1000 * median_of(5, lambda: [sweep(runtime, role) for role in Role]),
        "ms",
    )
    before = cpu_seconds(ours)
    # One whole period of the feeders' polls.
    seconds = timed(lambda: time.sleep(settings.feeder_poll_seconds))
    report("idle CPU", 100 * (cpu_seconds(ours) - before) / seconds, "% of a core")


def fairness(ours: Cluster) -> None:
    small = workgraph(ours.folder, integers(20), step("a"), step("b"), name="small")
    alone = median_of(7, lambda: ours("run", small, "--new"))
    huge = ours.client.submit(
        workgraph(ours.folder, integers(10**6), step("a"), name="huge"), start=True
    ).id
    ours.until(huge, lambda r: sum(r.transformations[0].parcels.values()) == 10**6)
    report(
        "a small workgraph beside a huge one",
        median_of(7, lambda: ours("run", small, "--new")),
        "s",
        alone=alone,
    )


if __name__ == "__main__":
    latency()
    with cluster() as running:
        idleness(running)
        fairness(running)
