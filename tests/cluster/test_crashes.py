"""Exactly once on a real multi-process cluster, whatever is killed, frozen, emptied or doubled."""

import itertools
import signal
from contextlib import nullcontext, suppress

import psutil
import pytest

from tests.support.documents import (
    TEXTS,
    group,
    lines_in,
    plugin,
    retries,
    step,
    workgraph,
    write_texts,
)
from tests.support.homes import LocalHome
from tests.support.rabbitmq import rabbitmq
from tests.support.servers import short_directory
from tests.support.waiting import eventually
from tsworkers.client.delivery import deliver
from tsworkers.client.waiting import Waited, wait
from tsworkers.model.errors import Unavailable

PATIENT = retries(max_lost=1000, backoff_seconds=0)
IMPATIENT = {
    "resend_seconds": 1,
    "max_backoff_seconds": 0.2,
    "poll_seconds": 1,
    "workers__lease_seconds": 3,
}
POINTS = {
    *(f"{where} {side} commit" for side in ("before", "after") for where in (
        "feed._commit", "pack._commit", "dispatch.dispatch", "dispatch._submit", "stranded.recover",
        "complete._settle", "failure_hook.handle_failures", "steer._when", "action_lists.run_list")),
    *(f"{where} {side} {call}" for side in ("before", "after") for where, call in (
        ("dispatch._submit", "submit"), ("stranded.recover", "find"), ("complete._settle_ended", "poll"),
        ("complete._settle_ended", "forget"), ("slot._until_written", "end_if_running"), ("transfers._copy", "write"),
        ("transfers._replicate", "record_arrived"), ("element.discard", "remove"))),
}  # fmt: skip


class Cluster:
    def __init__(self, home, folder, broker):
        self.home, self.client, self.folder, self.broker = home, home.client, folder, broker
        self.lines = sorted(write_texts(folder, 8))
        self.gate = folder / "gate"
        self._numbers = itertools.count()

    def start(self, *, gated=False, **hint):
        """Gated, each job but the first few waits for `open`, so that a fault surely comes mid-run."""
        self.gate.unlink(missing_ok=True)
        script = (
            f'grep -q "line [01]" "$1" || until [ -e {self.gate} ]; do sleep 0.1; done; ' * gated
            + 'cat "$1" > out.txt'
        )
        steps = [step("a", script, hooks=PATIENT), step("b", packer=group(3), hooks=PATIENT)]
        w = self.client.submit(
            workgraph(self.folder, TEXTS, *steps, name=f"graph{next(self._numbers)}", **hint),
            start=True,
        ).id
        if gated:
            eventually(
                lambda: (
                    self.client.status(w).transformations[0].inputs.get("Processed") == 2
                    and self.payloads()
                )
            )
        return w

    def payloads(self):
        """The running jobs' shells."""
        return [
            p
            for p in psutil.process_iter(["cmdline"])
            if any(str(self.gate) in word for word in p.info["cmdline"] or ())
        ]

    def finish(self, w):
        self.gate.touch()
        eventually(lambda: self._answers(w))
        waited, report = wait(self.client, w, timeout=240)
        assert waited is Waited.REACHED, (self.client.why(w), self.home.logs())
        self.check(w)
        return report

    def _answers(self, w):
        with suppress(Unavailable):
            return self.client.status(w)

    def check(self, w):
        assert self.client.audit(w).findings == []
        deliver(self.client, self.client.status(w), self.folder / w)
        assert lines_in(self.folder / w / "b") == self.lines


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("valkey", marks=pytest.mark.xdist_group("valkey")),
        pytest.param("rabbitmq", marks=[pytest.mark.xdist_group("rabbitmq"), pytest.mark.long]),
    ],
)
def running(request):
    with (
        short_directory() as folder,
        rabbitmq() if request.param == "rabbitmq" else nullcontext() as server,
    ):
        for name in ("reached", "tape"):
            (folder / name).mkdir()
        broker = {"broker_url": server.url} if server else {}
        home = LocalHome(folder / "home", storage__tape__url=folder / "tape", **IMPATIENT, **broker)
        home.env["TSW_SABOTAGE"] = str(folder)
        home("up", "--slots", 2)
        yield Cluster(home, folder, server)
        home.stop()


