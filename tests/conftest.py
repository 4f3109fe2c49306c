import compileall
import itertools
import json
import os
import sys
from pathlib import Path

import pytest

import tsworkers
from tests.support.homes import SITE, LocalHome
from tests.support.servers import Postgres, short_directory
from tests.support.world import Api, World
from tsworkers.cli import main
from tsworkers.db import moves

pytest_plugins = ["tests.support.edge_coverage"]
sys.path.append(str(SITE))
# The developer's own installation must be neither read nor touched.
for _name in [
    name for name in os.environ if name.startswith("TSWORKERS_") and name != "TSWORKERS_PROGRAMS"
]:
    del os.environ[_name]


def pytest_sessionstart():
    # Where Python may not write bytecode, each of hundreds of processes would compile it all again.
    compileall.compile_dir(Path(tsworkers.__file__).parent, quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a cluster run in one process, and the slowest start first."""
    for item in items:
        if "shared_home" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("shared-home"))
    items.sort(key=lambda item: item.path.parent.name not in ("cluster", "production"))


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TSWORKERS_HOME", str(tmp_path / "unused-home"))


@pytest.fixture(scope="session")
def postgres():
    with short_directory() as directory:
        server = Postgres(directory)
        yield server
        server.stop()


@pytest.fixture(scope="session")
def api():
    with short_directory() as directory:
        server = Api(directory)
        yield server
        server.stop()


@pytest.fixture
def world(api, postgres, tmp_path, monkeypatch, request):
    edges = _record_edges(monkeypatch)
    with postgres.database() as url:
        world = World(api, url, tmp_path)
        yield world
        logged = "SELECT DISTINCT transformation_id IS NULL, old_status, new_status FROM log"
        for of_workgraph, old, new in world.sql(f"{logged} WHERE new_status IS NOT NULL"):
            edges.add(f"{'workgraph' if of_workgraph else 'transformation'} {old or '*'}>{new}")
        request.node.user_properties.append(("edges", sorted(edges)))
        world.close()


def _record_edges(monkeypatch):
    """Collects the edges along which some input or parcel really moved."""
    edges = set()
    move, insert = moves.move_rows_if, moves.insert_rows

    def noting(table, old, new, moved):
        # A takeover passes through Assigned within one write.
        at_once = table == "inputs" and old == "Unassigned" and new in ("Processed", "Split")
        path = [old, "Assigned", new] if at_once else [old, new]
        edges.update(f"{table[:-1]} {a}>{b}" for a, b in itertools.pairwise(path) if moved)
        return moved

    monkeypatch.setattr(
        moves,
        "move_rows_if",
        lambda db, t, old, new, rows: noting(t, old, new, move(db, t, old, new, rows)),
    )
    monkeypatch.setattr(
        moves,
        "insert_rows",
        lambda db, t, id_, new, rows: noting(t, "*", new, insert(db, t, id_, new, rows)),
    )
    return edges


@pytest.fixture
def scripts():
    """What the `Scripted` plugins do, by the value of their `script` argument."""
    import scripted_plugins  # noqa: PLC0415

    yield scripted_plugins.SCRIPTS
    scripted_plugins.SCRIPTS.clear()
    scripted_plugins.SCRIPTS.update(scripted_plugins.BUILT_IN)


@pytest.fixture
def cli(capsys, api, monkeypatch):
    """Runs the command in this process, against the world's API. Returns stdout and stderr."""
    monkeypatch.setenv("TSWORKERS_SERVER", api.address)

    def run(*words, status=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert ended.value.code == status, out + err
        return json.loads(out) if "--json" in words else out, err

    return run


@pytest.fixture
def new_home():
    """Makes local-mode homes, and stops them afterwards."""
    made = []
    with short_directory() as directory:

        def make(name="home", **settings):
            made.append(LocalHome(directory / name, **settings))
            return made[-1]

        yield make
        for home in made:
            home.stop()
