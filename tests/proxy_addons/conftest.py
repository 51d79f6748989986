import socket
import ssl
import threading
from contextlib import suppress

import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived
from h2.exceptions import ProtocolError

from harness.sites import HOSTS
from tests.proxy_addons.frames import make_page_handler


@pytest.fixture
def http2_server(stack, certificate_authority):
    """Starts an HTTP/2 server and returns its URL. `routes` maps a path to `handler(peer, stream)`."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(["h2"])
    certificate_authority.issue_cert("app.test").configure_cert(context)
    listener = stack.enter_context(socket.create_server((HOSTS["app.test"], 0)))
    stack.callback(listener.shutdown, socket.SHUT_RDWR)

    def serve_connection(tcp_socket, routes):
        with suppress(OSError, ProtocolError), context.wrap_socket(tcp_socket, server_side=True) as stream:
            peer = H2Connection(H2Configuration(client_side=False, header_encoding="ascii"))
            peer.initiate_connection()
            while data := stream.recv(65536):
                for event in peer.receive_data(data):
                    if isinstance(event, RequestReceived):
                        routes.get(dict(event.headers)[":path"], make_page_handler(""))(peer, event.stream_id)
                stream.sendall(peer.data_to_send())

    def accept_connections(routes, is_accepting):
        with suppress(OSError):
            while True:
                tcp_socket = listener.accept()[0]
                if is_accepting():
                    threading.Thread(target=serve_connection, args=[tcp_socket, routes], daemon=True).start()
                else:
                    tcp_socket.close()

    def start_server(routes, is_accepting=lambda: True):
        threading.Thread(target=accept_connections, args=[routes, is_accepting], daemon=True).start()
        return f"https://app.test:{listener.getsockname()[1]}"

    return start_server
