"""Reads an HTTP/2 response no faster than Chromium does. mitmproxy grants each server a window of 2 GiB."""

from dataclasses import dataclass
from typing import override

from h2.config import H2Configuration
from mitmproxy.proxy import events
from mitmproxy.proxy.commands import SendData
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import SendHttp
from mitmproxy.proxy.layers.http._base import HttpEvent
from mitmproxy.proxy.layers.http._http2 import Http2Client, Http2Server
from mitmproxy.proxy.layers.http._http_h2 import BufferedH2Connection

from appliance.config.limits import MIB
from proxy_addons.patches.backpressure import RequestWakeupWhenDrained
from proxy_addons.patches.spooling import SpoolingHttpStream

# Chromium's own window for a stream.
STREAM_WINDOW_BYTES = 6 * MIB


@dataclass
class SetPaused(HttpEvent):
    is_paused: bool


class FlowControlledH2Connection(BufferedH2Connection):
    def __init__(self, config: H2Configuration) -> None:
        super().__init__(config)
        self._unacknowledged_bytes: dict[int, int] = {}
        """By the id of each paused stream."""
        if config.client_side:
            self.local_settings.initial_window_size = STREAM_WINDOW_BYTES
            self.local_settings.acknowledge()

    @override
    def acknowledge_received_data(self, acknowledged_size: int, stream_id: int) -> None:
        if stream_id in self._unacknowledged_bytes:
            self._unacknowledged_bytes[stream_id] += acknowledged_size
        else:
            super().acknowledge_received_data(acknowledged_size, stream_id)

    def set_paused(self, stream_id: int, is_paused: bool) -> None:
        if is_paused:
            self._unacknowledged_bytes.setdefault(stream_id, 0)
        else:
            self.acknowledge_received_data(self._unacknowledged_bytes.pop(stream_id, 0), stream_id)


class FlowControlledHttp2Client(Http2Client):
    h2_conn: FlowControlledH2Connection

    @override
    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if not isinstance(event, SetPaused):
            yield from super()._handle_event(event)
        elif stream_id := self.our_stream_id.get(event.stream_id):
            self.h2_conn.set_paused(stream_id, event.is_paused)
            if data := self.h2_conn.data_to_send():
                yield SendData(self.conn, data)


class FlowControlledHttpStream(SpoolingHttpStream):
    _resumption: RequestWakeupWhenDrained | None = None

    @override
    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if not (isinstance(event, events.Wakeup) and event.command is self._resumption):
            yield from super()._handle_event(event)
            return
        self._resumption = None
        if self.context.server in self.parent_layer.connections:
            yield SendHttp(SetPaused(self.stream_id, False), self.context.server)

    @override
    def state_stream_response_body(self, event: events.Event) -> CommandGenerator[None]:
        yield from super().state_stream_response_body(event)
        is_receiving = self.server_state == self.state_stream_response_body
        if (
            is_receiving
            and not self._resumption
            and self.context.server.alpn == b"h2"
            and self._has_unread_data()
        ):
            self._resumption = RequestWakeupWhenDrained(lambda: not self._has_unread_data())
            yield SendHttp(SetPaused(self.stream_id, True), self.context.server)
            yield self._resumption

    def _has_unread_data(self) -> bool:
        """Whether data waits for Chromium's flow-control window. In HTTP/1, TCP applies the backpressure."""
        layer = self.parent_layer.connections[self.context.client]
        return isinstance(layer, Http2Server) and bool(layer.h2_conn.stream_buffers.get(self.stream_id))
