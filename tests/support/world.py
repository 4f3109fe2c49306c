"""The whole system in one process, on a real database, with the test deciding who runs when.

Tests act through the real HTTP API. Only wake-ups recorded in the database are served, so a lost
one shows as a workgraph that never finishes.
"""

import itertools
import json
import socket
import threading
from contextlib import contextmanager

import uvicorn

from tests.support import documents
from tests.support.spec import TRANSFORMATION_STATES
from tsworkers.api.app import create_app
from tsworkers.backends import BACKENDS
from tsworkers.backends.simulated import Simulated
from tsworkers.backends.workers.slot import Slot
from tsworkers.backends.workers.worker import Worker
from tsworkers.client import Client
from tsworkers.client.delivery import deliver
from tsworkers.db.session import Database
from tsworkers.engine.serve import serve
from tsworkers.engine.work import Runtime
from tsworkers.model.errors import TsworkersError
from tsworkers.model.jobs import Ending, Outcome, Simulation, StatusReport
from tsworkers.model.statuses import Role
from tsworkers.settings import Settings
from tsworkers.storage import Storage

FAILURE = Outcome(ending=Ending.FAILED, reason="it broke")
LOST = Outcome(ending=Ending.LOST, reason="its worker died")
FOR_EVER = Simulation(duration_seconds=10**6)


class Api:
    """One server for all the worlds of a test process; each world points it at its own runtime."""

    def __init__(self, directory):
        self.app = create_app(None)
        self.address = f"unix:{directory}/api.sock"
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self.address.removeprefix("unix:"))
        listener.listen()
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_level="error", lifespan="off"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


class Messages:
    """A broker that loses every wake-up, and keeps flushes."""

    def __init__(self):
        self.flushes = []
        self.sent = []

    def wake(self, role, subject):
        self.sent.append((role, subject))

    def flush(self, transformation_id, where=None):
        self.flushes.append((transformation_id, where or {}))

    def wake_slots(self, queue, count):
        pass


