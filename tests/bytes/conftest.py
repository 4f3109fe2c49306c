import json

import pytest

from tests.support import documents
from tests.support.homes import LocalHome
from tests.support.servers import short_directory
from tests.support.waiting import eventually
from tsworkers.cli import main

ELEMENTS = ("buffer", "tape", "removable")


@pytest.fixture(scope="session")
def shared_home():
    """One running cluster for all these tests. Its only settings are some storage elements."""
    with short_directory() as directory:
        for name in ELEMENTS:
            (directory / name).mkdir()
        home = LocalHome(
            directory / "home", **{f"storage__{name}__url": directory / name for name in ELEMENTS}
        )
        home("up", "--slots", 3)
        yield home
        home.stop()


@pytest.fixture
def user(shared_home, tmp_path, monkeypatch, capsys):
    for name, value in shared_home.env.items():
        if name.startswith("TSWORKERS_"):
            monkeypatch.setenv(name, value)
    (folder := tmp_path / "project").mkdir()
    (tmp_path / "signals").mkdir()
    monkeypatch.chdir(folder)
    return User(shared_home, folder, capsys)


class User:
    """Types commands in a folder. They run in this process, which saves each its start-up."""

    def __init__(self, home, folder, capsys):
        self.home = home
        self.folder = folder
        self.data = folder / "data"
        # Where payloads and the test leave files for each other.
        self.signals = folder.parent / "signals"
        self._capsys = capsys

    def __call__(self, *words, status=0):
        """Returns the JSON that it printed, and leaves its messages in `said`."""
        with pytest.raises(SystemExit) as ended:
            main([*map(str, words), "--json"])
        out, self.said = self._capsys.readouterr()
        assert ended.value.code == status, out + self.said
        return json.loads(out)

    def storage(self, name):
        return self.home.home.data if name == "data" else self.home.home.root.parent / name

    def texts(self, count):
        return documents.write_texts(self.folder, count)

    def write(self, feeder, *steps, **hint):
        return documents.workgraph(self.folder, feeder, *steps, **hint)

    def run(self, feeder, *steps, status=0, **hint):
        """Delivers into `out`, and returns the workgraph's id."""
        document = self.write(feeder, *steps, **hint)
        return self("run", document, "--new", "--outdir", "out", status=status)["id"]

    def submit(self, feeder, *steps, start=True, **hint):
        return self("submit", self.write(feeder, *steps, **hint), *["--start"] * start)["id"]

    def finish(self, workgraph):
        """Wait for it, deliver into `out`, and check that the audit agrees."""
        self("wait", workgraph)
        self("outputs", workgraph, "--outdir", "out")
        self("audit", workgraph)

    def lines(self, output):
        return documents.lines_in(self.folder / "out" / output)

    def inputs(self, step, status):
        return self("inputs", "list", step, "--status", status)

    def await_inputs(self, step, status, count):
        eventually(lambda: len(self.inputs(step, status)) >= count)

    def quarantined(self, step):
        """Each one's file name, with its reason."""
        found = self.inputs(step, "Problematic")
        return {input_["lfn"].rpartition("/")[2]: input_["reason"] for input_ in found}

    def stored(self, workgraph, step, storage="data"):
        return sorted((self.storage(storage) / "workgraphs" / workgraph / step).glob("*/*/out/*"))

    def held_at(self, name):
        """Shell that says when it has come this far, and waits to be let go."""
        return f"touch {self.signals}/{name}; until [ -e {self.signals}/go ]; do sleep 0.05; done"

    def await_signal(self, name):
        eventually((self.signals / name).exists)

    def let_go(self):
        (self.signals / "go").touch()
