"""Whatever is sent, the answer is a refusal and never a crash."""

import json
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.documents import integers, plugin, step
from tests.support.world import FOR_EVER
from tsworkers.model import limits
from tsworkers.model.errors import BadDocument, BadRequest


@pytest.fixture
def server(world, port):
    """An installation's server, which unlike local mode's may read only its storage."""
    world.configure(local=False)
    return port


@pytest.mark.timeout(550)
@pytest.mark.long
def test_schemathesis_finds_no_server_error(world, server, tmp_path):
    workgraph = world.run(integers(3), step("A"), simulation=FOR_EVER)
    # Real names, or nearly every request would end at "no such workgraph".
    # Its own token is number 1, which it must not revoke.
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.workgraph" = "{workgraph}"\n"path.step" = "A"\n'
        '"path.name" = "items"\n"path.token_id" = 2\n'
    )
    token = server.token("fuzzer", "admin")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/v1/openapi.json",
    ]
    command += ["--url", server.url, "--header", f"Authorization: Bearer {token}"]
    command += ["--checks=not_a_server_error", "--phases=fuzzing", "--max-examples=12"]
    command += [
        "--generation-deterministic",
        "--suppress-health-check=all",
        "--request-timeout=120",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env={}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert world.sql("SELECT count(*) FROM log WHERE author = 'fuzzer'") != [(0,)]


def test_what_the_database_cannot_hold_is_refused(world, server):
    workgraph = world.run(integers(1), step("A"), simulation=FOR_EVER)
    token, transformation = server.token("olga", "operator"), f"/v1/workgraphs/{workgraph}/steps/A"
    for method, path, body in [
        ("GET", "/v1/workgraphs/a%00b", ""),
        ("GET", "/v1/workgraphs?before=%00", ""),
        ("GET", f"/v1/parcels/{2**63}", ""),
        ("POST", f"{transformation}/inputs/search", '{"cause": "\\u0000"}'),
        ("POST", f"{transformation}/inputs/search", '{"lfns": ["\\ud800"]}'),
        ("POST", f"{transformation}/inputs/search", '{"where": {"run": NaN}}'),
        ("POST", f"{transformation}/inputs/search", '{"where": {"run": 1e999}}'),
        ("POST", f"{transformation}/flush", '{"where": {"run": ' + "[" * 5000 + "]" * 5000 + "}}"),
        ("PATCH", f"{transformation}/requirements", json.dumps({"cores": 2**63})),
        ("POST", "/v1/workgraphs", " " * limits.REQUEST_BYTES + "{}"),
    ]:
        headers = {"content-type": "application/json"}
        answer = server.call(token, method, path, content=body, headers=headers)
        assert answer.status_code == 400, (path, body[:40], answer.text)
        assert answer.json()["error"] == "BadRequest"
    for value in ("\0", "\ud800", 2**31):
        with pytest.raises(BadRequest, match="cannot hold"):
            world.sql("SELECT %(value)s::int", value=value)


def test_a_document_reaches_nothing_outside_the_storage(world, server):
    outside = world.directory / "outside.txt"
    outside.write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/x"
        for feeder, inputs in [
            (plugin("Files", glob=str(outside)), {}),
            (plugin("Files", glob="../*.txt", storage="data"), {}),
            (plugin("Files", glob="*.txt", directory="/..", storage="data"), {}),
            (integers(1), {"c": {"type": "File", "default": {"class": "File", "location": url}}}),
            (integers(1), {"c": {"$import": url}}),
        ]:
            with pytest.raises(BadDocument):
                world.start(feeder, step("A"), inputs=inputs)
        assert select.select([listener], [], [], 0)[0] == []
    assert world.sql("SELECT count(*) FROM workgraphs") == [(0,)]
