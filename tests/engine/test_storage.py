"""One contract for every kind of storage element, then a whole workgraph on each."""

from contextlib import nullcontext

import pytest

from tests.support import storage_servers
from tests.support.documents import group, plugin, step
from tsworkers.checksums import Corrupt, Verified
from tsworkers.model.errors import BadRequest, Unavailable
from tsworkers.model.limits import MIB
from tsworkers.model.requests import NewFiles

LARGE = bytes(range(256)) * (20 * MIB // 256)


def check_the_contract(element):
    assert (element.stat("/a/absent"), element.glob("/absent", "*")) == (None, [])
    for path, content in (
        ("/a/é #1.txt", b"one"),
        ("/a/empty.txt", b""),
        ("/a/deep/large.bin", LARGE),
    ):
        element.write(path, [content[:5], content[5:]])
        assert (element.size(path), b"".join(element.read(path))) == (len(content), content)
    assert element.checksum("/a/empty.txt").startswith("sha256:e3b0c442")
    assert [entry.path for entry in element.glob("/a", "*.txt")] == ["/a/empty.txt", "/a/é #1.txt"]

    for path in ("/a/empty.txt", "/a/new"):
        with pytest.raises(Corrupt):
            element.write(path, Verified([LARGE], checksum="sha256:other"))
    assert (element.size("/a/empty.txt"), len(element.glob("/", "**/*"))) == (0, 3), (
        "a failed write leaves no trace"
    )
    element.write("/a/empty.txt", [b"again"])
    assert element.size("/a/empty.txt") == 5

    with pytest.raises(BadRequest):
        element.stat("/a/../../outside")
    for _ in range(2):
        element.remove("/a/empty.txt")
        element.remove_directory("/a/deep")
    assert [entry.path for entry in element.glob("/", "**/*")] == ["/a/é #1.txt"]


def check_a_workgraph(world, element):
    for number in range(3):
        element.write(f"/in/{number}.txt", [f"line {number}\n".encode()])
    element.write("/ref/genome", [b"genome\n"])
    world.client.add_files(NewFiles(storage="far", paths=["ref"]))
    constant = {
        "tool": {"inputs": {"ref": {"type": "File", "inputBinding": {"position": 2}}}},
        "also": {"ref": {"default": {"class": "File", "location": "lfn:/far/ref/genome"}}},
    }
    managed = [
        {"operation": "remove", "files": "a/out"},
        {"operation": "replicate", "files": "b", "destination": "data"},
    ]
    steps = [step("a", 'echo noise; cat "$@" > out.txt', **constant), step("b", packer=group(2))]
    w = world.run(
        plugin("Files", storage="far", glob="in/*.txt"),
        *steps,
        backend="workers",
        data_management=managed,
    )
    world.assert_completed(w)
    assert world.delivered(w, "b") == ["genome"] * 3 + ["line 0", "line 1", "line 2"]
    assert b"".join(world.client.parcel_file(1)) == b"noise\n"
    world.client.steer(w, "archive")
    world.settle()
    assert (len(element.glob("/workgraphs", "**/*")), len(world.stored())) == (2, 2)


@pytest.mark.parametrize("kind", ["disk", "minio", "xrootd"])
def test_storage_element(world, kind):
    (far := world.directory / "far").mkdir()
    (far / ".tsworkers").mkdir()
    with (
        nullcontext({"url": str(far)})
        if kind == "disk"
        else getattr(storage_servers, kind)() as configured
    ):
        world.configure(
            storage={"data": {"url": str(world.data)}, "far": configured}, output_storage="far"
        )
        element = world.runtime.storage["far"]
        check_the_contract(element)
        check_a_workgraph(world, element)

        rows = "".join(
            str(world.sql(f"SELECT t::text FROM {table} t"))
            for (table,) in world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        )
        assert storage_servers.SECRET not in rows + repr(world.settings)
        elsewhere = (
            configured["url"]
            .replace("bucket", "absent")
            .replace("store", "store/absent")
            .replace("/far", "/absent")
        )
        world.configure(storage={"far": configured | {"url": elsewhere}})
        with pytest.raises(Unavailable, match="'far' cannot be used"):
            world.runtime.storage["far"].stat("/a/é #1.txt")


def test_a_server_follows_no_link_out_of_its_storage(world):
    (secret := world.directory / "secret").write_text("hunter2")
    (world.data / "file").symlink_to(secret)
    (world.data / "folder").symlink_to(world.directory)
    world.configure(local=False)
    element = world.runtime.storage["data"]
    for attempt in (
        lambda: list(element.read("/file")),
        lambda: element.remove("/folder/secret"),
        lambda: element.write("/folder/secret", [b""]),
    ):
        with pytest.raises(Corrupt, match="leads out of"):
            attempt()
    assert (element.glob("/", "*/secret"), secret.read_text()) == ([], "hunter2")
