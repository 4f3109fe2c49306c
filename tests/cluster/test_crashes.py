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
from tests.support.rabbitmq import rabbitmq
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
        "feed._commit", "pack._commit", "dispatch.dispatch", "dispatch._submit", "recover.recover",
        "complete._settle", "failures.handle_failures", "steer._when", "actions.run_list")),
    *(f"{where} {side} {call}" for side in ("before", "after") for where, call in (
        ("dispatch._submit", "submit"), ("recover.recover", "find"), ("complete._settle_ended", "poll"),
        ("complete._settle_ended", "forget"), ("slot._insist", "end_if_running"), ("mover._copy", "write"),
        ("mover._replicate", "record_arrived"), ("mover._remove", "remove"))),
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


def kills_on_both_sides_of_every_commit_and_call(cluster):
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


def workers_frozen_until_they_lose_their_lock_and_their_lease(cluster):
    w = cluster.start(gated=True)
    slot = eventually(
        lambda: [p for shell in cluster.payloads() if "worker" in (p := shell.parent()).cmdline()]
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


def postgresql_killed(cluster):
    w = cluster.start(gated=True)
    for process in cluster.home.processes():
        with suppress(psutil.NoSuchProcess):
            if process.name() == "postgres":
                process.kill()
    cluster.finish(w)


def the_broker_killed_and_emptied(cluster):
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


def a_killed_worker_takes_its_payloads_with_it(cluster):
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


def doubled_messages_and_two_beats(cluster):
    (cluster.folder / "double").touch()
    with cluster.home.spawn("beat") as second:
        try:
            report = cluster.finish(cluster.start(gated=True))
        finally:
            second.send_signal(signal.SIGKILL)
    assert [member.parcels["Done"] for member in report.transformations] == [8, 3]


def a_hanging_plugin_stalls_nobody_else(cluster):
    hung = cluster.client.submit(
        workgraph(cluster.folder, plugin("Scripted", script="hang"), step("a"), name="hung"),
        start=True,
    ).id
    cluster.finish(cluster.start())
    errors = eventually(lambda: cluster.client.status(hung).transformations[0].errors)
    assert "did not answer within the deadline" in errors[0].message


@pytest.mark.timeout(900)
@pytest.mark.parametrize("broker", ["valkey", "rabbitmq"])
def test_every_fault_in_turn_on_one_cluster(new_home, tmp_path, broker):
    for name in ("reached", "tape"):
        (tmp_path / name).mkdir()
    with rabbitmq() if broker == "rabbitmq" else nullcontext() as server:
        home = new_home(
            storage__tape__url=tmp_path / "tape",
            **IMPATIENT,
            **({"broker_url": server.url} if server else {}),
        )
        home.env["TSW_SABOTAGE"] = str(tmp_path)
        home("up", "--slots", 2)
        cluster = Cluster(home, tmp_path, server)
        kills_on_both_sides_of_every_commit_and_call(cluster)
        workers_frozen_until_they_lose_their_lock_and_their_lease(cluster)
        postgresql_killed(cluster)
        the_broker_killed_and_emptied(cluster)
        a_killed_worker_takes_its_payloads_with_it(cluster)
        doubled_messages_and_two_beats(cluster)
        a_hanging_plugin_stalls_nobody_else(cluster)
