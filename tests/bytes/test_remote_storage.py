"""Listings and versions on real S3 and XRootD servers."""

import pytest

from tests.support import storage_servers
from tests.support.documents import plugin, step
from tsworkers.settings import Settings
from tsworkers.storage import Storage

pytestmark = pytest.mark.xdist_group("bucket")


@pytest.fixture(scope="module")
def bucket():
    with storage_servers.minio() as configured:
        element = Storage(Settings(storage={"far": configured}))["far"]
        for name in ("run1/a", "run2/b"):
            element.write(f"/in/{name}.txt", [f"{name}\n".encode()])
        yield configured, element


def submit(world, cli, configured, glob, status):
    world.configure(storage={"data": {"url": str(world.data)}, "far": configured})
    document = world.write(plugin("Files", storage="far", glob=glob), step("a"))
    return cli("submit", document, "--json", status=status)[0]


@pytest.mark.parametrize(
    ("glob", "refused", "status"),
    [("in/*/*.txt", "run2", 403), ("in/*/*.txt", "run2", 503), ("in/**/*.txt", "prefix/in", 403)],
)
def test_a_folder_that_s3_will_not_list_is_an_error(world, cli, bucket, glob, refused, status):
    configured, _ = bucket
    with storage_servers.refusing(configured["options"]["endpoint_url"], refused, status) as proxy:
        once = {"config_kwargs": {"retries": {"total_max_attempts": 1}}}
        options = configured["options"] | {"endpoint_url": proxy} | once
        refusal = submit(world, cli, configured | {"options": options}, glob, 2)
    assert "Storage element 'far' cannot be used" in refusal["message"]


@pytest.mark.parametrize("glob", ["in/*/*.txt", "in/**/*.txt"])
def test_so_is_one_that_xrootd_cannot_open(world, cli, glob):
    with storage_servers.xrootd(unreadable="in/run2") as configured:
        assert "'far' cannot be used" in submit(world, cli, configured, glob, 2)["message"]


def test_an_object_is_known_by_its_tag(world, cli, bucket):
    configured, element = bucket
    for name in ("same", "other"):
        element.write(f"/tagged/{name}.txt", [b"first\n"])
    w = submit(world, cli, configured, "tagged/*.txt", 0)["id"]
    element.write("/tagged/same.txt", [b"first\n"])
    element.write("/tagged/other.txt", [b"other\n"])
    cli("start", w)
    world.settle()
    assert world.delivered(w, "a") == ["first"]
    cli("inputs", "reset", f"{w}/a")
    world.settle()
    assert world.delivered(w, "a") == ["first", "other"]
    world.assert_completed(w)
