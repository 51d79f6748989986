"""Serves the agent port and the operator port of `fumehood serve`, and shuts them down gracefully."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import override

import uvicorn
from fastapi import FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.routing import Route

from appliance.auth.tokens import TokenStore
from appliance.config.settings import Settings
from appliance.core import tasks, urls
from appliance.gateway.gateway import Gateway
from appliance.runs.caller import Caller
from appliance.server import access_control, base_app, health_routes, request_bodies
from appliance.server.local import local_server
from appliance.server.mcp import tool_server
from appliance.server.mcp.cancellation import CancellationEndpoint, CancellationRegistry
from appliance.server.operator import metrics, operator_app, operator_service
from appliance.server.rest import checkpoint_routes, file_routes, tool_routes

# Runs are closed before the servers stop, so this only has to cover sending the last responses.
SHUTDOWN_TIMEOUT_SECONDS = 2
# An agent may be idle for long between calls, and a call is lost if its connection closes as it is reused.
KEEP_ALIVE_TIMEOUT_SECONDS = 120
_LOOPBACK_BY_WILDCARD_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _Server(uvicorn.Server):
    @contextmanager
    @override
    def capture_signals(self) -> Iterator[None]:
        """Installs no signal handlers, because the CLI has its own."""
        yield


async def serve_http(
    gateway: Gateway, agent_listener: socket.socket, operator_listener: socket.socket
) -> None:
    """Serves both ports until it is cancelled, then drains the calls in progress."""
    allowed_hosts = _get_allowed_hosts(gateway.settings, agent_listener, operator_listener)
    agent_app, mcp_sessions = _create_agent_app(gateway, allowed_hosts)
    apps = {agent_listener: agent_app, operator_listener: _create_operator_app(gateway, allowed_hosts)}
    health_router = health_routes.create_router(gateway)
    for app in apps.values():
        app.include_router(health_router)
    servers = {listener: _create_server(app) for listener, app in apps.items()}
    async with (
        mcp_sessions.run(),
        operator_service.serve_control_socket(gateway, get_listener_url(operator_listener)),
        AsyncExitStack() as stack,
    ):
        if gateway.settings.cell_socket:
            await stack.enter_async_context(local_server.serve_local_socket(gateway))
        server_tasks = [tasks.start_task(server.serve([listener])) for listener, server in servers.items()]
        try:
            await tasks.wait_for_first(*server_tasks)
        except asyncio.CancelledError:
            # A second signal cancels the drain.
            with suppress(asyncio.CancelledError):
                await gateway.runs.drain()
            await gateway.runs.stop()
        for server in servers.values():
            server.should_exit = True
        await asyncio.gather(*server_tasks)


@asynccontextmanager
async def serve_standalone_console(
    settings: Settings, tokens: TokenStore, listener: socket.socket
) -> AsyncIterator[None]:
    """Serves the operator API on `listener` for gateways that open no port, such as `fumehood mcp`."""
    server = _create_server(operator_app.create_app(settings, tokens, set(), lambda: None))
    server_task = tasks.start_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await server_task


def get_listener_url(listener: socket.socket) -> str:
    """Returns the URL at which a client on this machine reaches `listener`."""
    host, port, *_ = listener.getsockname()
    return f"http://{urls.canonicalize_host(_LOOPBACK_BY_WILDCARD_ADDRESS.get(host, host))}:{port}"


def _get_allowed_hosts(settings: Settings, *listeners: socket.socket) -> set[str]:
    """Omits loopback hosts, since every port of a host in the result is an allowed `Origin`."""
    bound_hosts = {urls.canonicalize_host(listener.getsockname()[0]) for listener in listeners}
    return {*settings.allowed_hosts, *bound_hosts} - {*access_control.LOOPBACK_HOSTS, "0.0.0.0", "[::]"}


def _create_agent_app(
    gateway: Gateway, allowed_hosts: set[str]
) -> tuple[FastAPI, StreamableHTTPSessionManager]:
    """Returns the app and its MCP session manager, which must be running while the app is served."""
    mcp_server, cancellations = tool_server.create_server(gateway, _get_caller), CancellationRegistry()
    mcp_server.middleware.append(cancellations.run_cancellable)
    mcp_sessions = StreamableHTTPSessionManager(
        mcp_server,
        stateless=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=request_bodies.MAX_BODY_BYTES,
    )
    app = base_app.create_app(
        "Fumehood", allowed_hosts, lambda secret: Caller(gateway.tokens.authenticate(secret))
    )
    mcp_endpoint = CancellationEndpoint(StreamableHTTPASGIApp(mcp_sessions), cancellations)
    app.router.routes += [Route(path, mcp_endpoint) for path in ("/mcp", "/mcp/")]
    app.include_router(tool_routes.create_router(gateway))
    app.include_router(file_routes.create_router(gateway))
    app.include_router(checkpoint_routes.create_router(gateway))
    return app, mcp_sessions


def _create_operator_app(gateway: Gateway, allowed_hosts: set[str]) -> FastAPI:
    app = operator_app.create_app(gateway.settings, gateway.tokens, allowed_hosts, gateway.runs.check_tokens)
    app.include_router(metrics.create_router(gateway))
    return app


def _get_caller(context: tool_server.RequestContext) -> Caller:
    assert context.request
    caller: Caller = context.request.state.caller
    return caller


def _create_server(app: FastAPI) -> _Server:
    # uvicorn warns about each malformed request, which would let an unauthenticated client flood the log.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_TIMEOUT_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = app.state.server = _Server(config)
    return server
