"""One workgraph's life on the chart's own commands, environment and config.

It is one test because starting the roles is most of the cost.
"""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

import httpx
import pytest
from celery import Celery
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from tests.production.pods import Installation
from tests.support import documents
from tests.support.documents import ECHO, group, integers, step
from tests.support.servers import need, short_directory
from tests.support.waiting import eventually
from tsworkers.client import Client
from tsworkers.model.errors import Unavailable
from tsworkers.model.statuses import QUEUES, ROLE_QUEUES

SEEDS = 18
FROM_ALL = {"reply": True, "limit": len(QUEUES), "timeout": 60}


@pytest.fixture
def site():
    with short_directory() as directory:
        site = Installation(directory)
        try:
            yield site
        finally:
            site.stop()
            for name, pod in site.pods.items():
                print(f"== {name}\n{pod.log.read_text()[-1200:] if pod.log.exists() else ''}")


@pytest.mark.timeout(550)
@pytest.mark.long
def test_the_rendered_deployments_run_a_workgraph_through_restarts(site, monkeypatch):
    chromium = need(shutil.which("chromium"), "chromium")
    ours = {name: pod for name, pod in site.pods.items() if name != "valkey"}
    site.start_postgres()
    migrations = [site.pods[name].initialise() for name in ("api", "feed")]
    assert [migration.wait() for migration in migrations] == [0, 0]
    for pod in site.pods.values():
        pod.service.start()
    eventually(lambda: all(pod.alive() for pod in ours.values()), timeout=250)

    token = site.pods["api"].run("tsworkers", "token", "create", "olga", "--role", "operator")
    monkeypatch.setenv("TSWORKERS_TOKEN", token.strip())
    monkeypatch.setenv("TSWORKERS_SERVER", site.pods["api"].url)
    with Client() as client:
        run = Run(site, client)
        _restart_every_role(site, run)
        eventually(lambda: all(pod.alive() for pod in ours.values()), timeout=250)
        eventually(
            lambda: len(_flower(site, "GET", "/api/workers?refresh=1").json()) == len(QUEUES)
        )
        assert _cli("doctor")["ok"]
        with Celery(broker=site.secret("broker-url"), set_as_current=False) as celery:
            # Flower does this too, but only every five seconds.
            celery.control.enable_events(**FROM_ALL)
            _deafen(celery, "transfers")
        _flush_four_ways(site, run)
        _look_at_flower(site, chromium, run)
        _read_metrics(site, token.strip())
        _see_the_probe_fail(site, "transfers")
        run.finish()
    _read_logs(site, run)

    # Workers stop by themselves once a newer release has migrated the database.
    site.value("UPDATE alembic_version SET version_num = '9999' RETURNING 1")
    for queue in QUEUES:
        eventually(lambda pod=site.pods[queue]: not pod.service.running)
        assert "schema 9999" in site.pods[queue].log.read_text()


class Run:
    """Each release lets one of A's jobs end. B holds its inputs until a flush."""

    def __init__(self, site, client):
        self._client, self._directory, self.released = client, site.directory / "run-of-graph", 0
        take = f"for gate in {self._directory}/gate-*; do rmdir $gate 2>&- && break 2; done"
        gated = f"while sleep 0.1; do {take}; done; {ECHO}"
        steps = step("A", gated), step("B", packer=group(100))
        document = documents.workgraph(self._directory, integers(SEEDS), *steps)
        self.id = _cli("submit", document, "--start")["id"]

    def release(self):
        self.released += 1
        (self._directory / f"gate-{self.released}").mkdir()

    def count(self, step, status):
        with suppress(Unavailable):
            transformations = {m.name: m for m in self._client.status(self.id).transformations}
            return transformations[step].inputs.get(status, 0)

    def finish(self):
        while self.released < SEEDS:
            self.release()
        assert _cli("wait", self.id, "--timeout", 200)["status"] == "Completed"
        assert self._client.audit(self.id).findings == []
        _cli("outputs", self.id, "--outdir", self._directory / "out")
        lines = documents.lines_in(self._directory / "out" / "B")
        assert sorted(map(int, lines)) == list(range(SEEDS))
        flushes = [e.author for e in self._client.log(self.id) if e.message == "flush requested"]
        assert flushes == ["olga", "olga", "celery", "celery"]


def _cli(*words):
    command = ["tsworkers", *map(str, words), "--json"]
    env = os.environ | {"PATH": documents.PATH}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def _login(site):
    return "operator", site.secret("flower-password")


def _flower(site, method, path, **options):
    options = {"auth": _login(site), "trust_env": False, "timeout": 60} | options
    return httpx.request(method, site.pods["flower"].url + path, **options)


