"""The application: its routes, its refusals and its limits."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tsworkers import web
from tsworkers.api import dashboard, files, jobs, looking, steering
from tsworkers.engine.work import Runtime
from tsworkers.model import limits
from tsworkers.model.errors import (
    BadDocument,
    BadRequest,
    NotFound,
    Refused,
    TsworkersError,
    Unavailable,
)
from tsworkers.model.reports import Refusal

_STATUS = {BadDocument: 422, BadRequest: 400, NotFound: 404, Unavailable: 503, Refused: 409}


def create_app(runtime: Runtime) -> FastAPI:
    app = FastAPI(
        title="tsworkers",
        version=version("tsworkers"),
        docs_url=None,
        redoc_url=None,
        responses={code: {"model": Refusal} for code in _STATUS.values()},
        exception_handlers={TsworkersError: _refuse, RequestValidationError: _refuse_malformed},
    )
    app.state.runtime = runtime
    app.add_middleware(_SizeLimit)
    for router in (dashboard.router, files.router, jobs.router, looking.router, steering.router):
        app.include_router(router, prefix="/v1")
    web.mount(app)
    return app


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    kind = next((kind for kind in _STATUS if isinstance(error, kind)), Refused)
    problems = error.problems if isinstance(error, BadDocument) else []
    body = Refusal.model_validate(
        {"error": kind.__name__, "message": str(error), "problems": problems}
    )
    return JSONResponse(body.model_dump(), _STATUS[kind])


async def _refuse_malformed(request: Request, error: RequestValidationError) -> JSONResponse:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
    return await _refuse(request, BadRequest("; ".join(faults)))


class _SizeLimit:
    """Reads a body only up to the limit, whatever length it declares."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        messages: list[Message] = []
        size = 0
        while scope["type"] == "http" and (not messages or messages[-1].get("more_body")):
            messages.append(await receive())
            size += len(messages[-1].get("body", b""))
            if size > limits.REQUEST_BYTES:
                error = BadRequest(f"A request may have at most {limits.REQUEST_BYTES} bytes.")
                return await (await _refuse(Request(scope), error))(scope, receive, send)

        async def replay() -> Message:
            return messages.pop(0) if messages else await receive()

        return await self._app(scope, replay, send)