@pytest.fixture
def cluster(running):
    """The tests share a cluster, and each leaves it sound whether or not it passes."""
    yield running
    for sabotage in ("crash", "freeze", "double"):
        (running.folder / sabotage).unlink(missing_ok=True)
    running.gate.touch()
    for process in running.home.processes("worker"):
        with suppress(psutil.NoSuchProcess):
            process.resume()


@pytest.mark.timeout(600)
def test_kills_on_both_sides_of_every_commit_and_call(cluster):
    (cluster.folder / "crash").touch()
    managed = [
        {"operation": "remove", "files": "a/out"},
        {"operation": "replicate", "files": "b", "destination": "tape"},
    ]
    w = cluster.start(data_management=managed)
    cluster.finish(w)
    (cluster.folder / "crash").unlink()
    names = [path.name for path in (cluster.folder / "reached").iterdir()]
    reached = {f"{name.partition(':')[0]} {name.partition(' ')[2]}" for name in names}
    assert POINTS - reached == set()
    catalogued = [
        url for file in cluster.client.files({"workgraph": w}) for url in file.replicas.values()
    ]
    assert len(catalogued) == 6
    assert sorted(url for url in catalogued if "/tape/" in url) == sorted(
        p.as_uri() for p in (cluster.folder / "tape").rglob("*") if p.is_file()
    )


def test_workers_frozen_until_they_lose_their_lock_and_their_lease(cluster):
    w = cluster.start(gated=True)
    slot = eventually(
        lambda: [
            p for shell in cluster.payloads() for p in shell.parents() if "worker" in p.cmdline()
        ]
    )[0]
    slot.suspend()
    (cluster.folder / "freeze").touch()
    report = cluster.finish(w)
    assert (cluster.folder / "reached" / "frozen").exists()
    assert report.transformations[0].parcels["Failed"] >= 1
    for process in cluster.home.processes("worker"):
        with suppress(psutil.NoSuchProcess):
            process.resume()
    cluster.finish(cluster.start())
    cluster.check(w)


def test_postgresql_killed(cluster):
    w = cluster.start(gated=True)
    for process in cluster.home.processes():
        with suppress(psutil.NoSuchProcess):
            if process.name() == "postgres":
                process.kill()
    cluster.finish(w)


def test_the_broker_killed_and_emptied(cluster):
    w = cluster.start(gated=True)
    if cluster.broker:
        cluster.broker.kill_and_empty()
        cluster.gate.touch()
        cluster.broker.start()
    else:
        (valkey,) = (
            p
            for p in psutil.process_iter(["cmdline"])
            if str(cluster.home.home.broker_socket) in "".join(p.info["cmdline"] or ())
        )
        valkey.kill()
    cluster.finish(w)


def test_a_killed_worker_takes_its_payloads_with_it(cluster):
    w = cluster.start(gated=True)
    shells = cluster.payloads()
    parents = {process.pid for process in cluster.home.processes("worker", "jobs@local")}
    (main,) = (
        process
        for process in cluster.home.processes("worker", "jobs@local")
        if process.ppid() not in parents
    )
    main.kill()
    eventually(lambda: not set(shells) & set(cluster.payloads()))
    cluster.finish(w)


def test_doubled_messages_and_two_beats(cluster):
    (cluster.folder / "double").touch()
    with cluster.home.spawn("beat") as second:
        try:
            report = cluster.finish(cluster.start(gated=True))
        finally:
            second.send_signal(signal.SIGKILL)
    assert [transformation.parcels["Done"] for transformation in report.transformations] == [8, 3]


def test_a_hanging_plugin_stalls_nobody_else(cluster):
    hung = cluster.client.submit(
        workgraph(cluster.folder, plugin("Scripted", script="hang"), step("a"), name="hung"),
        start=True,
    ).id
    cluster.finish(cluster.start())
    errors = eventually(lambda: cluster.client.status(hung).transformations[0].errors)
    cluster.client.steer(hung, "cancel")
    assert "did not answer within the deadline" in errors[0].message
