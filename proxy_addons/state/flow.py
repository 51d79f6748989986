"""The state of one flow, which is mitmproxy's term for a request and its response."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Literal, Self

from mitmproxy import http
from mitmproxy.connection import Connection
from OpenSSL import SSL

from appliance.artifacts.file_content import Content, FileContent
from appliance.core.urls import Origin
from appliance.egress.messages import ApprovedNavigation
from appliance.policy.models import Request
from proxy_addons.state.request_body import Replacement, iterate_replaced
from proxy_addons.state.secret_search import BodyMatch

_METADATA_KEY = "fumehood"


@dataclass
class Provenance:
    """Who initiated a request, including every origin that redirected it."""

    started_by: Literal["agent", "page", "unknown"]
    initiators: list[Origin] = field(default_factory=list)
    is_beacon: bool = False
    redirect_count: int = 0
    is_repeated: bool = False
    """Whether the agent's destination had already been requested, so that a page may have requested it."""
    approved_navigation: ApprovedNavigation | None = None
    """The permission that this request, or the first of its redirect chain, has used."""
    created_at: float = field(default_factory=time.monotonic)

    def add_initiator(self, origin: Origin | None) -> Self:
        if origin and origin not in self.initiators:
            self.initiators = [*self.initiators, origin]
        return self


@dataclass(frozen=True)
class AllowedRequest:
    request: Request
    key: str
    provenance: Provenance


@dataclass(slots=True)
class FlowState:
    allowed: AllowedRequest | None = None
    """Set when the request is released for forwarding."""
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when Chromium cancels the request. mitmproxy's `error` hook fires only after the `request` hook
    has returned, and does not distinguish a reset by Chromium from a reset by the server."""
    is_approved: bool = False
    is_approved_by_client: bool = False
    is_approval_outcome_pending: bool = False
    """Whether the tool server still expects `ApprovalFlowEnded`."""
    is_revoked: bool = False
    is_killed: bool = False
    is_body_too_large: bool = False
    buffer_error: str | None = None
    """Why the proxy could not hold the flow's data, in memory or on disk."""
    spooled_body: FileContent | None = None
    """The complete request body, if it is on disk. `raw_content` is then None."""
    body_replacements: list[Replacement] = field(default_factory=list)
    """Applied to `spooled_body` as it is sent."""
    body_matches: dict[str, BodyMatch] = field(default_factory=dict)
    """The secrets in the request body, by the text that was entered in the browser."""
    bound_secret_names: list[str] = field(default_factory=list)
    """The bound secrets that were added to the request."""
    is_secret_withheld: bool = False
    """Whether the destination has bound secrets, but another origin may have initiated the request."""
    tls_context: SSL.Context | None = None
    """Contains the request's client certificate, if it has one."""
    is_sent_in_absolute_form: bool = False
    """Whether the request goes to the upstream proxy as plain HTTP, without a tunnel."""
    has_response_headers: bool = False
    is_buffered_for_redaction: bool = False
    outbound_connection: Connection | None = None
    """The TCP connection to the server, or to the upstream proxy. None until it is established."""


def get_flow_state(flow: http.HTTPFlow) -> FlowState:
    state: FlowState | None = flow.metadata.get(_METADATA_KEY)
    if state is None:
        state = flow.metadata[_METADATA_KEY] = FlowState()
    return state


def get_request_content(flow: http.HTTPFlow) -> Content:
    return get_flow_state(flow).spooled_body or flow.request.raw_content or b""


def replace_request_content(flow: http.HTTPFlow, replacements: list[Replacement]) -> None:
    state, request = get_flow_state(flow), flow.request
    if not state.spooled_body:
        request.content = b"".join(iterate_replaced(get_request_content(flow), replacements))
        return
    state.body_replacements = replacements
    if "content-length" in request.headers:
        added_bytes = sum(len(entry.data) - (entry.end - entry.start) for entry in replacements)
        request.headers["content-length"] = str(len(state.spooled_body) + added_bytes)


def get_outbound_connection(flow: http.HTTPFlow) -> Connection:
    """Returns the connection to close in order to interrupt `flow`."""
    return get_flow_state(flow).outbound_connection or flow.server_conn


def kill_flow(flow: http.HTTPFlow) -> None:
    """Ends `flow` without a response. The caller reports the reason."""
    get_flow_state(flow).is_killed = True
    if flow.killable:
        flow.kill()
