"""The link to a local cluster's dashboard, with the token that opens it."""

import fcntl
import json
import os
from contextlib import suppress
from datetime import UTC, datetime

from tsworkers.client import Client
from tsworkers.home import Home
from tsworkers.local.services import LOOPBACK
from tsworkers.model.access import DAY_SECONDS, IssuedToken, Rank, TokenRequest
from tsworkers.model.errors import NotFound

TOKEN_SECONDS = 30 * DAY_SECONDS


def dashboard_link(home: Home, port: int, *, with_token: bool, workgraph: str = "") -> str:
    """Return the dashboard's URL. It contains an admin token, so print it but never log it."""
    parts = {"token": _token(home, port) if with_token else "", "workgraph": workgraph}
    # A browser never sends the fragment.
    fragment = "&".join(f"{name}={value}" for name, value in parts.items() if value)
    return f"http://{LOOPBACK}:{port}/{'#' * bool(fragment)}{fragment}"


def _token(home: Home, port: int) -> str:
    """Return the dashboard's token. After each start of the cluster, a new one replaces the last."""
    descriptor = os.open(home.root / "dashboard.json", os.O_RDWR | os.O_CREAT, 0o600)
    with os.fdopen(descriptor, "r+") as file, Client(f"unix:{home.api_socket}") as api:
        # Commands that start together share one token.
        fcntl.flock(file, fcntl.LOCK_EX)
        kept = {}
        with suppress(ValueError):
            kept = json.load(file)
        if kept.get("port") != port or not _valid(api, kept["id"]):
            token = _replace(api, kept.get("id"))
            kept = {"port": port, "id": token.id, "secret": token.secret}
            file.seek(0)
            file.truncate()
            json.dump(kept, file)
    return str(kept["secret"])


def _valid(api: Client, token_id: int) -> bool:
    token = next(api.tokens(after=token_id - 1), None)
    return bool(
        token
        and token.id == token_id
        and not token.revoked_at
        and token.expires_at > datetime.now(UTC)
    )


def _replace(api: Client, old_id: int | None) -> IssuedToken:
    if old_id:
        with suppress(NotFound):
            api.revoke_token(old_id)
    # The same name and role as on the socket, so that it can give any sign-off.
    request = TokenRequest(name=api.me().name, roles=[Rank.ADMIN], expires_in=TOKEN_SECONDS)
    return api.create_token(request)
