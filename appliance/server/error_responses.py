"""Converts exceptions to JSON error responses."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from appliance.core.api_model import ApiModel
from appliance.core.errors import (
    BusyError,
    ClosedError,
    ErrorCode,
    FumehoodError,
    InputError,
    NotFoundError,
    WrongMethodError,
)

HTTP_STATUS_BY_CODE = {
    ErrorCode.INPUT: 400,
    ErrorCode.UNAUTHORIZED: 401,
    ErrorCode.DENIED: 403,
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.WRONG_METHOD: 405,
    ErrorCode.STATE: 409,
    ErrorCode.TOO_LARGE: 413,
    ErrorCode.WRONG_REPLICA: 421,
    ErrorCode.TARGET: 422,
    ErrorCode.ARTIFACT: 422,
    ErrorCode.LIMIT: 429,
    ErrorCode.CDP_UNAVAILABLE: 501,
    ErrorCode.NETWORK: 502,
    ErrorCode.CDP: 502,
    ErrorCode.BROWSER_CRASHED: 502,
    ErrorCode.BROWSER_UNAVAILABLE: 503,
    ErrorCode.UNATTESTED: 503,
    ErrorCode.CLOSED: 503,
    ErrorCode.TIMEOUT: 504,
}


class Error(ApiModel):
    code: ErrorCode
    message: str
    rule: str | None
    detail: str | None = None


def build_error_response(error: FumehoodError) -> JSONResponse:
    body = {"code": error.code, "message": error.message, "rule": error.rule}
    if error.detail:
        body["detail"] = error.detail
    headers = {"WWW-Authenticate": "Bearer"} if error.code is ErrorCode.UNAUTHORIZED else {}
    if isinstance(error, BusyError):
        headers["Retry-After"] = "1"
    return JSONResponse(body, HTTP_STATUS_BY_CODE[error.code], headers)


def add_exception_handlers(app: FastAPI) -> None:
    for error_type in (FumehoodError, HTTPException, RequestValidationError, ClientDisconnect, OSError):
        app.add_exception_handler(error_type, _handle_exception)


async def _handle_exception(request: Request, error: Exception) -> JSONResponse:
    response = build_error_response(_translate_exception(request, error))
    if isinstance(error, HTTPException):
        # A 405 response carries the Allow header.
        response.headers.update(error.headers or {})
    return response


def _translate_exception(request: Request, error: Exception) -> FumehoodError:
    match error:
        case FumehoodError():
            return error
        case HTTPException(status_code=405):
            return WrongMethodError(f"this path does not support {request.method}.", "See /openapi.json.")
        case HTTPException():
            return NotFoundError("no route matches this path.", "See /openapi.json.")
        case ClientDisconnect():
            return InputError("the connection closed before the end of the body.", "Send the request again.")
        case RequestValidationError():
            first_error = error.errors()[0]
            return InputError(f"{first_error['loc'][-1]}: {first_error['msg']}.")
    return ClosedError(f"the gateway cannot write its state: {error}.", "An operator must check state_dir.")