class World:
    def __init__(self, api, database_url, directory):
        self.directory = directory
        self.data = directory / "storage"
        self.data.mkdir()
        # For files that payloads leave for the test. Under Landlock they cannot make one beside it.
        self.signals = directory / "signals"
        self.signals.mkdir()
        self.messages = Messages()
        self.client = Client(api.address)
        # Called with each simulated job: an Outcome, a status report's entries, or None for success.
        self.fate = lambda job: None
        self.backends = BACKENDS | {"simulated": self._scripted_backend()}
        self.errors = []
        self._api = api
        self._settings = {
            "database_url": database_url,
            "local": True,
            "storage": {"data": {"url": str(self.data)}},
            "workers": {"scratch": directory / "scratch", "path": documents.PATH},
            # A slice never ends by the clock unless a test asks for that.
            "slice_seconds": 3600,
        }
        self.runtime = None
        self.configure()

    def configure(self, **changes):
        self._settings |= changes
        self.settings = Settings(**self._settings)
        if self.runtime:
            self.runtime.database.close()
        database = Database(self.settings)
        self.runtime = Runtime(
            self.settings, database, Storage(self.settings), self.messages, self.backends
        )
        self._api.app.state.runtime = self.runtime
        self._slots = {}

    def close(self):
        self.client.__exit__()
        self.runtime.database.close()

    def write(self, feeder, *steps, **hint):
        return documents.workgraph(self.directory, feeder, *steps, **hint)

    def start(
        self, feeder, *steps, backend="simulated", simulation=None, slots=None, start=True, **hint
    ):
        document = self.write(feeder, *steps, **hint)
        options = {"backend": backend, "simulation": simulation, "slots": slots}
        return self.client.submit(document, start=start, **options).id

    def run(self, feeder, *steps, **options):
        """Start, and work until nothing more can happen."""
        workgraph = self.start(feeder, *steps, **options)
        self.settle()
        return workgraph

    def sql(self, statement, **parameters):
        with self.runtime.database.session() as db:
            result = db.execute(statement, **parameters)
            return result.all() if result.returns_rows else result.rowcount

    def owed(self):
        rows = self.sql(
            """
            SELECT role, subject FROM wakeups WHERE (wanted > served OR due_at <= clock_timestamp())
                AND (not_before > clock_timestamp()) IS NOT TRUE ORDER BY subject, role
            """
        )
        return [(Role(role), subject) for role, subject in rows]

    def serve(self, role, subject, **options):
        try:
            return serve(self.runtime, Role(role), subject, **options)
        except TsworkersError as error:
            self.errors.append(error)

    def turn(self, *roles):
        """Serve once what these roles, or all, are owed. Returns whether there was anything."""
        owed = [(role, subject) for role, subject in self.owed() if not roles or role in roles]
        for role, subject in owed:
            self.serve(role, subject)
        flushes = []
        if not roles or "pack" in roles:
            flushes, self.messages.flushes = self.messages.flushes, []
        for subject, where in flushes:
            self.serve("pack", subject, flush=where)
        return bool(owed or flushes)

    def run_jobs(self):
        """Run every queued real job and transfer here and now."""
        queues = self.sql("SELECT DISTINCT queue FROM worker_jobs WHERE state = 'queued'")
        for (queue,) in queues:
            self.slot(queue).work(3600)
        return bool(queues)

    def slot(self, queue="jobs"):
        if queue not in self._slots:
            node = Worker("test", 2)
            self._slots[queue] = Slot(
                self.settings, self.runtime.database, node, queue, self.report_ended
            )
        return self._slots[queue]

    def report_ended(self, transformation_id):
        self.sql(
            "UPDATE wakeups SET wanted = wanted + 1 WHERE role = 'complete' AND subject = %(id)s",
            id=transformation_id,
        )

    def settle(self, *roles, until=lambda: False):
        """Work until nothing is owed. Delays before a retry are skipped; polls are not."""
        for turn in itertools.count():
            assert turn < 3000, f"it never settles: {self.owed()}"
            if until():
                return
            if self.turn(*roles) or (not roles and self.run_jobs()):
                continue
            if roles or not self._skip_retry_delays():
                return

    def pass_time(self):
        """Let every poll, delay and back-off come due."""
        self.sql(
            """
            UPDATE inputs SET delayed_until = now() WHERE delayed_until > now();
            UPDATE wakeups SET not_before = NULL,
                due_at = CASE WHEN due_at < now() + interval '1 hour' THEN now() ELSE due_at END
            """
        )

    def finish_jobs(self):
        """End the simulated jobs that would run for ever."""
        for (transformation_id,) in set(
            self.sql("UPDATE simulated_jobs SET ends_at = now() RETURNING transformation_id")
        ):
            self.report_ended(transformation_id)

    def status(self, workgraph):
        report = self.client.status(workgraph)
        assert {m.status for m in report.transformations} <= TRANSFORMATION_STATES[report.status]
        return report.status

    def transformation(self, workgraph, name):
        return next(m for m in self.client.status(workgraph).transformations if m.name == name)

    def counts(self, workgraph):
        return {m.name: m.inputs for m in self.client.status(workgraph).transformations}

    def assert_completed(self, workgraph):
        assert self.status(workgraph) == "Completed", (self.client.why(workgraph), self.errors)
        assert self.client.audit(workgraph).findings == []

    def delivered(self, workgraph, output):
        outdir = self.directory / f"out-{workgraph}"
        deliver(self.client, self.client.status(workgraph), outdir)
        return documents.lines_in(outdir / output)

    def add_storage(self, *names):
        for name in names:
            (self.directory / name).mkdir()
        self.configure(
            storage=self._settings["storage"]
            | {name: {"url": str(self.directory / name)} for name in names}
        )

    def stored(self, storage="storage"):
        return sorted(path for path in (self.directory / storage).rglob("*") if path.is_file())

    @contextmanager
    def storage_unmounted(self):
        away = self.data.rename(self.directory / "unmounted")
        try:
            yield
        finally:
            away.rename(self.data)

    def _skip_retry_delays(self):
        transformations = self.sql(
            """
            UPDATE inputs SET delayed_until = now()
            WHERE delayed_until > now() AND failure IS NOT NULL RETURNING transformation_id
            """
        )
        # Only a pack that had asked to run again is let run: the rest is the engine's business.
        due = self.sql(
            """
            UPDATE wakeups SET due_at = now() WHERE due_at IS NOT NULL AND (
                role = 'pack' AND subject = ANY(%(ids)s::int[])
                OR role = 'steer' AND due_at < now() + interval '0.5 s' AND %(scouts)s) RETURNING role
            """,
            ids=[transformation_id for (transformation_id,) in transformations],
            scouts=self._progressed(),
        )
        return bool(due)

    def _progressed(self):
        """Whether anything was logged or counted since the last time that this was asked."""
        mark = self.sql(
            "SELECT (SELECT max(id) FROM log), (SELECT sum(served) FROM wakeups WHERE role <> 'steer')"
        )
        changed, self._mark = mark != getattr(self, "_mark", None), mark
        return changed

    def _scripted_backend(self):
        world = self

        class Scripted(Simulated):
            def _outcome(self, job, dice):
                fate = world.fate(job)
                if isinstance(fate, Outcome):
                    return fate
                outcome = super()._outcome(job, dice)
                if fate is not None:
                    outcome.report = StatusReport.model_validate_json(json.dumps(fate))
                return outcome

        return Scripted


def seeds_of(job):
    return [input_.descriptor.get("Seed") for input_ in job.inputs]
