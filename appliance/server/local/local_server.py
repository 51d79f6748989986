"""The server of the local socket. It has no authentication: access to `state_dir` implies operator access."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, override

import anyio

from appliance.approvals.client_approver import ClientApprover
from appliance.control.control_socket import ControlResponse
from appliance.core import tasks
from appliance.core.errors import ClosedError, FumehoodError
from appliance.gateway.gateway import Gateway
from appliance.policy import sites
from appliance.runs.caller import Caller
from appliance.server.local import local_client
from appliance.server.local.commands import COMMANDS
from appliance.server.local.local_client import Handshake
from appliance.server.mcp import stdio, tool_server
from appliance.server.request_bodies import MAX_BODY_BYTES

_connection_ids = itertools.count(1)


class _SocketFile(anyio.AsyncFile[str]):
    """Adapts a socket connection to the file interface of the MCP SDK's stdio transport."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @override
    async def readline(self) -> str:
        with suppress(ConnectionError, ValueError):
            return (await self._reader.readline()).decode(errors="replace")
        return ""

    @override
    async def write(self, text: str) -> int:
        self._writer.write(text.encode())
        return len(text)

    @override
    async def flush(self) -> None:
        with suppress(ConnectionError):
            await self._writer.drain()


@asynccontextmanager
async def serve_local_socket(gateway: Gateway) -> AsyncIterator[None]:
    path = local_client.get_socket_path(gateway.settings)
    server = await asyncio.start_unix_server(
        partial(_handle_connection, gateway), path, limit=4 * MAX_BODY_BYTES
    )
    try:
        yield
    finally:
        server.close()
        server.close_clients()


async def _handle_connection(
    gateway: Gateway, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    stream, caller = _SocketFile(reader, writer), None
    try:
        handshake = Handshake.model_validate_json(await stream.readline())
        caller = Caller(
            gateway.tokens.get_by_name(handshake.token),
            next(_connection_ids),
            sites.compile_run_sites(handshake.sites),
            handshake.login,
            ClientApprover() if handshake.approve_in_client else None,
        )
        if handshake.login:
            gateway.tokens.require_grant(caller.token, "login", handshake.login)
        result = (
            await _run_until_disconnect(
                COMMANDS[handshake.command](gateway, caller, **handshake.arguments), reader
            )
            if handshake.command
            else {}
        )
        await stream.write(ControlResponse(result=result).model_dump_json() + "\n")
        if not handshake.command:
            await stdio.serve_streams(tool_server.create_stdio_server(gateway, caller), stream, stream)
    except FumehoodError as error:
        await stream.write(ControlResponse(code=error.code, message=error.message).model_dump_json() + "\n")
    finally:
        if caller:
            gateway.runs.end_runs_of(caller)
        writer.close()


async def _run_until_disconnect(
    command: Coroutine[Any, Any, dict[str, Any]], reader: asyncio.StreamReader
) -> dict[str, Any]:
    """Cancels `command` if the client disconnects."""
    if (result := await tasks.run_unless(reader.read(1), command)) is None:
        raise ClosedError("the client disconnected before the command finished.")
    return result
