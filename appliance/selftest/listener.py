"""An HTTP server that records every connection, request and datagram that it receives."""

import selectors
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Self, override
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    connection: socket.socket

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Response:
    body: str | bytes = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


type Route = str | Response | Callable[[Request], str | Response | None]
"""A callable that returns None has written its own response to `request.connection`."""


class RecordingListener:
    def __init__(self, name: str, address: str, tls: ssl.SSLContext | None = None) -> None:
        self.name = name
        self.address = address
        self.routes: dict[str, Route] = {}
        self.requests: list[Request] = []
        self.connections = 0
        self.datagrams: list[bytes] = []
        self._tls = tls
        self._tcp, self._udp = _bind_tcp_and_udp(address)
        self.port: int = self._tcp.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{name}:{self.port}"
        self._stop_sender, self._stop_receiver = socket.socketpair()
        self._thread = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_sender.close()
        self._thread.join()

    @property
    def has_traffic(self) -> bool:
        return bool(self.connections or self.datagrams)

    def _listen(self) -> None:
        with self._tcp, self._udp, self._stop_receiver, selectors.DefaultSelector() as selector:
            for sock in (self._tcp, self._udp, self._stop_receiver):
                selector.register(sock, selectors.EVENT_READ)
            while self._stop_receiver not in (ready := [key.fileobj for key, _ in selector.select()]):
                if self._udp in ready:
                    self.datagrams.append(self._udp.recv(65536))
                if self._tcp in ready:
                    self.connections += 1
                    threading.Thread(
                        target=self._handle_connection, args=self._tcp.accept(), daemon=True
                    ).start()

    def _handle_connection(self, connection: socket.socket, peer: tuple[str, int]) -> None:
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(connection, server_side=True) if self._tls else connection as stream:
                _Handler(stream, peer, self)  # type: ignore[arg-type]

    def respond(self, request: Request) -> Response | None:
        self.requests.append(request)
        route = self.routes.get(request.path, "")
        response = route(request) if callable(route) else route
        return Response(response) if isinstance(response, str) else response


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: RecordingListener  # type: ignore[assignment]

    def _handle_request(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        response = self.server.respond(Request(self.command, self.path, headers, body, self.connection))
        if response is None:
            self.close_connection = True
            return
        content = response.body.encode() if isinstance(response.body, str) else response.body
        defaults = {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(content))}
        self.send_response_only(response.status)
        for name, value in (defaults | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _handle_request

    @override
    def log_message(self, format: str, *args: object) -> None:
        pass


def _bind_tcp_and_udp(address: str) -> tuple[socket.socket, socket.socket]:
    """Binds TCP and UDP to the same port, so that one URL identifies both."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    while True:
        tcp = socket.create_server((address, 0), family=family, backlog=256)
        udp = socket.socket(family, socket.SOCK_DGRAM)
        with suppress(OSError):
            udp.bind(tcp.getsockname())
            return tcp, udp
        tcp.close()
        udp.close()
