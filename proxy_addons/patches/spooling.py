"""Spools a large request body to disk, and sends it from there no faster than the server reads it.

mitmproxy either keeps a whole body in memory, or sends it before the `request` hook. Here that hook still
precedes the first byte, and the connection to the server.
"""

import time
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import override

from mitmproxy.proxy import events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import HttpLayer, HttpStream, SendHttp
from mitmproxy.proxy.layers.http._events import (
    ErrorCode,
    RequestData,
    RequestEndOfMessage,
    RequestHeaders,
    RequestProtocolError,
    ResponseData,
    ResponseEndOfMessage,
    ResponseHeaders,
    ResponseProtocolError,
    ResponseTrailers,
)
from mitmproxy.proxy.layers.http._hooks import HttpRequestHook, HttpResponseHeadersHook
from mitmproxy.proxy.layers.http._http2 import Http2Client

from appliance.config.limits import MIB
from proxy_addons.patches.backpressure import RequestWakeupWhenDrained
from proxy_addons.state.buffers import CHUNK_OVERHEAD_BYTES
from proxy_addons.state.flow import get_flow_state
from proxy_addons.state.request_body import RequestBody, iterate_replaced
from proxy_addons.state.run import current_run

MAX_DEFERRED_BYTES = MIB
_RESPONSE_EVENTS = (
    ResponseHeaders,
    ResponseData,
    ResponseTrailers,
    ResponseEndOfMessage,
    ResponseProtocolError,
)


class SpoolingHttpStream(HttpStream):
    request_body_buf: RequestBody  # type: ignore[assignment]
    _unsent_chunks: Iterator[bytes] | None = None
    _deferred_bytes = 0

    def __init__(self, context: Context, stream_id: int) -> None:
        super().__init__(context, stream_id)
        self.request_body_buf = RequestBody(current_run.get().config.state_dir)
        self._deferred_events: deque[events.Event] = deque()

    @cached_property
    def parent_layer(self) -> HttpLayer:
        parent = self.context.layers[self.context.layers.index(self) - 1]
        assert isinstance(parent, HttpLayer)
        return parent

    @override
    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, events.Wakeup):
            yield from self._send_next_chunk()
        elif not (self._unsent_chunks and isinstance(event, _RESPONSE_EVENTS)):
            yield from super()._handle_event(event)
        elif self._deferred_events and self._ends_sending(event):
            # The deferred response would report success for a truncated body.
            self._deferred_events.clear()
            yield from self._cancel_sending()
            message = "the server closed the connection before it had read the request body"
            error = ResponseProtocolError(self.stream_id, message, ErrorCode.GENERIC_SERVER_ERROR)
            yield from super()._handle_event(error)
        elif self._should_defer(event):
            self._deferred_events.append(event)
        else:
            yield from self._replay_deferred_events()
            if isinstance(event, ResponseProtocolError) and self.server_state == self.state_done:
                # The server has sent a complete response, and then stopped reading.
                yield from self._cancel_sending()
                yield from self.flow_done()
            else:
                yield from super()._handle_event(event)

    @override
    def state_consume_request_body(self, event: events.Event) -> CommandGenerator[None]:
        if not (isinstance(event, RequestEndOfMessage) and (spool := self.request_body_buf.spool)):
            yield from super().state_consume_request_body(event)
            return
        state = get_flow_state(self.flow)
        state.spooled_body = spool
        self.flow.request.timestamp_end = time.time()
        self.client_state = self.state_done
        yield HttpRequestHook(self.flow)
        if (yield from self.check_killed(True)):
            return
        if self.flow.response:
            self.flow.response.timestamp_start = time.time()
            yield HttpResponseHeadersHook(self.flow)
            if not (yield from self.check_killed(True)):
                yield from self.send_response()
        elif (yield from self.make_server_connection()):
            yield SendHttp(RequestHeaders(self.stream_id, self.flow.request, False), self.context.server)
            self._unsent_chunks = filter(None, iterate_replaced(spool, state.body_replacements))
            yield from self._send_next_chunk()

    @override
    def flow_done(self) -> CommandGenerator[None]:
        """A server may respond before it has read the body. Only an error status means that it never will."""
        assert self.flow.response
        if self._unsent_chunks and self.flow.response.status_code >= 400:
            yield from self._cancel_sending()
        if not self._unsent_chunks:
            yield from super().flow_done()

    def _ends_sending(self, event: events.Event) -> bool:
        """In HTTP/2, a server that has sent a complete response may decline the rest of the body."""
        is_error = isinstance(event, ResponseProtocolError) and self.context.server.alpn != b"h2"
        return is_error or not self.context.server.connected

    def _should_defer(self, event: events.Event) -> bool:
        """Chromium may close its connection after an early response, which would truncate the body."""
        if isinstance(event, ResponseHeaders):
            return event.response.status_code < 400
        if isinstance(event, ResponseData):
            self._deferred_bytes += len(event.data) + CHUNK_OVERHEAD_BYTES
        is_error = isinstance(event, ResponseProtocolError)
        return bool(self._deferred_events) and not is_error and self._deferred_bytes <= MAX_DEFERRED_BYTES

    def _replay_deferred_events(self) -> CommandGenerator[None]:
        while self._deferred_events:
            yield from super()._handle_event(self._deferred_events.popleft())

    def _is_sending(self) -> bool:
        return bool(self._unsent_chunks and self.flow.live and self.client_state == self.state_done)

    def _send_next_chunk(self) -> CommandGenerator[None]:
        if not (self._unsent_chunks and self._is_sending()):
            return
        if chunk := next(self._unsent_chunks, None):
            yield SendHttp(RequestData(self.stream_id, chunk), self.context.server)
            yield RequestWakeupWhenDrained(lambda: not (self._is_sending() and self._has_http2_backlog()))
            return
        self._unsent_chunks = None
        self.request_body_buf.clear()
        yield SendHttp(RequestEndOfMessage(self.stream_id), self.context.server)
        if self.server_state == self.state_done:
            yield from self.flow_done()
        yield from self._replay_deferred_events()

    def _cancel_sending(self) -> CommandGenerator[None]:
        self._unsent_chunks = None
        error = RequestProtocolError(self.stream_id, "the server did not read the body", ErrorCode.CANCEL)
        yield SendHttp(error, self.context.server)

    def _has_http2_backlog(self) -> bool:
        """Whether data waits for a free stream, or for the server's flow-control window."""
        client = self.parent_layer.connections[self.context.server].context.layers[-1]
        return isinstance(client, Http2Client) and (
            self.stream_id in client.stream_queue
            or bool(client.h2_conn.stream_buffers.get(client.our_stream_id.get(self.stream_id, 0)))
        )
