"""Applies `notifications/cancelled` from 2025 MCP clients over HTTP, which the SDK's stateless mode drops.

A request id is unique only within one client. So the response to `initialize` carries a random
Mcp-Session-Id, which the client repeats. It only scopes request ids: any value is accepted, on any replica.
"""

import asyncio
import secrets
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import pydantic_core
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, REQUEST_CANCELLED
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from appliance.core import tasks

MAX_UNMATCHED_CANCELLATIONS = 4096


class CancellationRegistry:
    def __init__(self) -> None:
        self._key_by_cancel_future: dict[asyncio.Future[None], int] = {}
        self._unmatched_keys: dict[int, None] = {}
        """Cancellations that matched no call. One may precede its call, which uses another connection."""

    def cancel(self, scope: Scope, request_id: Hashable) -> None:
        key = _compute_call_key(scope, request_id)
        matches = [
            cancelled for cancelled, running_key in self._key_by_cancel_future.items() if running_key == key
        ]
        for cancelled in matches:
            tasks.resolve_future(cancelled, None)
        # Without a session id, a later client of the same token may reuse the request id.
        if not matches and MCP_SESSION_ID_HEADER in Headers(scope=scope):
            self._unmatched_keys[key] = None
            if len(self._unmatched_keys) > MAX_UNMATCHED_CANCELLATIONS:
                del self._unmatched_keys[next(iter(self._unmatched_keys))]

    async def run_cancellable(self, ctx: ServerRequestContext[Any], call_next: CallNext) -> HandlerResult:
        """MCP server middleware that aborts a tool call when `cancel` receives its request id."""
        if ctx.method != "tools/call" or not ctx.request:
            return await call_next(ctx)
        key, cancelled = _compute_call_key(ctx.request.scope, ctx.request_id), asyncio.Future[None]()

        async def call_handler() -> HandlerResult:
            return await call_next(ctx)

        self._key_by_cancel_future[cancelled] = key
        try:
            if (
                key not in self._unmatched_keys
                and (result := await tasks.run_unless(cancelled, call_handler())) is not None
            ):
                return result
        finally:
            del self._key_by_cancel_future[cancelled]
        raise MCPError(REQUEST_CANCELLED, "Request cancelled")


class CancellationEndpoint:
    """Wraps the SDK's HTTP transport, and reads each message as the transport receives it."""

    def __init__(self, transport: ASGIApp, registry: CancellationRegistry) -> None:
        self._transport = transport
        self._registry = registry

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, method = bytearray(), None

        async def receive_and_inspect() -> Message:
            nonlocal method
            message = await receive()
            body.extend(message.get("body", b""))
            if message["type"] == "http.request" and not message.get("more_body"):
                # The transport rejects a malformed message itself.
                with suppress(ValueError, LookupError, TypeError):
                    parsed = pydantic_core.from_json(body)
                    if (method := parsed["method"]) == "notifications/cancelled":
                        self._registry.cancel(scope, parsed["params"]["requestId"])
            return message

        async def send_with_session_id(message: Message) -> None:
            if method == "initialize" and message["type"] == "http.response.start":
                MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = secrets.token_hex(16)
            await send(message)

        await self._transport(scope, receive_and_inspect, send_with_session_id)


def _compute_call_key(scope: Scope, request_id: Hashable) -> int:
    """Returns a hash, so that a stored key has a fixed size whatever the client sends."""
    session_id = Headers(scope=scope).get(MCP_SESSION_ID_HEADER)
    return hash(repr((scope["state"]["caller"].token.id, session_id, str(request_id))))
