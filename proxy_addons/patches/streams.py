"""Patches the handling of one request and response: buffer limits, retries, revocation and errors."""

from typing import override

from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import HttpLayer, SendHttp
from mitmproxy.proxy.layers.http._events import (
    ErrorCode,
    RequestData,
    RequestEndOfMessage,
    RequestHeaders,
    RequestProtocolError,
    ResponseData,
    ResponseProtocolError,
)

from proxy_addons.patches.flow_control import FlowControlledHttpStream
from proxy_addons.state.buffers import (
    buffer_accountant,
    format_buffer_limit_message,
    format_spool_limit_message,
)
from proxy_addons.state.flow import get_flow_state, get_request_content
from proxy_addons.state.run import current_run

MAX_RETRIES = 3


class RetryableResponseError(ResponseProtocolError):
    """The server was closing the connection, or refused the stream. Chromium itself would retry."""

    def __init__(self, stream_id: int) -> None:
        super().__init__(stream_id, "the server sent no response", ErrorCode.GENERIC_SERVER_ERROR)


class PatchedHttpStream(FlowControlledHttpStream):
    _retry_count = 0

    def count_buffered_bytes(self) -> int:
        bodies = (
            message.raw_content or b"" for message in (self.flow.request, self.flow.response) if message
        )
        request_bytes = len(self.request_body_buf) - self.request_body_buf.count_spooled_bytes()
        return request_bytes + len(self.response_body_buf) + sum(map(len, bodies))

    @override
    def handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, RequestProtocolError):
            get_flow_state(self.flow).abandoned.set()
        elif isinstance(event, ResponseProtocolError):
            may_fall_back = event.code is ErrorCode.HTTP_1_1_REQUIRED and self._is_retryable()
            if event.code.http_status_code() is None and not may_fall_back:
                # mitmproxy would close without a response, and Chromium would then resend a write.
                event.code = ErrorCode.GENERIC_SERVER_ERROR
        yield from super().handle_event(event)
        if not isinstance(event, events.Start) and not self.flow.live:
            self._release_bodies()

    @override
    def handle_protocol_error(
        self, event: RequestProtocolError | ResponseProtocolError
    ) -> CommandGenerator[None]:
        if not (isinstance(event, RetryableResponseError) and self._is_retryable()):
            yield from super().handle_protocol_error(event)
        elif (yield from self.make_server_connection()):
            self._retry_count += 1
            yield SendHttp(RequestHeaders(self.stream_id, self.flow.request, True), self.context.server)
            yield SendHttp(RequestEndOfMessage(self.stream_id), self.context.server)

    @override
    def make_server_connection(self) -> CommandGenerator[bool]:
        _remove_closed_connections(self.parent_layer)
        if not (yield from super().make_server_connection()):
            return False
        if get_flow_state(self.flow).is_revoked:
            yield from self.handle_protocol_error(RetryableResponseError(self.stream_id))
            return False
        layer = self.parent_layer.connections[self.context.server]
        get_flow_state(self.flow).outbound_connection = getattr(
            layer, "tunnel_connection", self.context.server
        )
        return True

    @override
    def check_body_size(self, request: bool) -> CommandGenerator[bool]:
        state = get_flow_state(self.flow)
        # Set in advance for the `error` hook, which the base method fires only if the body is too large.
        state.is_body_too_large = True
        state.is_body_too_large = yield from super().check_body_size(request)
        return state.is_body_too_large

    @override
    def state_consume_request_body(self, event: events.Event) -> CommandGenerator[None]:
        if not isinstance(event, RequestData):
            yield from super().state_consume_request_body(event)
        elif message := self._buffer_request_data(event.data):
            yield from self._reject_stream(ErrorCode.REQUEST_TOO_LARGE, message)
        else:
            yield from self.check_body_size(True)

    @override
    def state_consume_response_body(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, ResponseData) and not buffer_accountant.admit_chunk(len(event.data), self):
            yield from self._reject_stream(ErrorCode.RESPONSE_TOO_LARGE)
        else:
            yield from super().state_consume_response_body(event)

    @override
    def state_stream_response_body(self, event: events.Event) -> CommandGenerator[None]:
        """HTTP/1 needs no check, since backpressure from Chromium limits reads from the server."""
        if (
            isinstance(event, ResponseData)
            and self.flow.request.is_http2
            and not buffer_accountant.admit_chunk(len(event.data))
        ):
            yield from self._reject_stream(ErrorCode.RESPONSE_TOO_LARGE)
        else:
            yield from super().state_stream_response_body(event)

    def _buffer_request_data(self, data: bytes) -> str | None:
        """Returns the reason why `data` cannot be held, if it cannot."""
        limits = current_run.get().config.limits
        try:
            self.request_body_buf += data
        except OSError as error:
            return f"its body cannot be spooled: {error.strerror}. An operator must check state_dir."
        if self.request_body_buf.spool:
            is_admitted = buffer_accountant.admit_spooled_body(self.request_body_buf)
            return None if is_admitted else format_spool_limit_message(limits)
        return None if buffer_accountant.admit_chunk(len(data), self) else format_buffer_limit_message(limits)

    def _is_retryable(self) -> bool:
        """A write or an approved request is never resent, even if the server reports it unprocessed."""
        state = get_flow_state(self.flow)
        is_sent_once = (
            not state.allowed or state.allowed.request.write or state.is_approved or state.is_revoked
        )
        has_body = get_request_content(self.flow)
        return not (is_sent_once or has_body or self.flow.response) and self._retry_count < MAX_RETRIES

    def _release_bodies(self) -> None:
        """mitmproxy retains some finished streams, with their bodies, until the connection closes."""
        self.request_body_buf.clear()
        self.response_body_buf.clear()
        get_flow_state(self.flow).spooled_body = None
        for message in filter(None, (self.flow.request, self.flow.response)):
            message.raw_content = b""

    def _reject_stream(self, code: ErrorCode, message: str | None = None) -> CommandGenerator[None]:
        """Ends only this stream, because Chromium would resend the writes of a closed connection."""
        message = message or format_buffer_limit_message(current_run.get().config.limits)
        get_flow_state(self.flow).buffer_error = message
        if code is ErrorCode.RESPONSE_TOO_LARGE:
            yield SendHttp(
                RequestProtocolError(self.stream_id, message, ErrorCode.CANCEL), self.context.server
            )
        yield from self.handle_protocol_error(ResponseProtocolError(self.stream_id, message, code))
        self.client_state = self.state_errored


def _remove_closed_connections(layer: HttpLayer) -> None:
    """mitmproxy retains each closed connection, and repeats its error, until the client disconnects."""
    closed = [connection for connection in layer.connections if connection.state is ConnectionState.CLOSED]
    in_use = (
        {layer.context.client, *(stream.context.server for stream in layer.streams.values())}
        if closed
        else ()
    )
    for connection in closed:
        connection.error = None
        if connection.timestamp_end and connection not in in_use:
            del layer.connections[connection]
