"""The REST routes for uploads and downloads, for agents that do not share the gateway's file system."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from appliance.config.limits import MIB
from appliance.gateway.gateway import Gateway
from appliance.server.access_control import BEARER_DEPENDENCIES
from appliance.server.request_bodies import stream_body

_BINARY_BODY_SCHEMA = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


def create_router(gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=BEARER_DEPENDENCIES)

    @router.put(
        "/files/{name}",
        status_code=201,
        operation_id="put_file",
        openapi_extra={"requestBody": _BINARY_BODY_SCHEMA},
    )
    async def put_file(name: str, request: Request) -> dict[str, Any]:
        """Stores a file that this token can upload as `path`, until the token ends or the gateway stops."""
        chunks = stream_body(request, gateway.settings.limits.max_upload_bytes, "limits.max_upload_bytes")
        size, sha256 = await gateway.upload_sources.put(request.state.caller.token, name, chunks)
        return {"path": name, "bytes": size, "sha256": sha256}

    @router.delete("/files/{name}", operation_id="delete_file")
    async def delete_file(name: str, request: Request) -> dict[str, bool]:
        gateway.upload_sources.delete(request.state.caller.token, name)
        return {"deleted": True}

    @router.get(
        "/downloads/{id}",
        operation_id="get_download",
        response_class=StreamingResponse,
        responses={200: _BINARY_BODY_SCHEMA},
    )
    async def get_download(id: str, request: Request) -> StreamingResponse:
        """Returns the content of a download that this token has released."""
        name, file = gateway.released_downloads.open(request.state.caller.token, id)

        def read_chunks() -> Iterator[bytes]:
            with file:
                yield from iter(lambda: file.read(MIB), b"")

        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}",
            "Content-Length": str(os.fstat(file.fileno()).st_size),
            "X-Content-Type-Options": "nosniff",
        }
        return StreamingResponse(read_chunks(), media_type="application/octet-stream", headers=headers)

    return router
