"""Determines who initiated a request: the agent or a page, and each origin that redirected it."""

import asyncio
import time

from mitmproxy import http

from appliance.core import urls
from appliance.core.errors import FumehoodError
from appliance.core.urls import Origin
from appliance.egress.messages import InitiatorQuery, InitiatorResponse
from appliance.policy.models import Request
from proxy_addons.state.flow import Provenance
from proxy_addons.state.run import RunState

# Chromium follows a redirect within this time, or not at all.
REDIRECT_EXPIRY_SECONDS = 30
QUERY_TIMEOUT_SECONDS = 3


async def find_provenance(run: RunState, flow: http.HTTPFlow, request: Request, key: str) -> Provenance:
    header_origin = _get_header_origin(run, flow, request)
    if provenance := _pop_redirect(run, request.method, key):
        return provenance.add_initiator(header_origin)
    if key == run.destination_key and request.navigation and not request.write:
        is_repeated, run.is_destination_requested = run.is_destination_requested, True
        return Provenance("agent", is_repeated=is_repeated)
    may_be_beacon = request.write and request.kind == "request" and not request.navigation
    if header_origin and not (may_be_beacon and "sec-fetch-mode" not in flow.request.headers):
        return Provenance("page", [header_origin], request.beacon)
    response = await _query_initiators(run, request.method, key)
    origins = [header_origin] if header_origin else response.origins
    return Provenance("page" if origins else "unknown", origins, request.beacon or response.beacon)


def is_first_party(run: RunState, flow: http.HTTPFlow, request: Request, provenance: Provenance) -> bool:
    """Whether only the agent and the request's own origin started and redirected it.

    `provenance` is partly matched by URL, and any page can request the same URL, so it does not suffice.
    """
    if provenance.started_by == "unknown" or set(provenance.initiators) - {request.origin}:
        return False
    if fetch_site := flow.request.headers.get("sec-fetch-site"):
        return fetch_site in ("same-origin", "none")
    # Plain HTTP and WebSocket handshakes have no Sec-Fetch headers.
    if header_origin := _get_header_origin(run, flow, request):
        return header_origin == request.origin
    is_agent_navigation = provenance.started_by == "agent" and not provenance.is_repeated
    return is_agent_navigation or run.document_origins <= {request.origin}


def _pop_redirect(run: RunState, method: str, key: str) -> Provenance | None:
    unexpired = [
        provenance
        for provenance in run.pending_redirects.pop((method, key), [])
        if time.monotonic() - provenance.created_at < REDIRECT_EXPIRY_SECONDS
    ]
    if unexpired[1:]:
        run.pending_redirects[method, key] = unexpired[1:]
    return unexpired[0] if unexpired else None


def _get_header_origin(run: RunState, flow: http.HTTPFlow, request: Request) -> Origin | None:
    """A page can omit these headers, but cannot set them to another origin."""
    headers = flow.request.headers
    if origin := urls.parse_origin(headers.get("origin", "")):
        return origin
    # The Referer of a resource that a style sheet loads is the style sheet, not the document.
    if (referrer := urls.parse_origin(headers.get("referer", ""))) in run.document_origins:
        return referrer
    if headers.get("sec-fetch-site") == "same-origin":
        return request.origin
    return None


async def _query_initiators(run: RunState, method: str, key: str) -> InitiatorResponse:
    """Any failure yields no origins, which policy evaluates as an unknown initiator."""
    try:
        async with asyncio.timeout(QUERY_TIMEOUT_SECONDS):
            response = await run.rpc.request(InitiatorQuery(run=run.serial, method=method, key=key))
    except OSError, FumehoodError:
        return InitiatorResponse()
    return response if isinstance(response, InitiatorResponse) else InitiatorResponse()
