"""The operator API's routes for runs and takeovers. Each forwards its request to the control sockets."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from appliance.config.settings import Settings
from appliance.control.control_socket import query_all_gateways, query_owning_gateway
from appliance.core.api_model import ApiModel
from appliance.runs.operator_input import Gesture
from appliance.server.access_control import BEARER_DEPENDENCIES
from appliance.server.request_bodies import describe_model_body, read_model


class GesturesRequest(ApiModel):
    gestures: list[Gesture] = Field(max_length=200)


def create_router(settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1/runs", dependencies=BEARER_DEPENDENCIES)

    @router.get("")
    async def list_runs() -> Any:
        return await query_all_gateways(settings, "runs")

    @router.get("/{id}")
    async def get_run(id: str) -> Any:
        """Returns a run with its `timeline`."""
        return await query_owning_gateway(settings, "run", id=id)

    @router.get("/{id}/view", name="view_run")
    async def get_live_view(id: str) -> Any:
        return await query_owning_gateway(settings, "view", id=id)

    @router.delete("/{id}")
    async def stop_run(id: str, request: Request) -> Any:
        return await query_owning_gateway(settings, "stop", id=id, by=request.state.caller)

    @router.post("/{id}/takeover", name="take_over")
    async def begin_takeover(id: str, request: Request) -> Any:
        """Begins a takeover, and labels the run's token with the site of the current page."""
        return await query_owning_gateway(settings, "take_over", id=id, by=request.state.caller)

    @router.post("/{id}/input", name="give_input", openapi_extra=describe_model_body(GesturesRequest))
    async def send_gestures(id: str, request: Request) -> Any:
        body = await read_model(request, GesturesRequest)
        return await query_owning_gateway(
            settings, "gestures", id=id, by=request.state.caller, **body.model_dump()
        )

    @router.delete("/{id}/takeover", name="hand_back")
    async def end_takeover(id: str, request: Request, confirm: bool = False) -> Any:
        """Ends a takeover. If `fumehood login` opened the run, this saves the login.

        Ending another operator's takeover, or replacing a saved login, requires `confirm`.
        """
        return await query_owning_gateway(
            settings, "hand_back", id=id, by=request.state.caller, confirm=confirm
        )

    @router.get("/{id}/login")
    async def preview_login(id: str, name: str | None = None) -> Any:
        """Returns the `url` and `hosts` that would be saved as login `name`, and the resulting `losses`."""
        return await query_owning_gateway(settings, "preview_login", id=id, name=name)

    @router.post("/{id}/login")
    async def save_login(id: str, name: str, request: Request, confirm: bool = False) -> Any:
        """Saves the displayed site's login during a takeover. Replacing a saved login requires `confirm`."""
        return await query_owning_gateway(
            settings, "save_login", id=id, by=request.state.caller, name=name, confirm=confirm
        )

    return router
