"""The operator API's routes for pending approvals. Each forwards its request to the control sockets."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from appliance.approvals.registry import Scope
from appliance.config.settings import Settings
from appliance.control.control_socket import query_all_gateways, query_owning_gateway
from appliance.core.api_model import ApiModel
from appliance.server.access_control import BEARER_DEPENDENCIES
from appliance.server.request_bodies import describe_model_body, read_model


class ApproveRequest(ApiModel):
    scope: Scope = "request"


class DenyRequest(ApiModel):
    reason: str = Field("", max_length=500)


def create_router(settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1/approvals", dependencies=BEARER_DEPENDENCIES)

    @router.get("")
    async def list_approvals() -> Any:
        """Returns the pending approvals, oldest first."""
        approvals = await query_all_gateways(settings, "approvals")
        return sorted(approvals, key=lambda approval: approval["created"])

    @router.get("/{id}")
    async def get_approval(id: str) -> Any:
        """Returns a pending approval with its `screenshot`, a base64-encoded JPEG."""
        return await query_owning_gateway(settings, "approval", id=id, screenshot=True)

    @router.post("/{id}/approve", name="approve", openapi_extra=describe_model_body(ApproveRequest))
    async def grant_approval(id: str, request: Request) -> Any:
        """The `scope` `run` also allows the run's other writes to the approval's `grantOrigin`."""
        body = await read_model(request, ApproveRequest)
        return await query_owning_gateway(
            settings, "approve", id=id, by=request.state.caller, scope=body.scope
        )

    @router.delete("/{id}/grant")
    async def withdraw_grant(id: str, request: Request) -> Any:
        """Withdraws the grant that this approval created. A run lists its own in `grants`."""
        return await query_owning_gateway(settings, "withdraw", id=id, by=request.state.caller)

    @router.post("/{id}/deny", name="deny", openapi_extra=describe_model_body(DenyRequest))
    async def deny_approval(id: str, request: Request) -> Any:
        """The agent receives `reason` in its error message."""
        body = await read_model(request, DenyRequest)
        return await query_owning_gateway(
            settings, "deny", id=id, by=request.state.caller, reason=body.reason
        )

    return router
