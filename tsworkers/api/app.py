"""The application: its routes, behind their guards."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from tsworkers import web
from tsworkers.api import administration, commands, dashboard, files, jobs, refusals, reports
from tsworkers.api.dependencies import AUTHORISED
from tsworkers.api.guards import PREFIX, Guard
from tsworkers.engine.work import Runtime
from tsworkers.model.errors import TsworkersError
from tsworkers.model.reports import Refusal

# Only declares the scheme in OpenAPI: the guard has checked the token by then.
_BEARER = Depends(HTTPBearer(auto_error=False))


def create_app(runtime: Runtime) -> FastAPI:
    app = FastAPI(
        title="tsworkers",
        version=version("tsworkers"),
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,
        redoc_url=None,
        responses={code: {"model": Refusal} for code in refusals.STATUS.values()},
        exception_handlers={
            TsworkersError: refusals.refuse,
            RequestValidationError: refusals.refuse_malformed,
        },
    )
    app.state.runtime = runtime
    app.add_middleware(Guard)
    for module in (administration, dashboard, files, jobs, reports, commands):
        app.include_router(module.router, prefix=PREFIX, dependencies=[_BEARER, AUTHORISED])
    app.add_api_route("/healthz", _answer, status_code=204, include_in_schema=False)
    web.mount(app)
    return app


def _answer() -> None:
    """Answer a liveness probe. The database is not checked, since a restart would not fix it."""
