"""The proxy's state for one run. A connection belongs to the run whose listening socket accepted it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakSet

from mitmproxy import http
from OpenSSL import SSL

from appliance.auth.labels import LabelScope
from appliance.core.errors import ErrorCode
from appliance.core.text import truncate_text
from appliance.core.urls import Origin
from appliance.egress.messages import (
    ApprovedNavigation,
    Message,
    OpenRun,
    ProxyConfig,
    RequestStopped,
    SetConditions,
)
from appliance.egress.rpc import RpcConnection
from appliance.policy import models
from appliance.policy.addresses import IP
from appliance.vault import client_certificates
from proxy_addons.state.flow import Provenance, get_flow_state
from proxy_addons.state.labels import ThreadedLabelStore
from proxy_addons.state.secrets import SecretRegistry

MAX_CONCURRENT_DECISIONS = 4
type Endpoint = tuple[str, int]
"""A host and a port."""


@dataclass(eq=False)
class RunState:
    identity: OpenRun
    config: ProxyConfig
    rpc: RpcConnection
    labels: ThreadedLabelStore
    secrets: SecretRegistry = field(default_factory=SecretRegistry)
    tls_contexts: dict[str, SSL.Context] = field(default_factory=dict)
    """By the PEM of the client certificate that each presents."""

    # Sockets and limits.
    is_closed: bool = False
    server: asyncio.Server | None = None
    client_writers: set[asyncio.StreamWriter] = field(default_factory=set)
    transports: WeakSet[asyncio.WriteTransport] = field(default_factory=WeakSet)
    """To Chromium and to servers, including closed transports that still have bytes to send."""
    connect_count: int = 0
    request_count: int = 0
    is_request_limit_audited: bool = False
    unmeasured_bytes: int = 0
    decision_semaphore: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_CONCURRENT_DECISIONS)
    )
    """Keeps a page with many requests from delaying the decisions of other runs."""

    # Set by the tool server.
    conditions: SetConditions = field(default_factory=lambda: SetConditions(run=0))
    cause: models.Cause | None = None
    cause_time: float = 0
    destination_key: str | None = None
    approved_navigation: ApprovedNavigation | None = None
    pages: list[Origin] = field(default_factory=list)
    inputs: list[Origin] = field(default_factory=list)
    grants: dict[Origin, models.WriteGrant] = field(default_factory=dict)

    # Learned from traffic.
    is_destination_requested: bool = False
    has_left_labels: bool = False
    has_redacted_body: bool = False
    document_origins: set[Origin] = field(default_factory=set)
    pending_redirects: dict[tuple[str, str], list[Provenance]] = field(default_factory=dict)
    """By the method and request key of the request that Chromium is expected to send next."""
    dns_lookups: dict[str, asyncio.Task[list[IP]]] = field(default_factory=dict)
    http2_endpoints: set[Endpoint | None] = field(default_factory=set)
    certificate_requesters: set[Endpoint] = field(default_factory=set)
    """The servers that have requested a client certificate in a TLS handshake."""
    pinned_addresses: dict[Endpoint, list[IP]] = field(default_factory=dict)
    """The endpoints that policy has allowed, each with the addresses that it evaluated."""

    # What is evaluated again when the inputs, the labels or the policy change.
    visited_endpoints: dict[Endpoint, models.Request] = field(default_factory=dict)
    """A plain GET request for each endpoint that the run has been allowed to reach."""
    websockets: dict[str, models.Request] = field(default_factory=dict)
    """Open and opening WebSockets, by client connection id."""
    evaluated_labels: list[str] = field(default_factory=list)
    """The token's labels when `websockets` were last evaluated."""
    in_flight: dict[str, tuple[http.HTTPFlow, models.RequestInput]] = field(default_factory=dict)

    # Approvals.
    pending_approvals: set[http.HTTPFlow] = field(default_factory=set)
    offer_updaters: dict[str, Callable[[], Awaitable[None]]] = field(default_factory=dict)
    """By the flow id of a pending approval. Each sends its `GrantOffer` under the current policy."""
    approval_rules: dict[str, str] = field(default_factory=dict)
    """The rule of each pending or granted approval, by flow id, or by client id for a WebSocket."""
    tunnel_decisions: dict[str, models.Decision] = field(default_factory=dict)
    """`ask` decisions on CONNECT, by client connection id. They apply to each request in the tunnel."""

    @property
    def serial(self) -> int:
        return self.identity.run

    @property
    def label_scope(self) -> LabelScope:
        return self.identity.label_scope

    async def read_token(self) -> models.Token:
        return await self.labels.read_token(self.label_scope)

    async def build_policy_input(self, request: models.Request) -> models.RequestInput:
        # The only await comes first, so the run's own fields are current when this returns.
        token, credential_origins = await self.labels.read_policy_data(self.label_scope)
        age_ms = round((time.monotonic() - self.cause_time) * 1000)
        return models.RequestInput(
            token=token,
            run=models.Run(
                id=self.identity.run_id,
                pages=self.pages,
                inputs=self.inputs,
                left_labels=self.has_left_labels,
                sites=self.identity.sites,
                by_operator=self.label_scope.is_operator,
            ),
            credential_origins=credential_origins,
            request=request,
            cause=self.cause and self.cause.model_copy(update={"age_ms": age_ms}),
            grant=self.grants.get(request.origin) if self.grants else None,
        )

    def get_tls_context(self, pem: str) -> SSL.Context:
        """Returns the same context for the same `pem`, so that its connections are reused."""
        if pem not in self.tls_contexts:
            tls_context = client_certificates.create_tls_context(pem)
            tls_context.load_verify_locations(str(self.config.upstream_roots))
            self.tls_contexts[pem] = tls_context
        return self.tls_contexts[pem]

    def count_buffered_bytes(self) -> int:
        return sum(transport.get_write_buffer_size() for transport in self.transports)

    def close(self) -> None:
        """Stops all traffic of the run."""
        self.is_closed = True
        if self.server:
            self.server.close()
        for transport in list(self.transports):
            transport.abort()
        for flow in self.pending_approvals:
            get_flow_state(flow).abandoned.set()

    async def send_notification(self, message: Message) -> None:
        # The proxy exits once the tool server has disconnected, so the notification has no recipient.
        with suppress(ConnectionError):
            await self.rpc.notify(message)

    async def report_stopped_request(
        self,
        request: models.Request,
        key: str,
        code: ErrorCode,
        message: str,
        rule: str | None = None,
        remediation: str | None = None,
        reason: str | None = None,
        audit_id: str | None = None,
    ) -> None:
        await self.send_notification(
            RequestStopped(
                run=self.serial,
                code=code,
                method=request.method,
                url=truncate_text(request.url, 200),
                key=key,
                origin=request.origin,
                write=request.write,
                reason=truncate_text(reason or message, 2000),
                message=truncate_text(message, 2000),
                rule=rule and truncate_text(rule, 200),
                remediation=remediation and truncate_text(remediation, 1000),
                audit_id=audit_id,
                is_open_websocket=request.kind == "socket" and not key,
            )
        )

    async def report_denial(
        self,
        request: models.Request,
        key: str,
        denial: models.Decision,
        code: ErrorCode = ErrorCode.DENIED,
        prefix: str = "",
    ) -> None:
        message, reason = prefix + denial.format_message(), prefix + denial.reason
        await self.report_stopped_request(
            request, key, code, message, denial.rule, denial.remediation, reason, denial.audit_id
        )


# mitmproxy runs each hook in a task that descends from the connection's task, so hooks inherit this.
current_run: ContextVar[RunState] = ContextVar("current_run")
