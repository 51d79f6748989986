"""`GET /v1/events`: streams the state that the console displays."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from appliance.approvals import presence
from appliance.auth import operator_keys
from appliance.auth.tokens import TokenStore
from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.core.errors import FumehoodError
from appliance.server.access_control import BEARER_DEPENDENCIES, get_bearer_secret

# Other processes change this state without a notification, so it has to be polled.
POLL_INTERVAL_SECONDS = 0.3
# Resending an unchanged line keeps a reverse proxy from closing the stream, and reveals a disconnect.
HEARTBEAT_INTERVAL_SECONDS = 3
_OVERVIEW_SECTIONS = ("approvals", "runs", "denials", "attestations", "policies")


def create_router(settings: Settings, tokens: TokenStore) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=BEARER_DEPENDENCIES)

    @router.get("/events", name="events", response_class=StreamingResponse)
    async def stream_events(request: Request) -> StreamingResponse:
        """Sends the console's state as a JSON line on each change. The client counts as an approver."""
        return StreamingResponse(
            _generate_overview_lines(settings, tokens, request),
            media_type="application/x-ndjson",
            headers={"X-Accel-Buffering": "no"},
        )

    return router


async def _generate_overview_lines(
    settings: Settings, tokens: TokenStore, request: Request
) -> AsyncIterator[str]:
    last_line, last_sent_at = "", 0.0
    with presence.attach_approver(settings), suppress(FumehoodError):
        while not request.app.state.server.should_exit:
            # Authenticating on every iteration ends the stream when its key is removed.
            operator_name = operator_keys.authenticate_operator(settings, get_bearer_secret(request.headers))
            line = json.dumps(await _build_overview(settings, tokens, operator_name)) + "\n"
            if line != last_line or time.monotonic() - last_sent_at > HEARTBEAT_INTERVAL_SECONDS:
                last_line, last_sent_at = line, time.monotonic()
                yield line
            await asyncio.sleep(POLL_INTERVAL_SECONDS)


async def _build_overview(settings: Settings, tokens: TokenStore, operator_name: str) -> dict[str, Any]:
    overviews = await control_socket.query_all_gateways(settings, "overview")
    sections = {
        section: [item for overview in overviews for item in overview[section]]
        for section in _OVERVIEW_SECTIONS
    }
    return sections | {
        "operator": operator_name,
        "appliances": len(overviews),
        "unresponsiveAppliances": overviews.unresponsive_count,
        "tokens": [tokens.describe(token) for token in tokens.list_active()],
    }
