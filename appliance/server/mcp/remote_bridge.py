"""`fumehood mcp --connect`: serves MCP on stdio, and forwards each call to a remote gateway over HTTP."""

from importlib.metadata import version
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server

from appliance.core import urls
from appliance.core.errors import ClosedError, ErrorCode, FumehoodError, InputError, make_error
from appliance.server.mcp import stdio

CONNECT_TIMEOUT_SECONDS = 10


async def bridge_to_remote(url: str, secret: str, login: str | None) -> None:
    if not url.lower().startswith(("http://", "https://")) or not urls.parse_origin(url):
        raise InputError("--connect takes the gateway's URL.", "Write it like http://127.0.0.1:8470.")
    endpoint = url.rstrip("/").removesuffix("/mcp") + "/mcp"
    # The gateway applies a timeout to every call, so the bridge needs only a connect timeout.
    timeout = httpx2.Timeout(None, connect=CONNECT_TIMEOUT_SECONDS)
    headers = {"Authorization": f"Bearer {secret}"}
    # Plain HTTP bypasses the environment's proxy, which could read the token, even for a loopback URL.
    async with httpx2.AsyncClient(headers=headers, timeout=timeout, mounts={"http://": None}) as http:
        if gateway_error := await _probe_gateway(http, endpoint):
            raise gateway_error
        transport = streamable_http_client(endpoint, http_client=http, keep_open_on_network_error=True)
        async with Client(transport) as gateway_client:

            async def list_tools(_: Any, __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
                return types.ListToolsResult(tools=(await gateway_client.list_tools()).tools)

            async def call_tool(_: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
                arguments = params.arguments or {}
                if login and params.name == "browser_open" and not arguments.get("login"):
                    arguments["login"] = login
                try:
                    result = await gateway_client.call_tool(params.name, arguments)
                    return types.CallToolResult(content=result.content, is_error=result.is_error)
                except MCPError as error:
                    transport_error = ClosedError(
                        f"the call got no response from the gateway ({error}).",
                        "Take a snapshot before you repeat it.",
                    )
                    text = str(await _probe_gateway(http, endpoint) or transport_error)
                    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)

            await stdio.serve_stdio(
                Server(
                    "fumehood", version=version("fumehood"), on_list_tools=list_tools, on_call_tool=call_tool
                )
            )


async def _probe_gateway(http: httpx2.AsyncClient, endpoint: str) -> FumehoodError | None:
    """Returns the error that any call would get, or None. A usable endpoint responds to GET with 405."""
    display_url = urls.strip_userinfo(endpoint)
    try:
        response = await http.get(endpoint, timeout=CONNECT_TIMEOUT_SECONDS)
        if response.status_code == 405:
            return None
        return make_error(ErrorCode(response.json()["code"]), response.json()["message"])
    except httpx2.HTTPError as error:
        return ClosedError(
            f"cannot reach {display_url}: {error or type(error).__name__}.",
            "Check that the gateway is running.",
        )
    except ValueError, KeyError, TypeError:
        return InputError(f"the server at {display_url} is not a Fumehood gateway.", "Check the URL.")
