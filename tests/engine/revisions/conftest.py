import pytest

from tests.support.documents import CAT, step


class Lab:
    """Runs documents as `run` does. Each job notes that it ran, in a file that is not ours."""

    def __init__(self, world):
        self.world = world
        self._ran = world.signals / "ran"
        self._ran.touch()

    def step(self, name, script=CAT, **options):
        return step(name, f"echo {name} >> {self._ran}; {script}", **options)

    def run(self, feeder, *steps, options=None, **hint):
        document = self.world.write(feeder, *steps, **hint)
        options = {"start": True, "resume": True, "backend": "workers"} | (options or {})
        return self._settled(self.world.client.submit(document, **options))

    def revise(self, workgraph, **options):
        return self._settled(self.world.client.revise(workgraph, start=True, **options))

    def ran(self):
        """The steps of the jobs that have run since this was last asked."""
        names = sorted(self._ran.read_text().split())
        self._ran.write_text("")
        return "".join(names)

    def steer(self, workgraph, command):
        self.world.client.steer(workgraph, command)
        self.world.settle()

    def result(self, workgraph, output):
        self.world.assert_completed(workgraph)
        return self.world.delivered(workgraph, output)

    def _settled(self, submitted):
        self.world.settle()
        return submitted.id


@pytest.fixture
def lab(world):
    return Lab(world)