def _restart_every_role(site, run):
    jobs, running = site.pods["jobs"], "SELECT count(*) FROM worker_jobs WHERE state = 'running'"
    eventually(lambda: site.value(running) == 2)

    # An outage of the broker is no reason to kill a worker's jobs.
    site.pods["valkey"].kill()
    eventually(lambda: "Cannot connect" in jobs.log.read_text())
    jobs.age_heartbeat()
    eventually(jobs.alive)
    site.pods["valkey"].service.start()

    # Asked to stop, it lets them finish.
    jobs.service.process.send_signal(signal.SIGTERM)
    eventually(lambda: "Warm shutdown" in jobs.log.read_text())
    run.release()
    run.release()
    assert jobs.service.process.wait(120) == 0
    assert jobs.log.read_text().count("job succeeded") == 2
    jobs.service.start()

    for name in (*ROLE_QUEUES, "transfers", "beat", "api", "flower"):
        run.release()
        site.pods[name].kill()
        site.pods[name].service.start()
    eventually(lambda: run.count("A", "Processed") == run.released, timeout=250)
    eventually(lambda: site.value(running) == 2)
    jobs.kill()
    jobs.age_heartbeat()
    jobs.service.start()


def _deafen(celery, queue):
    """Leave a worker running, but no longer taking the messages that wait for it."""
    celery.control.cancel_consumer(queue, **FROM_ALL)
    for _ in range(3):
        celery.send_task(f"tsworkers.{queue}", queue=queue, ignore_result=True)


def _see_the_probe_fail(site, queue):
    """The worker goes on announcing itself, but leaves its heartbeat stale."""
    seen = f"SELECT seen_at FROM workers WHERE '{queue}' = ANY(queues)"
    site.pods[queue].age_heartbeat()
    for _ in range(2):
        before = site.value(seen)
        eventually(lambda before=before: site.value(seen) != before)
    assert not site.pods[queue].alive()


def _flush_four_ways(site, run):
    transformation, api = f"{run.id}/B", site.pods["api"]
    bearer = {"authorization": f"Bearer {os.environ['TSWORKERS_TOKEN']}"}
    celery = ("celery", "-A", "tsworkers.tasks.app", "call", "tsworkers.flush")
    for flush in (
        lambda: _cli("flush", transformation),
        lambda: httpx.post(
            f"{api.url}/v1/workgraphs/{run.id}/steps/B/flush",
            headers=bearer,
            trust_env=False,
            timeout=60,
        ).raise_for_status(),
        lambda: api.run(*celery, "--args", json.dumps([transformation])),
        lambda: _flower(
            site, "POST", "/api/task/send-task/tsworkers.flush", json={"args": [transformation]}
        ).raise_for_status(),
    ):
        run.release()
        eventually(lambda: run.count("B", "Unassigned"))
        flush()
        eventually(lambda: run.count("B", "Unassigned") == 0)


def _look_at_flower(site, chromium, run):
    for path in ("/", "/api/workers", "/metrics"):
        assert _flower(site, "GET", path, auth=("operator", "guess")).status_code == 401
    login = dict(zip(("username", "password"), _login(site), strict=True))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(http_credentials=login)
        page.goto(site.pods["flower"].url)
        for queue in QUEUES:
            expect(page.get_by_role("row").filter(has_text=f"{queue}@")).to_contain_text(
                "Online", timeout=60_000
            )
        done = {"feed": "fed", "pack": "packed", "dispatch": "submitted", "complete": "completed"}
        for role, verb in done.items():
            page.goto(f"{site.pods['flower'].url}/tasks")
            page.get_by_role("searchbox").fill(verb)
            rows = page.get_by_role("row").filter(has_text=f"tsworkers.{role}")
            result = re.compile(rf"graph/[AB] \({run.id[-8:]}\): {verb} \d+ ")
            expect(rows.filter(has_text=result).first).to_be_visible(timeout=60_000)


def _read_metrics(site, token):
    headers = {"authorization": f"Bearer {token}"}
    ours = httpx.get(
        f"{site.pods['api'].url}/v1/metrics", headers=headers, trust_env=False, timeout=60
    )
    figures = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(ours.text)
        for sample in family.samples
    }
    assert figures["tsworkers_queue_messages", "transfers"] > 0
    assert figures["tsworkers_worker_processes", "jobs"] == 2
    assert figures["tsworkers_beat_age_seconds",] < 120
    assert (
        'flower_task_runtime_seconds_count{task="tsworkers.pack"'
        in _flower(site, "GET", "/metrics").text
    )


def _read_logs(site, run):
    def lines(name):
        return [
            json.loads(line)
            for line in site.pods[name].log.read_text().splitlines()
            if line[:1] == "{"
        ]

    ended = [line for line in lines("jobs") if line["message"] == "job succeeded"]
    done = site.value(
        "SELECT array_agg(ARRAY[transformation_id, id]) FROM parcels WHERE status = 'Done'"
    )
    assert sorted([line["transformation_id"], line["parcel_id"]] for line in ended) == sorted(done)
    assert (run.id, 2) in {
        (line.get("workgraph"), line.get("transformation_id")) for line in lines("pack")
    }
    everything = "".join(pod.log.read_text() for pod in site.pods.values())
    for key in ("postgres-password", "jobs-password", "valkey-password", "flower-password"):
        assert site.secret(key) not in everything
