"""Metrics, alert rules, `doctor`, and Flower in local mode."""

import json
import re
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.production.kubernetes import CHART
from tests.support.documents import action, integers, retries, step
from tests.support.servers import free_port, need
from tests.support.waiting import eventually
from tests.support.world import FAILURE
from tsworkers.db import health, workers
from tsworkers.model.statuses import QUEUES

ALERTS = CHART / "files/alerts.yaml"


def test_metrics_show_what_waits_and_what_is_blocked(world, port):
    world.run(integers(1), step("A"))
    world.run(integers(3, scouting_count=1), step("A"), approving=[action("ManualApproval")])
    world.fate = lambda job: FAILURE
    world.run(integers(2), step("A", hooks=retries(max_errors=1)))
    world.start(integers(5), step("A"), backend="workers")
    world.settle("feed", "pack", "dispatch")
    world.sql("UPDATE worker_jobs SET queued_at = queued_at - interval '1 hour'")
    world.sql("UPDATE parcels SET status_since = status_since - interval '2 hours'")
    world.sql("UPDATE wakeups SET sent_at = now() - interval '3 hours' WHERE role = 'act'")
    world.sql("UPDATE wakeups SET error = 'it broke' WHERE role = 'feed' AND subject = 4")

    text = port.call(port.token("prometheus", "viewer"), "GET", "/v1/metrics").text
    figures = {
        " ".join([sample.name.removeprefix("tsworkers_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    [(queued,)] = world.sql("SELECT count(*) FROM worker_jobs")
    expected = {
        "workgraphs Completed": 1,
        "workgraphs Active": 2,
        "workgraphs Cancelled": 0,
        "inputs Processed": 1,
        "inputs Assigned": 5,
        "parcels Failed": 2,
        "blocked workgraph": 1,
        "blocked input": 2,
        "queued_jobs jobs": queued,
        "failing_tasks feed": 1,
        "worker_processes pack": 0,
        "broker_up": 0,
    }
    assert {name: figures[name] for name in expected} == expected
    ages = ["waiting_seconds jobs", "parcel_seconds Unassigned", "waiting_seconds lifecycle"]
    assert [figures[f"oldest_{age}"] // 3600 for age in ages] == [1, 2, 3]


def test_prometheus_accepts_the_metrics_and_the_alert_rules(port):
    text = port.call(port.token("prometheus", "viewer"), "GET", "/v1/metrics").text
    assert all(
        f"# TYPE {name} " in text for name in re.findall(r"tsworkers_\w+", ALERTS.read_text())
    )
    promtool = need(shutil.which("promtool"), "promtool")
    subprocess.run([promtool, "check", "rules", ALERTS], check=True)
    subprocess.run([promtool, "check", "metrics"], input=text, text=True, check=True)


def test_doctor_gives_each_failure_its_remedy(world, cli, monkeypatch, tmp_path):
    def failures():
        checks = cli("doctor", "--json", status=1)[0]["checks"]
        return {check["name"]: check["message"] for check in checks if not check["ok"]}

    monkeypatch.setenv("TSWORKERS_DATABASE_URL", world.settings.database_url.get_secret_value())
    monkeypatch.setenv("TSWORKERS_BROKER_URL", f"redis+socket://{tmp_path}/no-broker")
    monkeypatch.setenv("TSWORKERS_STORAGE__DATA__URL", str(world.data))
    with world.storage_unmounted():
        found = failures()
    assert found.keys() == {
        "broker",
        "beat",
        "storage data",
        *(f"queue {queue}" for queue in QUEUES),
    }
    assert "`tsworkers worker --queues pack`" in found["queue pack"]
    assert "Mount or create it" in found["storage data"]

    with world.runtime.database.session() as db:
        workers.announce(db, "all", list(QUEUES), 1, {})
        health.note_beat(db)
    world.sql("UPDATE workers SET seen_at = now() + interval '1 hour'")
    assert failures().keys() == {"broker"}
    world.sql("UPDATE workers SET seen_at = now() - interval '1 hour'")
    assert failures().keys() >= {"beat", "queue jobs"}

    world.sql("UPDATE alembic_version SET version_num = '0000'")
    assert "`tsworkers db upgrade`" in failures()["schema"]
    monkeypatch.setenv("TSWORKERS_DATABASE_URL", f"postgresql://nobody:secret@/x?host={tmp_path}")
    assert "Check database_url" in failures()["database"]
    assert "secret" not in str(failures())


def test_flower_in_local_mode_makes_up_a_password(new_home):
    flower = (home := new_home()).spawn("flower", "--port", free_port(), "--json")
    try:
        login = json.loads("".join(takewhile(lambda line: line != "}\n", flower.stdout)) + "}")
        with httpx.Client(base_url=login["url"], trust_env=False, timeout=60) as client:
            assert client.get("/api/queues/length").status_code == 401
            client.auth = login["user"], Path(login["password_file"]).read_text()
            eventually(lambda: client.get("/api/queues/length").is_success)
        # Flower only looks: it starts no worker.
        assert home("doctor", status=1)[0]["checks"][0]["name"] == "local mode"
    finally:
        flower.terminate()
        flower.communicate()
    assert flower.returncode == 0


def test_flower_of_an_installation_needs_a_password(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("TSWORKERS_DATABASE_URL", "")
    monkeypatch.setenv("TSWORKERS_BROKER_URL", f"redis+socket://{tmp_path}/no-broker")
    monkeypatch.setenv("TSWORKERS_SERVICE__FLOWER_PASSWORD", "")
    assert "Flower needs a password" in cli("flower", "--port", free_port(), status=2)[1]
