"""Offers HTTP/2 to Chromium only for a server that has already negotiated it.

mitmproxy opens a new connection, with a TLS handshake, for each request from HTTP/2 to HTTP/1.
"""

from mitmproxy import tls

from proxy_addons.state.run import current_run


class AlpnSelector:
    def tls_clienthello(self, hello: tls.ClientHelloData) -> None:
        if hello.context.server.address not in current_run.get().http2_endpoints:
            hello.context.client.alpn = b"http/1.1"

    def tls_established_server(self, handshake: tls.TlsData) -> None:
        if handshake.conn.alpn == b"h2":
            current_run.get().http2_endpoints.add(handshake.context.server.address)
