"""Checks on every request before it reaches a route: authentication, then limits on the body."""

from urllib.parse import unquote_to_bytes

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic_core import from_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tsworkers.api.refusals import refuse
from tsworkers.model import limits
from tsworkers.model.access import Caller, Rank, Unauthenticated, account_name
from tsworkers.model.errors import BadRequest, TsworkersError
from tsworkers.model.identity import holds_nul
from tsworkers.operations import tokens

PREFIX = "/v1"


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(PREFIX):
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            # First, so that a stranger cannot make us hold a large body.
            request.state.caller = await run_in_threadpool(_identify, request)
            messages = await _read_body(receive)
            await run_in_threadpool(_check_text, request, messages)
        except TsworkersError as error:
            return await (await refuse(request, error))(scope, receive, send)

        async def replay() -> Message:
            return messages.pop(0) if messages else await receive()

        return await self._app(scope, replay, send)


def _identify(request: Request) -> Caller:
    # This is the listening socket's own address, which no header can change.
    address, port = request.scope.get("server") or ("", 0)
    if port is None and address.startswith("/"):
        # Only its owner can reach a Unix socket of ours.
        return Caller(name=account_name(), roles=[Rank.ADMIN])
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise Unauthenticated(
            "This server needs a token. Set TSWORKERS_TOKEN, or send `Authorization: Bearer TOKEN`."
        )
    with request.app.state.runtime.database.session() as db:
        return tokens.authenticate(db, secret.strip())


async def _read_body(receive: Receive) -> list[Message]:
    """Read the request body, stopping at the limit whatever length the request declares."""
    messages: list[Message] = []
    size = 0
    while not messages or messages[-1].get("more_body"):
        messages.append(await receive())
        size += len(messages[-1].get("body", b""))
        if size > limits.REQUEST_BYTES:
            raise BadRequest(f"A request may have at most {limits.REQUEST_BYTES} bytes.")
    return messages


def _check_text(request: Request, messages: list[Message]) -> None:
    """Refuse text that PostgreSQL cannot store, or would store in JSON and fail to read back."""
    body = b""
    if "json" in request.headers.get("content-type", "").lower():
        body = b"".join(message.get("body", b"") for message in messages)
    try:
        # Unlike the standard parser, this refuses lone surrogates, NaN and endless nesting.
        from_json(body or b"null", allow_inf_nan=False)
    except ValueError as error:
        raise BadRequest(f"The body is not valid JSON: {error}.") from None
    url = request.scope["path"].encode() + unquote_to_bytes(request.scope["query_string"])
    if b"\0" in url or holds_nul(body):
        raise BadRequest("A request may not hold the NUL character.")
