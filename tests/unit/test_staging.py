"""The node's cache of constants that have to be fetched."""

import os

from tsworkers.job.checks import Checks
from tsworkers.job.protection import Protection
from tsworkers.job.staging import Stager
from tsworkers.model.versions import Location, Version
from tsworkers.settings import Settings
from tsworkers.storage import Storage


def test_a_constant_is_fetched_once_and_forgotten_when_long_unused(tmp_path):
    storage = Storage(Settings(storage={"far": {"url": f"local://{tmp_path}"}}))
    cache = tmp_path / "cache"

    def stage(name):
        checks = Checks(storage, {name: Version(lfn=name, replicas=[Location("far", f"/{name}")])})
        checks.before()
        stager = Stager(checks, Protection(tmp_path, []), True, tmp_path, cache)
        assert stager.stage(name, constant=True).read_text() == name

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
