"""Reads and validates HTTP request bodies, within a size limit."""

from collections.abc import AsyncIterator
from typing import Any

import pydantic_core
from fastapi import Request

from appliance.config.limits import MIB
from appliance.core.api_model import ApiModel
from appliance.core.errors import InputError, TooLargeError
from appliance.tools import schema
from appliance.tools.base import validate_input

# Fits the largest tool input that the limits allow, with every character escaped.
MAX_BODY_BYTES = 2 * MIB
_UTF8_BOM = b"\xef\xbb\xbf"


async def stream_body(
    request: Request, max_bytes: int, limit_name: str = "the limit"
) -> AsyncIterator[bytes]:
    """Reads nothing if `Content-Length` exceeds `max_bytes`. `limit_name` appears in the error."""
    error = TooLargeError(
        f"the body is too large ({limit_name} is {max_bytes} bytes).", "Send a smaller body."
    )
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise error
    byte_count = 0
    async for chunk in request.stream():
        if (byte_count := byte_count + len(chunk)) > max_bytes:
            raise error
        yield chunk


async def read_json_object(request: Request) -> dict[str, Any]:
    """An empty body is read as an empty object."""
    body = b"".join([chunk async for chunk in stream_body(request, MAX_BODY_BYTES)])
    try:
        fields = pydantic_core.from_json(body.removeprefix(_UTF8_BOM).strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}.", "Send one JSON object.") from error
    if not isinstance(fields, dict):
        raise InputError("the body is not a JSON object.", "Send one JSON object.")
    return fields


async def read_model[T: ApiModel](request: Request, model: type[T]) -> T:
    """A field whose value is null is treated as omitted."""
    fields = {name: value for name, value in (await read_json_object(request)).items() if value is not None}
    return validate_input(model, fields, "the body")


def describe_json_body(json_schema: dict[str, Any]) -> dict[str, Any]:
    """Returns the `openapi_extra` of a route whose body matches `json_schema`."""
    return {"requestBody": {"content": {"application/json": {"schema": json_schema}}}}


def describe_model_body(model: type[ApiModel]) -> dict[str, Any]:
    """Returns the `openapi_extra` of a route that reads `model` with `read_model`."""
    return describe_json_body(schema.build_compact_schema(model))
