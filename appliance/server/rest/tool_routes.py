"""The REST routes for the tools and the attestation."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from appliance.core import tasks
from appliance.core.errors import NotFoundError
from appliance.gateway.gateway import Gateway
from appliance.server.access_control import BEARER_DEPENDENCIES
from appliance.server.request_bodies import describe_json_body, read_json_object
from appliance.server.rest.idempotency import IdempotencyCache
from appliance.tools import catalog
from appliance.tools.reply import Reply

_IDEMPOTENCY_KEY_PARAMETER = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}


def create_router(gateway: Gateway) -> APIRouter:
    router, idempotency_cache = APIRouter(prefix="/v1", dependencies=BEARER_DEPENDENCIES), IdempotencyCache()

    def create_endpoint(tool_name: str) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle_request(request: Request) -> Response:
            caller, arguments = request.state.caller, await read_json_object(request)

            async def call_tool() -> Response:
                reply = await catalog.call_tool(gateway.runs, caller, tool_name, arguments)
                return JSONResponse(reply.to_fields())

            if (key := request.headers.get("idempotency-key")) is None:
                # The body has been read, so the next ASGI message is the client's disconnect.
                return await tasks.run_unless(request.receive(), call_tool()) or Response(status_code=400)
            return await idempotency_cache.execute_once(
                caller.token.id, key, [tool_name, arguments], call_tool
            )

        return handle_request

    for name, tool in catalog.TOOLS.items():
        router.add_api_route(
            f"/tools/{name}",
            create_endpoint(name),
            methods=["POST"],
            name=name,
            operation_id=name,
            description=tool.get_description(),
            response_model=Reply,
            openapi_extra=describe_json_body(tool.get_input_schema())
            | {"parameters": [_IDEMPOTENCY_KEY_PARAMETER]},
        )

    @router.post("/tools/{name}", include_in_schema=False)
    async def reject_unknown_tool(name: str) -> None:
        raise NotFoundError(catalog.format_unknown_tool_message(name))

    @router.get("/attestation", name="attestation", operation_id="attestation")
    async def get_attestation(nonce: str | None = None) -> dict[str, Any]:
        """Returns the signed statement that the sandbox's only egress is through the gateway."""
        return await gateway.attestor.attest(nonce)

    return router
