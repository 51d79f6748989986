"""The operator API's routes for the policy's state, denials, and the edits that would allow them."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from typing import Any

from fastapi import APIRouter

from appliance.config.settings import Settings
from appliance.control.control_socket import ControlResponse, query_all_gateways, query_owning_gateway
from appliance.core import tasks
from appliance.core.errors import OperationTimeoutError, StateError
from appliance.policy.proposal_request import ProposalRequest
from appliance.server.access_control import BEARER_DEPENDENCIES

MAX_WORKERS = 2
WORKER_TIMEOUT_SECONDS = 600
# A replay reads the whole audit log, which in this process would delay every agent's calls.
_WORKER_COMMAND = (sys.executable, "-P", "-m", "appliance.policy_tools.proposal_worker")


def create_router(settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=BEARER_DEPENDENCIES)
    worker_semaphore = asyncio.Semaphore(MAX_WORKERS)

    async def propose_edits(audit_id: str, with_replay: bool) -> Any:
        policy_settings = await query_owning_gateway(settings, "denial_settings", id=audit_id)
        async with worker_semaphore:
            return await _run_worker(
                ProposalRequest(settings=policy_settings, audit_id=audit_id, with_replay=with_replay)
            )

    @router.get("/policies")
    async def list_policies() -> Any:
        """Returns each gateway's active policy, with the `failure` of an edit that did not load."""
        return await query_all_gateways(settings, "policies")

    @router.get("/denials")
    async def list_denials() -> Any:
        return [
            denial
            for overview in await query_all_gateways(settings, "overview")
            for denial in overview["denials"]
        ]

    @router.get("/denials/{id}/proposal")
    async def get_proposal(id: str) -> Any:
        """Returns the site list edit that allows the denial whose `auditId` is `id`. Changes nothing."""
        return await propose_edits(id, with_replay=False)

    @router.get("/denials/{id}/replay")
    async def replay_proposal(id: str) -> Any:
        """Returns the proposal with `replay`, the audited decisions that it would change."""
        return await propose_edits(id, with_replay=True)

    return router


async def _run_worker(request: ProposalRequest) -> Any:
    command = f"`fumehood policy propose {request.audit_id}`"
    process = await tasks.spawn_process(_WORKER_COMMAND, stdin=PIPE, stdout=PIPE)
    try:
        async with asyncio.timeout(WORKER_TIMEOUT_SECONDS):
            output, _ = await process.communicate(request.model_dump_json().encode())
    except TimeoutError:
        raise OperationTimeoutError(
            f"the proposal took over {WORKER_TIMEOUT_SECONDS} s.", f"Run {command}, which has no timeout."
        ) from None
    finally:
        await tasks.kill_process(process)
    if process.returncode:
        raise StateError(
            f"the proposal's process exited with status {process.returncode}.", f"Run {command}."
        )
    return ControlResponse.model_validate_json(output).unwrap()
