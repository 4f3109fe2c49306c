"""Turning errors into HTTP responses."""

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from tsworkers.model.access import Forbidden, Unauthenticated
from tsworkers.model.errors import BadDocument, BadRequest, NotFound, Refused, Unavailable
from tsworkers.model.identity import storable
from tsworkers.model.reports import Refusal

# The more specific kind comes first.
STATUS = {
    BadDocument: 422,
    BadRequest: 400,
    NotFound: 404,
    Unavailable: 503,
    Unauthenticated: 401,
    Forbidden: 403,
    Refused: 409,
}


async def refuse(_: Request, error: Exception) -> JSONResponse:
    kind = next((kind for kind in STATUS if isinstance(error, kind)), Refused)
    body = Refusal.model_validate(
        {
            "error": (Refused if issubclass(kind, Refused) else kind).__name__,
            "message": storable(str(error), len(str(error))),
            "problems": error.problems if isinstance(error, BadDocument) else [],
        }
    )
    headers = {"WWW-Authenticate": "Bearer"} if kind is Unauthenticated else None
    return JSONResponse(body.model_dump(), STATUS[kind], headers)


async def refuse_malformed(request: Request, error: RequestValidationError) -> JSONResponse:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
    return await refuse(request, BadRequest("; ".join(faults)))
