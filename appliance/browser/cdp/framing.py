"""The framing of CDP over a pipe: each JSON message ends with a NUL byte."""

import asyncio
from collections.abc import Callable
from typing import cast, override

from appliance.config.limits import MIB

MAX_MESSAGE_BYTES = 128 * MIB


class FramedConnection(asyncio.Protocol):
    """Aborts the connection when a message exceeds `MAX_MESSAGE_BYTES`."""

    def __init__(
        self,
        on_messages: Callable[[list[bytes]], None],
        on_lost: Callable[[], None],
        upstream: FramedConnection | None = None,
    ) -> None:
        """Reading from `upstream` pauses while this connection's write buffer is full."""
        self._on_messages = on_messages
        self._on_lost = on_lost
        self._upstream = upstream
        self._transport: asyncio.Transport | None = None
        self._partial_message = bytearray()

    def write_messages(self, messages: list[bytes]) -> None:
        if messages and self._transport and not self._transport.is_closing():
            self._transport.write(b"\0".join([*messages, b""]))

    def abort(self) -> None:
        if self._transport:
            self._transport.abort()

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    @override
    def data_received(self, data: bytes) -> None:
        *messages, remainder = data.split(b"\0")
        if messages:
            messages[0], self._partial_message = bytes(self._partial_message) + messages[0], bytearray()
            self._on_messages(messages)
        self._partial_message += remainder
        if len(self._partial_message) > MAX_MESSAGE_BYTES:
            self.abort()

    @override
    def pause_writing(self) -> None:
        if self._upstream and self._upstream._transport:
            self._upstream._transport.pause_reading()

    @override
    def resume_writing(self) -> None:
        if self._upstream and self._upstream._transport:
            self._upstream._transport.resume_reading()

    @override
    def connection_lost(self, _: Exception | None) -> None:
        self._transport = None
        self._on_lost()
