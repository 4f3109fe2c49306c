"""The chart's default Deployments as local processes.

Only what a cluster would provide is replaced: mounts become folders, and Services loopback ports.
"""

import base64
import os
import re
import signal
import subprocess

import httpx

from tests.production.kubernetes import render
from tests.support.documents import PATH
from tests.support.servers import free_port, server_programs
from tests.support.waiting import eventually
from tsworkers.db.session import Database
from tsworkers.home import Home
from tsworkers.local import services
from tsworkers.settings import Settings


class Installation:
    def __init__(self, directory):
        self.directory = directory
        self.manifests = render(directory)
        self.ports = {
            str(manifest["spec"]["ports"][0]["port"]): str(free_port())
            for (kind, _), manifest in self.manifests.items()
            if kind == "Service"
        }
        self.pods = {
            name.removeprefix("tsworkers-"): Pod(self, name, manifest["spec"]["template"]["spec"])
            for (kind, name), manifest in self.manifests.items()
            if kind == "Deployment"
        }
        self.database = Database(Settings(database_url=self.secret("database-url")))
        self._postgres = None

    def secret(self, key, name="tsworkers"):
        def local(service):
            assert self.manifests["Service", service[1]]["spec"]["ports"][0]["port"] == int(
                service[2]
            )
            return f"@127.0.0.1:{self.ports[service[2]]}"

        value = base64.b64decode(self.manifests["Secret", name]["data"][key]).decode()
        return re.sub(r"@([\w-]+):(\d+)", local, value)

    def start_postgres(self):
        """As the bundled image sets it up: on TCP, and by password only."""
        home = Home(self.directory)
        home.runtime.mkdir()
        home.logs.mkdir()
        port = self.ports["5432"]
        self._postgres = server = services.postgres(home, server_programs())
        server.command += ["--listen_addresses=127.0.0.1", f"--port={port}"]
        server.before_start()
        (home.root / "postgres/data/pg_hba.conf").write_text(
            "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        server.start()
        eventually(server.ready)
        admin = Database(Settings(database_url=home.database_url.replace("=5432", f"={port}")))
        with admin.session() as db:
            db.execute("ALTER ROLE tsworkers PASSWORD %(it)s", it=self.secret("postgres-password"))
            db.execute("CREATE DATABASE tsworkers")
        admin.close()

    def value(self, sql):
        with self.database.session() as db:
            return db.value(sql)

    def stop(self):
        self.database.close()
        for pod in self.pods.values():
            pod.service.stop()
        if self._postgres:
            self._postgres.stop()


class Pod:
    def __init__(self, installation, name, spec):
        self._installation = installation
        self.spec, [self._container] = spec, spec["containers"]
        volumes = {volume["name"]: volume for volume in spec.get("volumes", ())}
        self.mounts = {
            mount["mountPath"]: self._provide(name, volumes[mount["name"]])
            for mount in self._container.get("volumeMounts", ())
        }
        for file in installation.directory.glob(f"{name}/config/*"):
            file.write_text(self._local(file.read_text()))
        self.log = installation.directory / f"{name}.log"
        options = {"env": self._env(self._container)}
        self.service = services.Service(
            name, self._command(self._container), self.log, options=options
        )

    @property
    def url(self):
        return f"http://127.0.0.1:{self._local(str(self._container['ports'][0]['containerPort']))}"

    def initialise(self):
        [container] = self.spec["initContainers"]
        return subprocess.Popen(self._command(container), env=self._env(container))

    def run(self, *words, status=0):
        """As `kubectl exec` would."""
        done = self._exec(words)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def alive(self):
        assert self.service.running, self.service.failure()
        probe = self._container.get("livenessProbe") or self._container["readinessProbe"]
        if "exec" in probe:
            return self._exec(map(self._local, probe["exec"]["command"])).returncode == 0
        try:
            return httpx.get(self.url + probe["httpGet"]["path"], trust_env=False).is_success
        except httpx.TransportError:
            return False

    def kill(self):
        os.killpg(self.service.process.pid, signal.SIGKILL)
        self.service.stop()

    def age_heartbeat(self):
        os.utime(self.mounts["/run/tsworkers"] / "heartbeat", (0, 0))

    def _exec(self, words):
        env = self._env(self._container)
        return subprocess.run(list(words), env=env, capture_output=True, text=True, check=False)

    def _provide(self, pod, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        assert not claim or ("PersistentVolumeClaim", claim) in self._installation.manifests
        folder = self._installation.directory / (claim or f"{pod}/{volume['name']}")
        folder.mkdir(parents=True, exist_ok=True)
        if "configMap" in volume:
            files = self._installation.manifests["ConfigMap", volume["configMap"]["name"]]["data"]
            for name, text in files.items():
                (folder / name).write_text(text)
        return folder

    def _local(self, text):
        text = re.sub(
            r"/(etc|run|var/lib)/tsworkers", lambda m: str(self.mounts.get(m[0], m[0])), text
        )
        return (self._installation.ports | {"0.0.0.0": "127.0.0.1"}).get(text, text)

    def _env(self, container):
        env = {"PATH": f"{PATH}:{server_programs()}"}
        env |= dict.fromkeys(
            ("HOME", "TMPDIR"), str(self.mounts.get("/tmp", self._installation.directory))
        )
        for variable in container["env"]:
            source = variable.get("valueFrom", {}).get("secretKeyRef")
            env[variable["name"]] = (
                self._installation.secret(**source) if source else self._local(variable["value"])
            )
        return env

    def _command(self, container):
        env = self._env(container)
        return [
            re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], self._local(w)) for w in container["args"]
        ]
