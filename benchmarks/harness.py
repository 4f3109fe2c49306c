"""A real local cluster in a scratch home, driven through the command and the client."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from tsworkers.client import Client
from tsworkers.home import Home


class Cluster:
    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        self.folder = folder
        self.home = Home(folder / "home")
        self.env = os.environ | {"TSWORKERS_HOME": str(self.home.root)}
        self.env |= {f"TSWORKERS_{name.upper()}": str(value) for name, value in settings.items()}
        self.client = Client(f"unix:{self.home.api_socket}")

    def __call__(self, *words: object) -> str:
        command = [Path(sys.executable).with_name("tsworkers"), *map(str, words)]
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise SystemExit(f"{words} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def json(self, *words: object):
        return json.loads(self(*words, "--json"))

    def processes(self) -> list[psutil.Process]:
        # A child that it has just forked looks the same, for a moment.
        supervisor = min(
            (
                process
                for process in psutil.process_iter(["cmdline", "environ", "create_time"])
                if "tsworkers.local.supervisor" in (process.info["cmdline"] or ())
                and (process.info["environ"] or {}).get("TSWORKERS_HOME") == str(self.home.root)
            ),
            key=lambda process: process.info["create_time"],
        )
        return [supervisor, *supervisor.children(recursive=True)]

    def workers(self) -> list[psutil.Process]:
        found = []
        for process in self.processes():
            try:
                found += [process] if "worker" in process.cmdline() else []
            except psutil.NoSuchProcess:
                continue
        return found

    def largest_worker_mb(self) -> float:
        return max(process.memory_info().rss for process in self.workers()) / 1e6

    def until(self, workgraph: str, reached: Callable, every: float = 0.05):
        while not reached(report := self.client.status(workgraph)):
            time.sleep(every)
        return report


@contextmanager
def cluster(*, up: bool = True, **settings: object) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="tsw-", dir="/tmp") as folder:
        made = Cluster(Path(folder), settings)
        try:
            if up:
                made("up")
            yield made
        finally:
            made("down")


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_of(runs: int, work: Callable[[], object]) -> float:
    return statistics.median(timed(work) for _ in range(runs))


def report(what: str, ours: float, unit: str, **peers: float) -> None:
    """A rate's ratio is ours over theirs; a time's is theirs over ours. Above 1, we are ahead."""
    ratios = (
        f"{name} {theirs:,.4g} ({ours / theirs if '/s' in unit else theirs / ours:.2f}x)"
        for name, theirs in peers.items()
    )
    print(f"{what}: {ours:,.5g} {unit}", *ratios, sep="; ", flush=True)
