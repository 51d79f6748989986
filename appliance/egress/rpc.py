"""Bidirectional requests, responses and notifications over one channel."""

import asyncio
import itertools
import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from appliance.core import tasks
from appliance.core.channel import Channel
from appliance.core.errors import ClosedError
from appliance.egress.messages import Envelope, HandlerFailed, Message

log = logging.getLogger(__name__)
MAX_MESSAGE_BYTES = 192 * 1024
type Handler = Callable[[Message, list[int]], Awaitable[Message]]


class RpcHandlerError(ClosedError):
    """The peer's handler raised, so the request may be partly applied. The connection remains usable."""


class RpcConnection:
    def __init__(self, sock: socket.socket) -> None:
        self._channel = Channel(sock, MAX_MESSAGE_BYTES)
        self._request_ids = itertools.count()
        self._pending_responses: dict[int, asyncio.Future[Message | HandlerFailed | None]] = {}

    async def request(self, message: Message, fds: Sequence[int] = ()) -> Message:
        """Raises ConnectionError if the peer has disconnected, and RpcHandlerError if its handler raised."""
        request_id = next(self._request_ids)
        future = self._pending_responses[request_id] = asyncio.get_running_loop().create_future()
        try:
            await self._send_envelope(Envelope(body=message, request_id=request_id), fds)
            response: Message | HandlerFailed | None = await future
        finally:
            del self._pending_responses[request_id]
        if response is None:
            raise ConnectionError("the RPC connection is closed")
        if isinstance(response, HandlerFailed):
            raise RpcHandlerError(
                f"the gateway's handler for the internal request '{message.type}' failed.",
                "An operator must check the gateway's log.",
            )
        return response

    async def notify(self, message: Message) -> None:
        await self._send_envelope(Envelope(body=message))

    async def serve(self, handler: Handler) -> None:
        """Runs `handler` in a new task for each request and notification, until the peer disconnects."""
        try:
            while True:
                data, fds = await self._channel.receive(max_fds=1)
                envelope = Envelope.model_validate_json(data)
                if envelope.response_to is not None:
                    if future := self._pending_responses.get(envelope.response_to):
                        tasks.resolve_future(future, envelope.body)
                elif not isinstance(envelope.body, HandlerFailed):
                    tasks.start_background(
                        self._run_handler(handler, envelope.body, fds, envelope.request_id)
                    )
        except ConnectionError:
            return
        finally:
            self._channel.close()
            for future in self._pending_responses.values():
                tasks.resolve_future(future, None)

    async def _run_handler(
        self, handler: Handler, message: Message, fds: list[int], request_id: int | None
    ) -> None:
        try:
            await self._send_response(await handler(message, fds), request_id)
        except Exception:
            log.exception("the RPC handler for '%s' failed", message.type)
            await self._send_response(HandlerFailed(), request_id)

    async def _send_response(self, body: Message | HandlerFailed, request_id: int | None) -> None:
        if request_id is not None:
            # A peer that has disconnected no longer waits for the response.
            with suppress(ConnectionError):
                await self._send_envelope(Envelope(body=body, response_to=request_id))

    async def _send_envelope(self, envelope: Envelope, fds: Sequence[int] = ()) -> None:
        await self._channel.send(envelope.model_dump_json().encode(), fds)
