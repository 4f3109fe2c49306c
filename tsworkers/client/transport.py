"""Sending HTTP requests, and raising the server's refusals as the matching exceptions."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import ValidationError
from pydantic_core import to_json

from tsworkers.home import Home
from tsworkers.model import errors
from tsworkers.model.reports import Refusal

_UNIX = "unix:"


def route(*parts: object) -> str:
    return "/v1/" + "/".join(quote(str(part), safe="").replace(".", "%2E") for part in parts)


class Transport:
    def __init__(self, server: str | None, token: str | None = None) -> None:
        self.server = (
            server or os.environ.get("TSWORKERS_SERVER") or f"{_UNIX}{Home.current().api_socket}"
        )
        # An audit reads every file, so only connecting has a time limit.
        timeout = httpx.Timeout(None, connect=10)
        if self.server.startswith(_UNIX):
            socket = httpx.HTTPTransport(uds=self.server.removeprefix(_UNIX), verify=False)
            self._http = httpx.Client(
                base_url="http://localhost", transport=socket, timeout=timeout, trust_env=False
            )
        else:
            headers = _credentials(token or os.environ.get("TSWORKERS_TOKEN", ""))
            self._http = httpx.Client(base_url=_url(self.server), headers=headers, timeout=timeout)

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        with self.stream(method, path, body, **query) as response:
            response.read()
            return response.json()

    @contextmanager
    def stream(
        self, method: str, path: str, body: object = None, **query: Any
    ) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(
                method,
                path,
                params={name: value for name, value in query.items() if value is not None},
                content=None if body is None else to_json(body),
                headers={"content-type": "application/json"},
            ) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            raise errors.Unavailable(
                f"Cannot reach the server at {self.server}: {error}. "
                "Check TSWORKERS_SERVER, or in local mode run `tsworkers up`."
            ) from error

    def close(self) -> None:
        self._http.close()


def _url(server: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(server)).scheme in ("http", "https") and url.host:
            return url
    raise errors.BadRequest(
        f"TSWORKERS_SERVER must look like https://HOST or unix:PATH, not '{server}'."
    )


def _credentials(token: str) -> dict[str, str]:
    token = token.strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise errors.BadRequest("TSWORKERS_TOKEN must be the one word that `token create` printed.")
    return {"authorization": f"Bearer {token}"} if token else {}


def _refusal(response: httpx.Response) -> errors.TsworkersError:
    try:
        refusal = Refusal.model_validate_json(response.read())
    except ValidationError:
        kind = errors.Unavailable if response.is_server_error else errors.NotFound
        return kind(
            f"The server answered {response.status_code} {response.reason_phrase}; see its log."
        )
    if refusal.error == "BadDocument":
        return errors.BadDocument(refusal.problems)
    error: errors.TsworkersError = getattr(errors, refusal.error)(refusal.message)
    return error
