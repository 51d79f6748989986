"""The REST routes for checkpoints. They are for the application that hosts the agent, so no tool has them."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field

from appliance.actions.navigation import Url
from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.core.errors import InputError, NotFoundError, StateError
from appliance.core.text import quote_json
from appliance.gateway.gateway import Gateway
from appliance.runs.checkpoints import Checkpoint
from appliance.server.access_control import BEARER_DEPENDENCIES
from appliance.server.request_bodies import describe_model_body, read_model
from appliance.tools import catalog
from appliance.tools.base import RunId


class RunRequest(ApiModel):
    run_id: RunId = "default"


class VerifyRequest(RunRequest):
    hash: str = Field(min_length=1)


class AddCheckpointRequest(VerifyRequest):
    url: Url | None = None
    reference: str | None = None


def create_router(gateway: Gateway) -> APIRouter:
    router, store = APIRouter(prefix="/v1/checkpoints", dependencies=BEARER_DEPENDENCIES), gateway.checkpoints

    def get_latest_checkpoint(request: Request, run_id: str) -> Checkpoint:
        if checkpoints := store.list_for_run(request.state.caller.token, run_id):
            return checkpoints[-1]
        raise NotFoundError(f"run {quote_json(run_id)} has no checkpoint.", "Check the runId.")

    @router.post("", status_code=201, openapi_extra=describe_model_body(AddCheckpointRequest))
    async def add_checkpoint(request: Request) -> Checkpoint:
        """`url` defaults to the URL of the active page."""
        body, caller = await read_model(request, AddCheckpointRequest), request.state.caller
        if not (url := body.url):
            async with gateway.runs.acquire(caller, body.run_id) as run:
                url = run.tabs.get(None).page.url
        if not url.startswith(("http://", "https://")):
            raise InputError("a checkpoint needs an http or https URL.", "Open a page, or pass url.")
        return store.add_checkpoint(
            caller.token, body.run_id, urls.strip_userinfo(url), body.hash, body.reference
        )

    @router.get("")
    async def list_checkpoints(
        request: Request, run_id: Annotated[RunId, Query(alias="runId")] = "default"
    ) -> list[Checkpoint]:
        """Returns the run's checkpoints, oldest first."""
        return store.list_for_run(request.state.caller.token, run_id)

    @router.delete("")
    async def delete_checkpoints(
        request: Request, run_id: Annotated[RunId, Query(alias="runId")] = "default"
    ) -> dict[str, bool]:
        """Deletes the run's checkpoints, so that a new run with the same `runId` needs no verification."""
        store.delete_for_run(request.state.caller.token, run_id)
        return {"deleted": True}

    @router.post("/resume", name="resume", openapi_extra=describe_model_body(RunRequest))
    async def resume_run(request: Request) -> dict[str, Any]:
        """Opens the run at its latest checkpoint's URL. The run rejects input until it is verified."""
        run_id, caller = (await read_model(request, RunRequest)).run_id, request.state.caller
        checkpoint = get_latest_checkpoint(request, run_id)
        async with gateway.runs.acquire(caller, run_id, create=True) as run:
            run.resume_state.mark_interrupted()
        reply = await catalog.call_tool(
            gateway.runs, caller, "browser_open", {"runId": run_id, "url": checkpoint.url}
        )
        return reply.to_fields() | {"checkpoint": checkpoint.model_dump()}

    @router.post("/verify", name="verify", openapi_extra=describe_model_body(VerifyRequest))
    async def verify_run(request: Request) -> dict[str, bool]:
        """`hash` is the hash of the host's current state, and must match the latest checkpoint."""
        body = await read_model(request, VerifyRequest)
        async with gateway.runs.acquire(request.state.caller, body.run_id) as run:
            if run.resume_state.is_unverified and not run.resume_state.has_navigated:
                raise StateError(
                    "the page has not been loaded since the run was interrupted.",
                    "Call /v1/checkpoints/resume.",
                )
            if body.hash != get_latest_checkpoint(request, body.run_id).hash:
                raise StateError(
                    "hash does not match the latest checkpoint.",
                    "If it is correct, add a checkpoint with that hash.",
                )
            run.resume_state.mark_verified()
        return {"verified": True}

    return router
