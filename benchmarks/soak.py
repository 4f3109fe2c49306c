"""Real jobs through three steps while the cluster's processes are killed at random, then the audit."""

import argparse
import random
import statistics
import time
from contextlib import suppress

import psutil

from benchmarks.harness import Cluster, cluster, report
from tests.support.documents import group, lines_in, plugin, step, workgraph
from tsworkers.model.errors import Unavailable

GROUP = 50
# Paced, so that the work outlasts the kills.
PACE = "sleep 0.15"


def kind_of(process: psutil.Process) -> str | None:
    words = process.cmdline()
    if process.name() in ("postgres", "valkey-server"):
        return process.name()
    return next((word for word in ("worker", "beat", "serve") if word in words), None)


def kill_one(ours: Cluster, dice: random.Random) -> str:
    """Mostly a worker or one of its processes; now and then the database, broker, beat or API."""
    while True:
        kind = dice.choices(
            ["worker", "postgres", "valkey-server", "beat", "serve"], [40, 2, 2, 1, 1]
        )[0]
        with suppress(psutil.Error, IndexError):
            dice.choice(
                [process for process in ours.processes() if kind_of(process) == kind]
            ).kill()
            return kind


def done(ours: Cluster, w: str) -> int | None:
    """Parcels Done so far, or None while the API or the database is down."""
    with suppress(Unavailable):
        return sum(
            transformation.parcels.get("Done", 0)
            for transformation in ours.client.status(w).transformations
        )
    return None


def time_to_resume(ours: Cluster, w: str) -> float:
    """Kill both workers whole; from when they are back until the next parcel is Done."""
    for process in ours.workers():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    killed = time.time()
    beats = [ours.home.runtime / f"{name}.heartbeat" for name in ("jobs", "control")]
    while not all(path.exists() and path.stat().st_mtime > killed for path in beats):
        time.sleep(0.02)
    back, before = time.monotonic(), done(ours, w)
    while done(ours, w) in (before, None):
        time.sleep(0.02)
    return time.monotonic() - back


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    dice = random.Random(options.seed)
    with cluster(up=False) as ours:
        ours("up", "--slots", 4)
        steps = [
            step("a", f'{PACE}; printf "%s\\n" "$@" > out.txt', packer=group(GROUP)),
            step("b", f'{PACE}; cat "$@" > out.txt', packer=group(2)),
            step("c", packer=group(10)),
        ]
        w = ours.client.submit(
            workgraph(
                ours.folder,
                plugin("Seeds", target_events=options.inputs, max_in_flight=10_000, batch=1000),
                *steps,
            ),
            start=True,
        ).id
        ours.until(w, lambda r: r.transformations[2].parcels.get("Done"))
        memory = ours.largest_worker_mb()
        resumed = [time_to_resume(ours, w) for _ in range(3)]
        kinds = []
        # Spread over the first step's parcels and the second's, so that each falls amid the work.
        for mark in sorted(
            dice.randrange(options.inputs * 7 // 5 // GROUP) for _ in range(options.kills)
        ):
            while (left := done(ours, w)) is None or left < mark:
                time.sleep(dice.uniform(0, 0.1))
            kinds.append(kill_one(ours, dice))
        # The last kill may have been the database's, and `wait` needs a first answer.
        while (done(ours, w) or 0) <= left:
            time.sleep(0.1)
        ended = ours.json("wait", w)
        ours("outputs", w, "--outdir", "out")
        print(ours("audit", w).strip())
        if lines_in(ours.folder / "out" / "c") != sorted(map(str, range(1, options.inputs + 1))):
            raise SystemExit("an input was lost or doubled")
        parcels = [transformation["parcels"] for transformation in ended["transformations"]]
        print(
            f"{options.inputs:,} inputs each delivered once, after killing",
            {k: kinds.count(k) for k in set(kinds)},
        )
        print(f"parcels: {parcels}; {left} were Done at the last kill")
        report("time to resume, median", statistics.median(resumed), "s")
        report("largest worker at the end", ours.largest_worker_mb(), "MB", start=memory)


if __name__ == "__main__":
    main()
