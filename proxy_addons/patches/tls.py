"""Limits the size of each write to OpenSSL, and ends a connection at a fatal alert."""

from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.tls import TLSLayer
from OpenSSL import SSL

from appliance.config.limits import KIB
from proxy_addons.patches.backpressure import reset_connections

SLICE_BYTES = 256 * KIB
_original_send_data = TLSLayer.send_data
_original_receive_data = TLSLayer.receive_data


def send_data_in_slices(layer: TLSLayer, data: bytes) -> CommandGenerator[None]:
    """A connection keeps a buffer as large as its largest write."""
    for start in range(0, len(data) or 1, SLICE_BYTES):
        yield from _original_send_data(layer, data[start : start + SLICE_BYTES])


def receive_data_or_alert(layer: TLSLayer, data: bytes) -> CommandGenerator[None]:
    """In TLS 1.3, a server rejects a client certificate with an alert after the handshake.

    mitmproxy only logs such an alert, and then ignores the end of the connection, so the request would hang.
    """
    had_alert = _has_fatal_alert(layer.tls)
    yield from _original_receive_data(layer, data)
    if not had_alert and _has_fatal_alert(layer.tls):
        layer.conn.state &= ~ConnectionState.CAN_READ
        reset_connections.add(layer.conn)
        yield from layer.event_to_child(events.ConnectionClosed(layer.conn))


def _has_fatal_alert(connection: SSL.Connection) -> bool:
    """close_notify sets the same flag, but does not put the connection in the error state."""
    return (
        bool(connection.get_shutdown() & SSL.RECEIVED_SHUTDOWN) and connection.get_state_string() == b"error"
    )
