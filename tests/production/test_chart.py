"""The chart, against a real kube-apiserver."""

import pytest

from tests.production.kubernetes import CHART, api_server, helm, render
from tests.support.waiting import eventually
from tsworkers.model.statuses import QUEUES

PRODUCTION = ("--values", CHART / "values-production.yaml")
ROLES = {*QUEUES, "api", "beat", "flower"}


def test_it_installs_and_upgrades_under_the_restricted_level(tmp_path):
    with api_server(tmp_path) as cluster:
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        namespace = {"metadata": {"name": "test", "labels": restricted}}
        cluster.post("/api/v1/namespaces", json=namespace).raise_for_status()
        _define(cluster, "ServiceMonitor")
        _define(cluster, "PrometheusRule")

        def apply(verb, release, *words):
            """Returns the release's pod templates, each of which the cluster would admit."""
            helm(tmp_path, verb, release, CHART, "--namespace", "test", *words)
            templates = {
                item["metadata"]["labels"]["app.kubernetes.io/component"]: item["spec"]["template"]
                for kind in ("deployments", "statefulsets")
                for item in cluster.get(f"/apis/apps/v1/namespaces/test/{kind}").json()["items"]
                if item["metadata"]["labels"]["app.kubernetes.io/instance"] == release
            }
            for name, template in templates.items():
                answer = _admit(cluster, name, template["spec"])
                assert answer.status_code == 201, answer.text
            return templates

        def secret():
            return cluster.get("/api/v1/namespaces/test/secrets/trial-tsworkers").json()["data"]

        installed, passwords = apply("install", "trial"), secret()
        assert installed.keys() == ROLES | {"postgresql", "valkey"}
        lax = installed["jobs"]["spec"] | {"securityContext": {}}
        assert "violates PodSecurity" in _admit(cluster, "lax", lax).text

        upgraded = apply("upgrade", "trial", "--set", "config.batch_size=500")
        assert {name for name in installed if installed[name] != upgraded[name]} == ROLES
        assert secret() == passwords

        assert apply("install", "production", *PRODUCTION).keys() == ROLES
        helm(tmp_path, "uninstall", "trial", "--namespace", "test")
        assert secret() == passwords
        volume = cluster.get("/api/v1/namespaces/test/persistentvolumeclaims/trial-tsworkers-data")
        assert "deletionTimestamp" not in volume.raise_for_status().json()["metadata"]


def _admit(cluster, name, spec):
    """The level is enforced on pods only, and no controller is here to make them."""
    volumes = spec.get("volumes", [])
    if name == "postgresql":  # its StatefulSet would add this
        volumes = [*volumes, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = {"metadata": {"name": name}, "spec": spec | {"volumes": volumes}}
    return cluster.post("/api/v1/namespaces/test/pods?dryRun=All", json=pod)


def _define(cluster, kind):
    """One of the Prometheus operator's kinds, without its schema."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    url = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    cluster.post(url, json=definition).raise_for_status()
    eventually(lambda: plural in cluster.get(f"/apis/{group}/v1").text)


def test_each_queue_has_its_own_size_and_there_is_one_beat(tmp_path):
    sizes = "workers.feed.replicas=0,workers.pack.replicas=5,workers.pack.resources.limits.cpu=3"
    manifests = render(tmp_path, *PRODUCTION, "--set", sizes)
    specs = {role: manifests["Deployment", f"tsworkers-{role}"]["spec"] for role in ROLES}
    replicas = [specs[role]["replicas"] for role in ("feed", "pack", "dispatch", "jobs", "beat")]
    assert replicas == [0, 5, 2, 8, 1]
    assert specs["beat"]["strategy"] == {"type": "Recreate"}
    limits = specs["pack"]["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"cpu": 3, "memory": "1Gi"}
    with_full_role = {role for role in ROLES if "'database-url'" in str(specs[role])}
    assert with_full_role == ROLES - {"jobs", "beat", "flower"}
    # With `--wait`, a hook would wait for pods that wait for the hook.
    assert "helm.sh/hook" not in str(manifests)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("workers.pack.replica=2", "replica"),
        ("workers.packing.replicas=2", "packing"),
        ("config.database_url=postgresql://u:secret@db/x", "database_url"),
        ("postgresql.enabled=false,networkPolicy.enabled=false", "secrets.databaseUrl"),
        ("valkey.enabled=false,secrets.existingSecret=ours", "networkPolicy.jobsEgress"),
        ("storage.enabled=false", "config.storage"),
        ("monitoring.serviceMonitor.enabled=true", "tokenSecret"),
    ],
)
def test_values_that_could_not_work_are_refused(tmp_path, values, complaint):
    assert complaint in helm(tmp_path, "template", CHART, "--set", values, status=1)
