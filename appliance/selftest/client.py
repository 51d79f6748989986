"""A scripted agent's connection to a real `fumehood mcp`."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, StdioServerParameters
from mcp_types import TextContent

from appliance.core.errors import ErrorCode, make_error

type ToolCaller = Callable[[str, dict[str, Any]], Awaitable[str]]
"""Calls a tool, and returns the text of its reply or of its error."""


async def run_script[T](
    script: Callable[[ToolCaller], Awaitable[T]], options: list[str], environment: dict[str, str]
) -> T:
    """Runs `script` against a new `fumehood mcp` process. Raises if `browser_open` fails."""
    command = ["-P", "-m", "appliance", "mcp", "--quiet", *options]
    async with Client(StdioServerParameters(command=sys.executable, args=command, env=environment)) as client:

        async def call_tool(tool: str, arguments: dict[str, Any]) -> str:
            result = await client.call_tool(tool, arguments)
            return "\n".join(part.text for part in result.content if isinstance(part, TextContent))

        code, _, message = (await call_tool("browser_open", {})).partition(": ")
        if code not in ErrorCode:
            return await script(call_tool)
    raise make_error(ErrorCode(code), message)
