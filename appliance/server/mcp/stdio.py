"""Serves MCP on standard input and output."""

import os
import select
from contextlib import suppress
from typing import Any, override

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


class _StdinReader(anyio.AsyncFile[str]):
    """Reads on the event loop. The SDK's reader uses a thread, which adds latency and cannot be cancelled."""

    def __init__(self) -> None:
        self._descriptor = os.dup(0)
        self._buffer = bytearray()

    @override
    async def readline(self) -> str:
        search_offset = 0
        while (line_end := self._buffer.find(b"\n", search_offset) + 1) == 0:
            # epoll rejects a regular file, which is always readable.
            with suppress(PermissionError):
                await anyio.wait_readable(self._descriptor)
            search_offset = len(self._buffer)
            if not (chunk := os.read(self._descriptor, 65536)):
                line_end = search_offset
                break
            self._buffer += chunk
        line = self._buffer[:line_end].decode(errors="replace")
        del self._buffer[:line_end]
        return line


class _StdoutWriter(anyio.AsyncFile[str]):
    """Writes on the event loop. The SDK's writer switches to a thread twice for each response."""

    def __init__(self) -> None:
        self._descriptor = os.dup(1)
        # Redirects all other output to standard error, so that the client cannot parse it as a message.
        os.dup2(2, 1)

    @override
    async def write(self, text: str) -> int:
        remaining = memoryview(text.encode())
        while remaining:
            if not select.select([], [self._descriptor], [], 0)[1]:
                await anyio.wait_writable(self._descriptor)
            # A writable pipe accepts PIPE_BUF bytes without blocking.
            remaining = remaining[os.write(self._descriptor, remaining[: select.PIPE_BUF]) :]
        return len(text)

    @override
    async def flush(self) -> None:
        """Does nothing, because `write` is unbuffered."""


async def serve_stdio(server: Server[Any]) -> None:
    """Returns when the client closes standard input or output."""
    with suppress(ConnectionError):
        await serve_streams(server, _StdinReader(), _StdoutWriter())


async def serve_streams(
    server: Server[Any], input_stream: anyio.AsyncFile[str], output_stream: anyio.AsyncFile[str]
) -> None:
    async with stdio_server(input_stream, output_stream) as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())
