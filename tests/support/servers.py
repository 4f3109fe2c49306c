"""A real PostgreSQL for one test process, with a fresh database for each test."""

import itertools
import os
import shutil
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from tsworkers.db import migrations
from tsworkers.db.session import Database
from tsworkers.home import Home
from tsworkers.local import programs, services
from tsworkers.settings import Settings


def server_programs():
    return programs.servers(Settings().programs, print)


@contextmanager
def short_directory():
    """Socket paths are too short for pytest's own folders."""
    directory = Path(tempfile.mkdtemp(prefix="tsw-", dir="/tmp"))
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


class Postgres:
    def __init__(self, directory):
        self.home = Home(directory)
        self.home.runtime.mkdir(mode=0o700)
        self.home.logs.mkdir()
        self._service = services.postgres(self.home, server_programs())
        self._service.start()
        eventually(self._service.ready)
        self._numbers = itertools.count()
        self._admin = Database(Settings(database_url=self.home.database_url))
        self._run("CREATE DATABASE migrated")
        template = Database(Settings(database_url=self.url("migrated")))
        migrations.upgrade(template)
        template.close()

    def url(self, name):
        return self.home.database_url.replace("/postgres?", f"/{name}?")

    @contextmanager
    def database(self, template="migrated"):
        """Yields the URL of a new database."""
        name = f"test{next(self._numbers)}"
        self._run(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield self.url(name)
        finally:
            self._run(f"DROP DATABASE {name} WITH (FORCE)")

    def stop(self):
        self._admin.close()
        self._service.stop()

    def _run(self, sql):
        with self._admin.session() as db:
            db.execute(sql)


def need(found, what):
    """Skip a test that lacks a program, and say which. In CI, which installs them all, fail."""
    if not found:
        (pytest.fail if os.environ.get("TSW_TESTS_NEED_ALL") else pytest.skip)(f"needs {what}")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
