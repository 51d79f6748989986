"""Limits WebSocket messages, which mitmproxy buffers before any hook, and redacts control frames."""

from collections.abc import Generator
from dataclasses import replace
from typing import override

from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.websocket import WebsocketConnection, WebsocketLayer
from wsproto.events import CloseConnection, Event, Message, Ping, Pong
from wsproto.frame_protocol import MAX_PAYLOAD_NORMAL, CloseReason

from appliance.config.limits import MIB
from appliance.core import tasks
from appliance.core.errors import ErrorCode
from proxy_addons.state.buffers import CHUNK_OVERHEAD_BYTES, buffer_accountant, format_buffer_limit_message
from proxy_addons.state.flow import get_flow_state
from proxy_addons.state.run import current_run

WEBSOCKET_CLOSED_PREFIX = "the WebSocket was closed: "


class PatchedWebsocketConnection(WebsocketConnection):
    message_bytes = 0
    close_reason: str | None = None
    client_id = ""

    def events(self) -> Generator[Event]:
        run = current_run.get()
        max_bytes = run.config.limits.max_body_bytes
        for event in super().events():
            if isinstance(event, Message) and (run.is_closed or self.client_id not in run.websockets):
                # One read can hold 30,000 messages, and parsing them for a closed socket would delay other
                # runs. This ends the layer, which then ignores any later read too.
                yield CloseConnection(CloseReason.GOING_AWAY)
                return
            if isinstance(event, Message):
                self.message_bytes += len(event.data.encode() if isinstance(event.data, str) else event.data)
                if self.message_bytes > max_bytes:
                    self.close_reason = f"a message is too large (limits.max_body_bytes is {max_bytes})."
                elif event.message_finished:
                    self.message_bytes = 0
                elif len(self.frame_buf[-1]) > MIB:
                    # mitmproxy copies the last fragment each time that it grows.
                    self.frame_buf.append(b"")
            if self.close_reason:
                self.frame_buf, self.message_bytes = [], 0
                yield CloseConnection(CloseReason.MESSAGE_TOO_BIG)
                return
            yield event

    @override
    def send2(self, event: Event) -> commands.SendData:
        if isinstance(event, CloseConnection) and event.reason and not self.client:
            event = replace(
                event, reason=current_run.get().secrets.response_redactor.redact_text(event.reason)
            )
        elif isinstance(event, Ping | Pong) and not self.client:
            redacted = current_run.get().secrets.response_redactor.redact_bytes(bytes(event.payload))
            event = replace(event, payload=redacted[:MAX_PAYLOAD_NORMAL])
        return super().send2(event)


class PatchedWebsocketLayer(WebsocketLayer):
    client_ws: PatchedWebsocketConnection
    server_ws: PatchedWebsocketConnection

    def count_buffered_bytes(self) -> int:
        peers = self.client_ws, self.server_ws
        return sum(peer.message_bytes + len(peer.frame_buf) * CHUNK_OVERHEAD_BYTES for peer in peers)

    @override
    def relay_messages(self, event: events.Event) -> CommandGenerator[None]:
        self.client_ws.client_id = self.server_ws.client_id = self.context.client.id
        if isinstance(event, events.DataReceived) and not buffer_accountant.admit_chunk(
            len(event.data), self
        ):
            self.client_ws.close_reason = self.server_ws.close_reason = format_buffer_limit_message(
                current_run.get().config.limits
            )
        yield from super().relay_messages(event)
        close_reason = self.client_ws.close_reason or self.server_ws.close_reason
        if close_reason and not self.flow.live and (allowed := get_flow_state(self.flow).allowed):
            tasks.start_background(
                current_run.get().report_stopped_request(
                    allowed.request, "", ErrorCode.LIMIT, WEBSOCKET_CLOSED_PREFIX + close_reason
                )
            )
