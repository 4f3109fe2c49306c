"""Helm, and a real kube-apiserver with no node behind it."""

import json
import os
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from ruamel.yaml import YAML

from tests.support.servers import free_port
from tests.support.waiting import eventually
from tsworkers.local.programs import fetch
from tsworkers.local.services import Service

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
TOKEN = "only-for-this-test"


def program(name):
    return fetch("kubernetes", ["kubernetes-helm", "kubernetes-server", "etcd"], print) / name


def helm(directory, *words, status=0):
    """It knows of no cluster but the one that was started in this directory."""
    env = {"HOME": str(directory), "KUBECONFIG": f"{directory}/kubeconfig", "PATH": os.defpath}
    done = subprocess.run(
        [program("helm"), *map(str, words)], env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def render(directory, *words):
    text = helm(directory, "template", "tsworkers", CHART, *words)
    return {(m["kind"], m["metadata"]["name"]): m for m in YAML(typ="safe").load_all(text) if m}


@contextmanager
def api_server(directory):
    """Yields a client that may do anything."""
    etcd, peer = (f"unix://etcd-{name}:0" for name in ("client", "peer"))
    port, key, certificate = free_port(), directory / "key.pem", directory / "apiserver.crt"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    (directory / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
    flags = {
        "etcd": {
            "data-dir": directory / "etcd",
            "unsafe-no-fsync": "true",
            "listen-client-urls": etcd,
            "advertise-client-urls": etcd,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        },
        "kube-apiserver": {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "cert-dir": directory,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "token-auth-file": directory / "tokens.csv",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "https://127.0.0.1",
            "disable-admission-plugins": "ServiceAccount",
        },
    }
    url = f"https://127.0.0.1:{port}"
    _write_kubeconfig(directory / "kubeconfig", url, certificate)
    with ExitStack() as stack:
        for name, options in flags.items():
            # etcd's sockets can only be in the working directory.
            command = [
                "env",
                "-C",
                directory,
                program(name),
                *(f"--{k}={v}" for k, v in options.items()),
            ]
            service = Service(name, command, directory / f"{name}.log")
            service.start()
            stack.callback(service.stop)

        def connect():
            assert service.running, service.failure()
            with suppress(OSError, httpx.TransportError):
                client = httpx.Client(
                    base_url=url,
                    verify=ssl.create_default_context(cafile=certificate),
                    headers={"authorization": f"Bearer {TOKEN}"},
                    trust_env=False,
                    timeout=60,
                )
                return stack.enter_context(client).get("/readyz").is_success and client

        yield eventually(connect, timeout=200)


def _write_kubeconfig(path, url, certificate):
    cluster = {"server": url, "certificate-authority": str(certificate)}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.touch(0o600)
    path.write_text(json.dumps(config))
