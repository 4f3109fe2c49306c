"""The node's cache of constants that have to be fetched."""

import os

from tsworkers.job.staging import Stager
from tsworkers.settings import Settings
from tsworkers.storage import Storage


def test_a_constant_is_fetched_once_and_forgotten_when_long_unused(tmp_path):
    storage = Storage(Settings(storage={"far": {"url": f"local://{tmp_path}"}}))
    stager = Stager(storage, tmp_path, cache := tmp_path / "cache")

    def stage(name):
        assert stager.file([("far", f"/{name}")], name, constant=True).read_text() == name

    for name in ("old", "used", "new"):
        (tmp_path / name).write_text(name)
    stage("old")
    stage("used")
    for entry in cache.iterdir():
        os.utime(entry, (0, 0))
    stage("used")
    assert sorted(path.name for path in cache.glob("*/*")) == ["old", "used"]
    stage("new")
    assert sorted(path.name for path in cache.glob("*/*")) == ["new", "used"]
