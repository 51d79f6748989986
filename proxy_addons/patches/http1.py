"""Reads HTTP/1 as Chromium does: normalizes responses, skips 1xx and trailers, and limits the head size."""

import re
from typing import override

import h11
from h11._readers import ChunkedReader
from h11._receivebuffer import ReceiveBuffer
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http._base import ReceiveHttp
from mitmproxy.proxy.layers.http._http1 import Http1Client, Http1Connection, Http1Server

from appliance.config.limits import KIB, MIB
from appliance.core import urls
from proxy_addons.patches import http1_syntax
from proxy_addons.patches.backpressure import reset_connections
from proxy_addons.patches.streams import RetryableResponseError

_BLANK_LINES = re.compile(rb"[\r\n]+")
_HEAD_END = re.compile(rb"\n\r?\n")


class _HeadLimitedConnection(Http1Connection):
    MAX_HEAD_BYTES: int

    @override
    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        # Body data is consumed on arrival, so the buffer holds only headers or chunk framing.
        if isinstance(event, events.DataReceived) and self.buf and self._is_head_too_long(event.data):
            yield from self._fail_connection(f"its headers are longer than {self.MAX_HEAD_BYTES} bytes")
        else:
            yield from super()._handle_event(event)

    def _fail_connection(self, message: str) -> CommandGenerator[None]:
        self.buf, self.state = ReceiveBuffer(), self.done
        if self.stream_id:
            code = self.ReceiveProtocolError.code
            yield ReceiveHttp(self.ReceiveProtocolError(self.stream_id, message, code))
        yield commands.CloseConnection(self.conn)

    def _is_head_too_long(self, new_data: bytes) -> bool:
        if len(self.buf) + len(new_data) <= self.MAX_HEAD_BYTES:
            return False
        return len(self.buf) > self.MAX_HEAD_BYTES or not _HEAD_END.search(
            bytes(self.buf) + new_data, 0, self.MAX_HEAD_BYTES
        )


class PatchedHttp1Server(_HeadLimitedConnection, Http1Server):
    # Chromium allows URLs of 2 MiB.
    MAX_HEAD_BYTES = 4 * MIB


class PatchedHttp1Client(_HeadLimitedConnection, Http1Client):
    # Chromium's own limit.
    MAX_HEAD_BYTES = 256 * KIB
    _has_received_data = False
    _has_received_head = False

    @override
    def read_headers(self, event: events.ConnectionEvent) -> CommandGenerator[None]:
        is_closed = isinstance(event, events.ConnectionClosed)
        self._has_received_data |= not is_closed
        if not self.stream_id:
            yield from super().read_headers(event)
        elif is_closed and self._has_received_data and not self.buf:
            # A server may close an idle connection at the moment that it is reused.
            error, self.stream_id = RetryableResponseError(self.stream_id), None
            yield from super().read_headers(event)
            yield ReceiveHttp(error)
        else:
            try:
                head = self._extract_final_head(is_closed)
            except ValueError as head_error:
                yield from self._fail_connection(str(head_error))
                return
            if head:
                self.buf._data[:0] = head
                yield from super().read_headers(events.DataReceived(self.conn, b""))
            if is_closed:
                yield from self.state(event) if head else super().read_headers(event)

    @override
    def read_body(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(self.body_reader, ChunkedReader):
            self.body_reader = http1_syntax.LenientChunkedReader()  # type: ignore[assignment]
        if isinstance(event, events.ConnectionClosed) and self.conn in reset_connections:
            return self._fail_connection("the server reset the connection")
        if self.response and self.response_done and isinstance(event, events.DataReceived):
            return self._discard_stray_data()
        return super().read_body(event)

    def _discard_stray_data(self) -> CommandGenerator[None]:
        """Data after an early response, while the request is still being sent, forbids reuse."""
        assert self.response
        self.buf, self.response.headers["Connection"] = ReceiveBuffer(), "close"
        yield from ()

    def _extract_final_head(self, is_closed: bool) -> bytes | None:
        """Removes the next head from `buf`, and returns it normalized. Returns None if it is incomplete."""
        while self.buf:
            if blank_lines := _BLANK_LINES.match(self.buf._data):
                self.buf.maybe_extract_at_most(blank_lines.end())
                continue
            if not http1_syntax.STATUS_LINE_START.match(self.buf._data):
                return self._make_http09_head() if is_closed or len(self.buf) >= 8 else None
            if is_closed and not self.conn.tls:
                # Chromium accepts a truncated head only without TLS, where it is not protected anyway.
                truncated_head, self.buf = bytes(self.buf), ReceiveBuffer()
                self.buf += truncated_head.rstrip(b"\r\n") + b"\n\n"
            if (lines := self.buf.maybe_extract_lines()) is None:
                return None
            self._has_received_head = True
            status, head = http1_syntax.normalize_head(b"\n".join(lines))
            # mitmproxy would treat 103 Early Hints as the final response, and close on the real one.
            if status == 101 or not 100 <= status < 200:
                return head
        return None

    def _make_http09_head(self) -> bytes:
        """A response without a status line is accepted only on the scheme's default port."""
        assert self.request
        if self._has_received_head or self.request.port != urls.DEFAULT_PORTS[self.request.scheme]:
            raise ValueError("the response is not HTTP")
        return b"HTTP/1.0 200 OK\r\n\r\n"


class TrailerDiscardingReader(ChunkedReader):
    @override
    def __call__(self, buf: ReceiveBuffer) -> h11.Data | h11.EndOfMessage | None:
        """mitmproxy would raise on a trailer, and never end the body."""
        event = super().__call__(buf)
        return h11.EndOfMessage() if isinstance(event, h11.EndOfMessage) else event
