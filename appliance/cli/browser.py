"""The commands that start or connect to a browser: `mcp`, `serve` and `browse`."""

import asyncio
import base64
import socket
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from appliance.auth import tokens
from appliance.cli import common
from appliance.config.settings import Settings
from appliance.core import lazy_imports, logs
from appliance.core.errors import ArtifactError, InputError, UnauthorizedError
from appliance.core.files import write_atomically


def serve_mcp(
    context: typer.Context,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="FUMEHOOD_TOKEN", help="The token to act as: its name, or with --connect its secret."
        ),
    ] = None,
    connect: Annotated[
        str | None, typer.Option(metavar="URL", help="Bridge to the gateway at this URL.")
    ] = None,
    login: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start each run from this saved login.")
    ] = None,
    approve_in_client: Annotated[
        bool,
        typer.Option(
            "--approve-in-client", help="Let the MCP client approve its own writes, through elicitation."
        ),
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log only warnings and errors.")] = False,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
) -> None:
    """Serve the six tools over MCP on standard input and output."""
    if connect:
        if approve_in_client:
            raise InputError(
                "--approve-in-client cannot be combined with --connect: a token's holder is not an approver.",
                "Run `fumehood console` on the gateway's host.",
            )
        if policy or site:
            raise InputError(
                "with --connect, the remote gateway has its own policy.",
                "Pass --policy and --site to `serve`.",
            )
        return _bridge_to_remote(connect, (token or "").strip(), login)
    settings, name = common.load_settings(context, config, policy, site), token or tokens.LOCAL_TOKEN_NAME
    if settings.cell_socket:
        from appliance.server.local import local_client

        handshake = local_client.Handshake(
            token=name, sites=settings.sites, login=login, approve_in_client=approve_in_client
        )
        return local_client.bridge_stdio(settings, handshake)

    logs.set_verbose(not quiet)

    async def serve_standalone() -> None:
        from appliance.approvals.client_approver import ClientApprover
        from appliance.gateway.gateway import Gateway
        from appliance.runs.caller import Caller

        lazy_imports.defer_package_init("mcp", "mcp.server")
        # Import in a worker thread while this thread waits for OPA to validate the policy.
        import_task = asyncio.create_task(
            asyncio.to_thread(import_module, "appliance.server.mcp.tool_server")
        )
        async with Gateway.open(settings) as gateway:
            approver = ClientApprover() if approve_in_client else None
            caller = Caller(gateway.tokens.get_by_name(name), login=login, approver=approver)
            if login:
                gateway.tokens.require_grant(caller.token, "login", login)
            await import_task
            from appliance.server.mcp import stdio, tool_server
            from appliance.server.operator import operator_service

            async with operator_service.serve_control_socket(gateway):
                await stdio.serve_stdio(tool_server.create_stdio_server(gateway, caller))

    return common.run_async(serve_standalone())


def _bridge_to_remote(url: str, secret: str, login: str | None) -> None:
    if not (secret.startswith(tokens.SECRET_PREFIX) and secret.isascii() and secret.isprintable()):
        raise UnauthorizedError(
            "--connect needs a token's secret.",
            "Set FUMEHOOD_TOKEN to the output of `fumehood token create`.",
        )
    from appliance.server.mcp import remote_bridge

    common.run_async(remote_bridge.bridge_to_remote(url, secret, login))


def serve_http(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The agent port (MCP and REST).")] = 8470,
    operator_host: Annotated[str, typer.Option(help="The address of the operator port.")] = "127.0.0.1",
    operator_port: Annotated[int, typer.Option(min=0, max=65535, help="The operator port.")] = 8471,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
) -> None:
    """Serve MCP and REST to agents with a token, and the operator API on a separate port."""
    from appliance.auth import operator_keys
    from appliance.gateway.gateway import Gateway

    settings = common.load_settings(context, config, policy, site)
    operator_keys.read_operator_keys(settings)
    logs.set_verbose()

    async def serve_until_stopped(agent_listener: socket.socket, operator_listener: socket.socket) -> None:
        async with Gateway.open(settings) as gateway:
            from appliance.server import listeners

            print(
                _format_banner(
                    settings, *map(listeners.get_listener_url, (agent_listener, operator_listener))
                ),
                file=sys.stderr,
            )
            await listeners.serve_http(gateway, agent_listener, operator_listener)

    with ExitStack() as stack:
        endpoints = (host, port, "--port"), (operator_host, operator_port, "--operator-port")
        common.run_async(
            serve_until_stopped(
                *(stack.enter_context(common.create_listener(*endpoint)) for endpoint in endpoints)
            )
        )


def _format_banner(settings: Settings, agent_url: str, operator_url: str) -> str:
    agent_url = common.format_published_url(agent_url, settings.published_agent_port)
    operator_url = common.format_published_url(operator_url, settings.published_operator_port)
    command = settings.operator_command
    stdio_command = (
        f"{command} mcp" if settings.cell_socket else f"FUMEHOOD_TOKEN=… fumehood mcp --connect {agent_url}"
    )
    return f"""Fumehood is running. To connect an agent:
  1. Create a token:    {command} token create my-agent
  2. Point it at        {agent_url}/mcp   (REST: {agent_url}/v1)
     with the header    Authorization: Bearer TOKEN
An MCP client that starts its own servers can run this instead:
                        {stdio_command}
To watch and approve:   {command} console
To check containment:   {command} selftest
Operator API:           {operator_url}   (key: {command} operator-key)"""


def browse_page(
    context: typer.Context,
    url: str,
    text: Annotated[bool, typer.Option("--text", help="Print the page as Markdown.")] = False,
    screenshot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save a PNG of the viewport.")
    ] = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Print one page's snapshot."""
    settings = common.load_settings(context, config, policy, site)
    result = common.run_gateway_command(
        settings, "browse", url=url, mode="text" if text else "tree", screenshot=bool(screenshot)
    )
    if as_json:
        common.print_json(result["fields"])
    else:
        print(result["text"])
    if screenshot:
        try:
            write_atomically(screenshot, base64.b64decode(result["image"]))
        except OSError as error:
            raise ArtifactError(
                f"cannot write {screenshot}: {error.strerror}.", "Choose another path."
            ) from error
