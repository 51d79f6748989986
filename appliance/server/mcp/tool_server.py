"""Builds the MCP server that exposes the tools, independent of its transport."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from appliance.core.errors import FumehoodError
from appliance.gateway.gateway import Gateway
from appliance.runs.caller import Caller
from appliance.server.mcp.elicitation import ElicitationHandler
from appliance.tools import catalog

type RequestContext = ServerRequestContext[Any]
type CallHandler = Callable[
    [RequestContext, types.CallToolRequestParams], Awaitable[types.CallToolResult | types.InputRequiredResult]
]


@cache
def _build_tool_list() -> list[types.Tool]:
    return [
        types.Tool(
            name=tool.name,
            description=tool.get_description(),
            input_schema=tool.get_input_schema(),
            annotations=types.ToolAnnotations(read_only_hint=True)
            if tool.read_only
            else types.ToolAnnotations(destructive_hint=tool.destructive),
        )
        for tool in catalog.TOOLS.values()
    ]


def create_server(gateway: Gateway, get_caller: Callable[[RequestContext], Caller]) -> Server[Any]:
    return _build_server(lambda context, params: _call_tool(gateway, get_caller(context), params))


def create_stdio_server(gateway: Gateway, caller: Caller) -> Server[Any]:
    """Returns a server for one connection, all of whose calls are from `caller`."""
    if not caller.approver:
        return create_server(gateway, lambda _: caller)
    handler = ElicitationHandler(gateway, caller.approver, partial(_call_tool, gateway, caller))
    return _build_server(handler.handle_call)


def _build_server(on_call_tool: CallHandler) -> Server[Any]:
    async def list_tools(_: RequestContext, __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_build_tool_list())

    server = Server(
        "fumehood", version=version("fumehood"), on_list_tools=list_tools, on_call_tool=on_call_tool
    )
    # The SDK's default middleware traces each call, and Fumehood collects no traces.
    server.middleware.clear()
    return server


async def _call_tool(
    gateway: Gateway, caller: Caller, params: types.CallToolRequestParams
) -> types.CallToolResult:
    try:
        reply = await catalog.call_tool(gateway.runs, caller, params.name, params.arguments or {})
    except FumehoodError as error:
        note = caller.approver and caller.approver.explain_denial(error.rule)
        text = f"{error}\nnote: {note}" if note else str(error)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
    images = [types.ImageContent(data=image.data, mime_type=image.mime_type) for image in reply.images or []]
    return types.CallToolResult(content=[types.TextContent(text=reply.render_text()), *images])
