"""A real MinIO and a real XRootD server, on loopback."""

import os
import pwd
import socket
import subprocess
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import fsspec

from tests.support.servers import free_port, short_directory
from tests.support.waiting import eventually
from tsworkers.local.programs import fetch

KEY, SECRET = "tester", "a-secret-for-tests"


@contextmanager
def _serving(command, port, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as server:

        def listening():
            assert server.poll() is None, f"{command[0]} exited"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(listening)
            yield
        finally:
            server.kill()


@contextmanager
def minio():
    """Yields the settings of a storage element in a new bucket."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    port = free_port()
    env = {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    with short_directory() as directory:
        command = [
            fetch("minio", ["minio-server"], print) / "minio",
            "server",
            "--address",
            f"127.0.0.1:{port}",
            directory / "data",
        ]
        with _serving(command, port, env=env | {"HOME": str(directory), "PATH": os.defpath}):
            options = {"key": KEY, "secret": SECRET, "endpoint_url": f"http://127.0.0.1:{port}"}
            fsspec.filesystem("s3", skip_instance_cache=True, **options).mkdir("bucket")
            yield {"url": "s3://bucket/prefix", "options": options}


@contextmanager
def xrootd(unreadable=None):
    """`unreadable` is a folder to make, which the server may not open."""
    port = free_port()
    with short_directory() as directory:
        user = {"user": pwd.getpwnam("nobody").pw_uid} if os.getuid() == 0 else {}
        (directory / "root" / "store").mkdir(parents=True)
        for path in (directory, *directory.rglob("*")):
            os.chown(path, user.get("user", -1), -1)
        if unreadable:
            (directory / "root" / "store" / unreadable).mkdir(0o000, parents=True)
        # It has no setting for its address, so it is told to refuse every other host.
        (directory / "config").write_text(
            f"xrd.port {port}\nxrd.allow host localhost\nxrd.network nodnr\nxrd.allow host 127.0.0.1\n"
            f"all.export /store\noss.localroot {directory}/root\nall.adminpath {directory}\nall.pidpath {directory}\n"
        )
        command = [
            fetch("xrootd", ["xrootd"], print) / "xrootd",
            "-I",
            "v4",
            "-c",
            directory / "config",
        ]
        with _serving(command, port, cwd=directory, **user):
            yield {"url": f"root://127.0.0.1:{port}//store"}


@contextmanager
def refusing(endpoint, marker, status):
    """A proxy on loopback that answers `status` to each request with `marker` in its address."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            with closing(HTTPConnection(urlsplit(endpoint).netloc)) as server:
                server.request(self.command, self.path, headers=dict(self.headers))
                answer = server.getresponse()
                code, headers, body = answer.status, answer.getheaders(), answer.read()
            if marker in unquote(self.path):
                name = {403: "AccessDenied", 503: "ServiceUnavailable"}[status]
                code, headers, body = status, [], f"<Error><Code>{name}</Code></Error>".encode()
            self.send_response_only(code)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()
