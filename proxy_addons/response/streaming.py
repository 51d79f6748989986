"""Streams each response to Chromium, and aborts one that exceeds limits.max_body_bytes."""

import asyncio
import socket
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from mitmproxy import http
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.net.http.http1 import expected_http_body_size

from appliance.core import tasks
from appliance.core.errors import ErrorCode
from proxy_addons.state.buffers import format_body_limit_message
from proxy_addons.state.flow import AllowedRequest, get_flow_state, get_outbound_connection, kill_flow
from proxy_addons.state.run import RunState, current_run

_ZERO_LINGER = struct.pack("ii", 1, 0)
type ChunkTransform = Callable[[bytes], Iterable[bytes]]
"""An empty argument marks the end of the body."""


class ResponseAbortedError(Exception):
    """Raised by a `ChunkTransform` to end the response as incomplete."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class ResponseStreamer:
    def __init__(self, server: Proxyserver) -> None:
        self._server = server

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if (
            not (allowed := get_flow_state(flow).allowed)
            or not flow.response
            or flow.response.status_code == 101
        ):
            return
        flow.response.stream = self.create_stream(flow, allowed)
        if flow.response.is_http2:
            use_chunked_encoding_if_needed(flow.request, flow.response)

    def create_stream(
        self, flow: http.HTTPFlow, allowed: AllowedRequest, transform: ChunkTransform = lambda chunk: [chunk]
    ) -> ChunkTransform:
        """Returns a value for `Response.stream`. The size limit applies before and after `transform`."""
        run = current_run.get()
        max_bytes, received_bytes, sent_bytes = run.config.limits.max_body_bytes, 0, 0

        def require_within_limit(byte_count: int) -> None:
            if byte_count > max_bytes:
                raise ResponseAbortedError(ErrorCode.LIMIT, format_body_limit_message(run.config.limits))

        def stream_chunk(chunk: bytes) -> Iterator[bytes]:
            nonlocal received_bytes, sent_bytes
            if get_flow_state(flow).is_killed:
                return
            try:
                require_within_limit(received_bytes := received_bytes + len(chunk))
                # An empty chunk would end a chunked body.
                for output in filter(None, transform(chunk)):
                    require_within_limit(sent_bytes := sent_bytes + len(output))
                    yield output
            except ResponseAbortedError as error:
                kill_flow(flow)
                tasks.start_background(self._abort_response(run, flow, allowed, error))

        return stream_chunk

    def response(self, flow: http.HTTPFlow) -> None:
        """Chromium ignores trailers, and mitmproxy raises when it converts one from HTTP/2 to HTTP/1."""
        if flow.response:
            flow.response.trailers = None

    async def _abort_response(
        self, run: RunState, flow: http.HTTPFlow, allowed: AllowedRequest, error: ResponseAbortedError
    ) -> None:
        await run.report_stopped_request(allowed.request, allowed.key, error.code, str(error))
        handler = self._server.connections.get(flow.client_conn.id)
        if not flow.request.is_http2:
            self._reset_client_connection(flow)
        elif handler and (outbound := get_outbound_connection(flow)) in handler.transports:
            handler.close_connection(outbound)

    def error(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        is_streaming = response is not None and bool(response.stream) and not flow.request.is_http2
        if is_streaming and expected_http_body_size(flow.request, response) == -1:
            self._reset_client_connection(flow)

    def _reset_client_connection(self, flow: http.HTTPFlow) -> None:
        """Chromium would treat a normal close as the end of a body that has no framing."""
        handler = self._server.connections.get(flow.client_conn.id)
        client = handler.transports.get(handler.client) if handler else None
        if client and isinstance(client.writer, asyncio.StreamWriter):
            # The socket may already be closed.
            with suppress(OSError):
                client_socket = client.writer.get_extra_info("socket")
                client_socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _ZERO_LINGER)
            client.writer.transport.abort()


def use_chunked_encoding_if_needed(request: http.Request, response: http.Response) -> None:
    """In HTTP/1, a truncated body with no framing would look like a complete one."""
    if not request.is_http2 and expected_http_body_size(request, response) == -1:
        response.headers["Transfer-Encoding"] = "chunked"
