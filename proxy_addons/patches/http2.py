"""Supports the graceful shutdown of an HTTP/2 connection, and accounts for its send buffers."""

from dataclasses import dataclass
from typing import override

from h2 import events as h2_events
from h2.config import H2Configuration
from h2.connection import ConnectionState as H2State
from h2.errors import ErrorCodes
from hyperframe.frame import Frame, GoAwayFrame
from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http._base import ReceiveHttp

from proxy_addons.patches.flow_control import FlowControlledH2Connection, FlowControlledHttp2Client
from proxy_addons.patches.streams import RetryableResponseError
from proxy_addons.state.buffers import CHUNK_OVERHEAD_BYTES, buffer_accountant


@dataclass
class GracefulShutdown(h2_events.Event):
    last_stream_id: int


class PatchedH2Connection(FlowControlledH2Connection):
    def __init__(self, config: H2Configuration) -> None:
        super().__init__(config)
        buffer_accountant.track_buffer(self)

    def count_buffered_bytes(self) -> int:
        return sum(
            len(chunk.data) + CHUNK_OVERHEAD_BYTES
            for chunks in self.stream_buffers.values()
            for chunk in chunks
        )

    @override
    def _receive_goaway_frame(self, frame: GoAwayFrame) -> tuple[list[Frame], list[h2_events.Event]]:
        """h2 would reject every later frame, although the server completes the streams it accepted."""
        if self.config.client_side and frame.error_code == ErrorCodes.NO_ERROR:
            return [], [GracefulShutdown(frame.last_stream_id)]
        return super()._receive_goaway_frame(frame)


class PatchedHttp2Client(FlowControlledHttp2Client):
    @override
    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        yield from super()._handle_event(event)
        while self.stream_queue and not self.conn.connected:
            yield ReceiveHttp(RetryableResponseError(self.stream_queue.popitem()[0]))
        if self.conn.state is ConnectionState.CAN_READ and all(map(self.is_closed, self.streams)):
            yield from self.close_connection("the server sent GOAWAY")

    @override
    def close_connection(self, msg: str) -> CommandGenerator[None]:
        self._stop_new_streams()
        self.h2_conn.stream_buffers.clear()
        return super().close_connection(msg)

    @override
    def handle_h2_event(self, event: h2_events.Event) -> CommandGenerator[bool]:
        # h2 has already parsed the later frames, and one of them may have closed the connection.
        if isinstance(event, GracefulShutdown) or self.h2_conn.state_machine.state is H2State.CLOSED:
            self._stop_new_streams()
        if isinstance(event, GracefulShutdown):
            unprocessed_streams = [stream for stream in self.streams if stream > event.last_stream_id]
        elif isinstance(event, h2_events.StreamReset) and event.error_code == ErrorCodes.REFUSED_STREAM:
            unprocessed_streams = [stream for stream in self.streams if stream == event.stream_id]
        else:
            return (yield from super().handle_h2_event(event))
        for stream in unprocessed_streams:
            del self.streams[stream], self.our_stream_id[self.their_stream_id[stream]]
            if not self.is_closed(stream):
                self.h2_conn.reset_stream(stream, ErrorCodes.CANCEL)
            yield ReceiveHttp(RetryableResponseError(stream))
        return False

    def _stop_new_streams(self) -> None:
        """Keeps mitmproxy from assigning new requests to this connection or starting queued ones."""
        self.conn.state &= ~ConnectionState.CAN_WRITE
        self.provisional_max_concurrency = -1
