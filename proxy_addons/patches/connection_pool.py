"""Reuses a connection to a server only for requests that have the same client certificate, or none.

A certificate authenticates every request on its connection, and mitmproxy pools connections by address.
"""

from typing import override
from weakref import WeakKeyDictionary

from mitmproxy.connection import Connection
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import GetHttpConnection, HttpLayer, HttpStream
from OpenSSL import SSL

from proxy_addons.state.flow import get_flow_state

tls_context_by_connection: WeakKeyDictionary[Connection, SSL.Context] = WeakKeyDictionary()
"""The connections that present a client certificate, each with the context that contains it."""


class PartitionedGetHttpConnection(GetHttpConnection):
    tls_context: SSL.Context | None = None

    @override
    def connection_spec_matches(self, connection: Connection) -> bool:
        has_same_certificate = tls_context_by_connection.get(connection) is self.tls_context
        return has_same_certificate and super().connection_spec_matches(connection)


class PartitionedHttpLayer(HttpLayer):
    @override
    def get_connection(self, event: GetHttpConnection, *, reuse: bool = True) -> CommandGenerator[None]:
        stream = self.command_sources[event]
        assert isinstance(event, PartitionedGetHttpConnection) and isinstance(stream, HttpStream)
        event.tls_context = get_flow_state(stream.flow).tls_context
        yield from super().get_connection(event, reuse=reuse)
        # No other event is handled before this, so a new connection has not begun its TLS handshake.
        for connection, waiting_commands in self.waiting_for_establishment.items():
            if event.tls_context and waiting_commands[0] is event:
                tls_context_by_connection[connection] = event.tls_context
