import pytest

from tests.backends.sites import open_site


@pytest.fixture(params=["workers", "slurm", "htcondor"])
def site(request, world, monkeypatch):
    with open_site(world, request.param, monkeypatch) as site:
        yield site


@pytest.fixture(params=["slurm", "htcondor"])
def batch(request, world, monkeypatch):
    with open_site(world, request.param, monkeypatch) as site:
        yield site
