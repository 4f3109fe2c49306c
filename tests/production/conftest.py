import socket
import threading

import httpx
import pytest
import uvicorn

from tsworkers.client.transport import Transport


class Port:
    """The world's API on a TCP port, where every call needs a token."""

    def __init__(self, api, url):
        self.url = url
        self.owner = Transport(api.address)
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=120)

    def issue(self, name, *roles, **options):
        return self.owner.call("POST", "/v1/tokens", {"name": name, "roles": roles, **options})

    def token(self, name, *roles):
        return self.issue(name, *roles)["secret"]

    def call(self, token, method, path, **options):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return self.http.request(
            method, path, headers=headers | options.pop("headers", {}), **options
        )


@pytest.fixture
def port(api, world):
    world.configure(broker_url=f"redis+socket://{world.directory}/no-broker")
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = Port(api, f"http://127.0.0.1:{listener.getsockname()[1]}")
    server = uvicorn.Server(uvicorn.Config(api.app, log_level="error", lifespan="off"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    yield port
    port.http.close()
    port.owner.close()
    server.should_exit = True
    thread.join()
