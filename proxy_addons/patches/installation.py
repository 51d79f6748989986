"""Replaces mitmproxy's classes and functions with the patched ones."""

import asyncio
import sys
from functools import partial

from mitmproxy.proxy import mode_servers
from mitmproxy.proxy.layers import http, websocket
from mitmproxy.proxy.layers.http import _http1, _http2
from mitmproxy.proxy.layers.tls import TLSLayer

from proxy_addons.patches import (
    backpressure,
    connect,
    connection_pool,
    error_pages,
    http1,
    http2,
    streams,
    tls,
    websockets,
)

# The module or class, the name of its attribute, and the replacement.
REPLACEMENTS: list[tuple[object, str, object]] = [
    (http, "HttpStream", streams.PatchedHttpStream),
    (http, "GetHttpConnection", connection_pool.PartitionedGetHttpConnection),
    (http, "Http1Client", http1.PatchedHttp1Client),
    (http, "Http1Server", http1.PatchedHttp1Server),
    (http, "Http2Client", http2.PatchedHttp2Client),
    (_http1, "ChunkedReader", http1.TrailerDiscardingReader),
    (_http1, "format_error", error_pages.format_generic_error),
    (_http2, "BufferedH2Connection", http2.PatchedH2Connection),
    (_http2, "format_error", error_pages.format_generic_error),
    (websocket, "WebsocketLayer", websockets.PatchedWebsocketLayer),
    (websocket, "WebsocketConnection", websockets.PatchedWebsocketConnection),
    # mitmproxy would split a modified message at byte offsets, which corrupts multi-byte characters.
    (websocket.Fragmentizer, "FRAGMENT_SIZE", sys.maxsize),
    (mode_servers, "ProxyConnectionHandler", backpressure.BackpressureHandler),
    (TLSLayer, "send_data", tls.send_data_in_slices),
    (TLSLayer, "receive_data", tls.receive_data_or_alert),
]


def install_patches() -> None:
    """Must be called on the proxy's event loop."""
    for owner, name, replacement in REPLACEMENTS:
        setattr(owner, name, replacement)
    loop = asyncio.get_running_loop()
    loop.create_connection = partial(connect.connect_pinned, loop.create_connection)  # type: ignore[method-assign]
