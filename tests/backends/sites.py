"""A world whose jobs run on a real backend."""

import threading
from contextlib import contextmanager

from tests.support.documents import integers, retries, step
from tests.support.htcondor import htcondor_pool
from tests.support.slurm import slurm_cluster
from tests.support.waiting import eventually
from tsworkers.backends import BACKENDS
from tsworkers.db import workgraphs


class Site:
    def __init__(self, world, name, cluster=None):
        self.world = world
        self.name = name
        self.cluster = cluster
        self.spool = world.directory / "the spool, 100%"
        self.spool.mkdir()
        self._settings = {"spool": self.spool, "listing_seconds": 0.1}
        if cluster:
            self.configure()

    def configure(self, **changes):
        self._settings |= changes
        self.world.configure(**{self.name: self._settings})

    def close(self):
        """Jobs submitted from now on wait for ever."""
        if self.name == "slurm":
            self.cluster("scontrol", "update", "PartitionName=main", "State=DOWN")
        else:
            self.configure(commands={"MY.Closed": "true"})

    def queued(self):
        return len(self.cluster.jobs())

    def pack(self, count=1, script=None, tool=None, **requirements):
        """Make `count` parcels, one for each seed, and return their workgraph."""
        only = step(
            "only",
            script,
            tool=tool,
            hooks=retries(max_errors=1),
            requirements_template=requirements,
        )
        workgraph = self.world.start(integers(count), only, backend=self.name)
        self.world.settle("steer", "feed", "pack")
        return workgraph

    def dispatch(self, count=1, script=None, tool=None, **requirements):
        """Submit them too, and return their tokens. Nothing completes them."""
        self.pack(count, script, tool, **requirements)
        self.world.settle("dispatch")
        assert not self.world.errors, self.world.errors
        return self.tokens()

    def transformation_id(self):
        return self.world.sql("SELECT max(id) FROM transformations")[0][0]

    def tokens(self):
        newest = "SELECT token FROM parcels WHERE transformation_id = %(id)s ORDER BY id"
        return [token for (token,) in self.world.sql(newest, id=self.transformation_id())]

    @contextmanager
    def backend(self):
        """The newest transformation's."""
        with self.world.runtime.database.session() as db:
            transformation = workgraphs.transformation(db, self.transformation_id())
            yield BACKENDS[self.name](db, self.world.messages, transformation, self.world.settings)

    def ended(self):
        with self.backend() as backend:
            return {job.token: job.outcome for job in backend.poll(0, 10_000)}

    def outcome(self, token):
        return eventually(lambda: self.ended().get(token))

    def finish(self, workgraph):
        def completed():
            self.world.pass_time()
            self.world.settle()
            return self.world.status(workgraph) == "Completed"

        eventually(completed)
        self.world.assert_completed(workgraph)

    @contextmanager
    def running(self):
        """Queued jobs run in the background, as they do on a cluster."""
        slot = threading.Thread(target=self.world.run_jobs, daemon=True)
        slot.start()
        yield
        slot.join()


@contextmanager
def open_site(world, name, monkeypatch, **config):
    if name == "workers":
        yield Site(world, name)
        return
    with {"slurm": slurm_cluster, "htcondor": htcondor_pool}[name](**config) as cluster:
        if name == "slurm":
            monkeypatch.setenv("SLURM_CONF", cluster.env["SLURM_CONF"])
        site = Site(world, name, cluster)
        if name == "htcondor":
            (world.directory / "data").mkdir()
            cluster.hide(site.spool, world.data, world.directory / "data")
        yield site
