"""Debian's RabbitMQ, on loopback and in a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.servers import free_port, need, short_directory
from tests.support.waiting import eventually

SERVER = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")


class RabbitMQ:
    def __init__(self, directory, env):
        self._directory, self._env = directory, env
        self._port = int(env["RABBITMQ_NODE_PORT"])
        self.url = f"amqp://guest:guest@127.0.0.1:{self._port}//"

    def start(self):
        with (self._directory / "output").open("w") as output:
            self._server = subprocess.Popen(
                [SERVER],
                env=self._env,
                cwd=self._directory,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        eventually(self._listening, timeout=200)

    def kill_and_empty(self):
        with suppress(ProcessLookupError):
            os.killpg(self._server.pid, signal.SIGKILL)
        self._server.wait()
        eventually(lambda: not self._accepts())
        shutil.rmtree(self._directory / "data", ignore_errors=True)

    def _listening(self):
        assert self._server.poll() is None, (self._directory / "output").read_text()
        return self._accepts()

    def _accepts(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


@contextmanager
def rabbitmq():
    need(SERVER.exists(), "Debian's rabbitmq-server")
    with short_directory() as directory:
        env = {
            "PATH": os.defpath,
            "HOME": str(directory),
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(free_port()),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_CONF_ENV_FILE": str(directory / "none"),
            "RABBITMQ_CONFIG_FILE": str(directory / "none.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(directory / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(directory / "data"),
            "RABBITMQ_LOG_BASE": str(directory / "logs"),
        }
        with subprocess.Popen(["epmd"], env=env) as epmd:
            server = RabbitMQ(directory, env)
            try:
                server.start()
                yield server
            finally:
                server.kill_and_empty()
                epmd.kill()
