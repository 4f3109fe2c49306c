"""Local mode as users run it: the real command, with real Celery workers, PostgreSQL and Valkey."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.documents import PATH
from tsworkers.client import Client
from tsworkers.db.session import Database
from tsworkers.home import Home
from tsworkers.settings import Settings

SITE = Path(__file__).parent / "site"


class LocalHome:
    def __init__(self, root, **settings):
        self.home = Home(root)
        self.env = os.environ | {"TSWORKERS_HOME": str(root), "PYTHONPATH": str(SITE), "PATH": PATH}
        self.env |= {f"TSWORKERS_{name.upper()}": str(value) for name, value in settings.items()}
        self.client = Client(f"unix:{self.home.api_socket}")

    def spawn(self, *words, cwd=None, **streams):
        command = [sys.executable, "-P", "-m", "tsworkers", *map(str, words)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.env, cwd=cwd, text=True, **pipes | streams)

    def __call__(self, *words, status=0, cwd=None):
        """Run a command with --json. Returns what it printed: the value, and stderr."""
        return self.finish(self.spawn(*words, "--json", cwd=cwd), status)

    def finish(self, process, status=0):
        out, err = process.communicate()
        assert process.returncode == status, f"{out}\n{err}\n{self.logs()}"
        assert "Traceback" not in err
        return json.loads(out), err

    def logs(self):
        return "\n".join(
            f"== {log.name}\n{log.read_text()[-2000:]}" for log in self.home.logs.glob("*")
        )

    def processes(self, *words):
        """This home's own processes, optionally only those with these words on their command line."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                cwd = Path(process.cwd())
                ours = process.environ().get("TSWORKERS_HOME") == str(
                    self.home.root
                ) and cwd == Path("/")
                if (ours or cwd.is_relative_to(self.home.root)) and set(words) <= set(
                    process.cmdline()
                ):
                    found.append(process)
        return found

    def sql(self, statement, **parameters):
        database = Database(Settings(database_url=self.home.database_url))
        try:
            with database.session() as db:
                return db.execute(statement, **parameters).all()
        finally:
            database.close()

    def stop(self):
        self.client.__exit__()
        self("down")
        shutil.rmtree(self.home.runtime, ignore_errors=True)
