"""Presents a client certificate on the connections that have one, and records which servers request one."""

from mitmproxy import tls
from OpenSSL import SSL

from appliance.core import urls
from proxy_addons.patches.connection_pool import tls_context_by_connection
from proxy_addons.state.run import current_run

_CERTIFICATE_REQUEST_STATE = b"read server certificate request"


class ClientCertificatePresenter:
    def tls_start_server(self, handshake: tls.TlsData) -> None:
        """Must follow `TlsConfig`, whose settings for verifying the server stay on `ssl_conn`."""
        assert handshake.ssl_conn and handshake.context.server.address
        if tls_context := tls_context_by_connection.get(handshake.conn):
            handshake.ssl_conn.set_context(tls_context)
        endpoints, (host, port) = current_run.get().certificate_requesters, handshake.context.server.address

        def record_certificate_request(connection: SSL.Connection, _where: int, _result: int) -> None:
            if connection.get_state_string().endswith(_CERTIFICATE_REQUEST_STATE):
                endpoints.add((urls.canonicalize_host(host), port))

        handshake.ssl_conn.set_info_callback(record_certificate_request)
