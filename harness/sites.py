"""The test hosts, their site list, and fixture servers."""

import asyncio
import mimetypes
import socket
import threading
import time
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from hypercorn.asyncio import serve
from hypercorn.config import Config
from wsproto import ConnectionType, WSConnection, events

from appliance.selftest.listener import RecordingListener, Response

PUBLIC_NAMES = [
    "app",
    "other",
    "read",
    "ask",
    "browse",
    "api.browse",
    "cdn",
    "evil",
    "witness",
    "control",
    "bücher",
]
PRIVATE_NAMES = ["intranet", "intranet2", "unmarked"]
HOSTS = {f"{name}.test": f"127.0.10.{index}" for index, name in enumerate(PUBLIC_NAMES, 1)}
HOSTS |= {f"{name}.test": f"127.0.20.{index}" for index, name in enumerate(PRIVATE_NAMES, 1)}
HOSTS |= {"evil.localhost": "127.0.10.50", "app.test.evil.test": "127.0.10.51", "notapp.test": "127.0.10.52"}
NETWORK_SETTINGS = {"hosts": HOSTS, "public_networks": ["127.0.10.0/24"]}
SITE_LIST = """
default: deny
sites:
  - {match: "app.test:*", level: write, evaluate: true, position: true}
  - {match: ["other.test:*", "bücher.test:*"], level: write}
  - {match: "control.test:*", level: write}
  - {match: "read.test:*", level: read, resources: ["cdn.test:*"]}
  - {match: "ask.test:*", level: ask}
  - {match: "*.browse.test:*", level: browse}
  - {match: ["evil.test:*", "evil.localhost:*"], level: write}
  - {match: "intranet.test:*", level: write, private: true, sensitive: false}
  - {match: "intranet2.test:*", level: write, private: true, sensitive: false}
  - {match: "unmarked.test:*", level: write}
"""
NOTE_SCRIPT = '<script>const note = (what) => fetch("/note?" + encodeURIComponent(what));</script>'


class Site(RecordingListener):
    """A test site. Pages report values with `note(…)`, so tests can verify effects without a tool reply."""

    def __init__(self, name, address=None, tls=None):
        super().__init__(name, address or HOSTS[name], tls)
        self.signal_event, self.closed_event = threading.Event(), threading.Event()
        self.messages = []
        self.routes |= {
            "/hang": lambda _: self.closed_event.wait(100) and None,
            "/slow": lambda _: time.sleep(0.4) or "slow",
            "/signal": lambda _: self.signal_event.wait(100) and "",
            "/socket": self._echo_websocket,
        }

    def __exit__(self, *_):
        self.closed_event.set()
        self.signal_event.set()
        super().__exit__()

    def add_page(self, body, path="/"):
        self.routes[path] = f"<!doctype html><meta charset=utf-8>{NOTE_SCRIPT}<body>{body}"
        return self.url + path

    @property
    def reported_values(self):
        return [
            unquote(urlsplit(request.target).query) for request in self.requests if request.path == "/note"
        ]

    @property
    def writes(self):
        return [(request.path, request.body) for request in self.requests if request.method == "POST"]

    def list_paths(self):
        return [request.path for request in self.requests]

    def _echo_websocket(self, request):
        peer = WSConnection(ConnectionType.SERVER)
        peer.initiate_upgrade_connection([(k.encode(), v.encode()) for k, v in request.headers.items()], "/")
        request.connection.sendall(peer.send(events.AcceptConnection()))
        while data := request.connection.recv(65536):
            peer.receive_data(data)
            for event in peer.events():
                if isinstance(event, events.TextMessage):
                    self.messages.append(event.data)
                    is_close_request = event.data.startswith("close ")
                    response = (
                        events.CloseConnection(1000, event.data)
                        if is_close_request
                        else events.TextMessage(f"echo {event.data}")
                    )
                    request.connection.sendall(peer.send(response))
        self.messages.append(None)


class DirectoryRoutes(dict):
    """Routes that fall back to the files in `directory`."""

    def __init__(self, directory, routes):
        super().__init__(routes)
        self.directory = directory

    def get(self, path, _=None):
        file = self.directory / unquote(path).lstrip("/")
        if path in self or not file.is_file():
            return super().get(path, Response(status=404))
        return Response(
            file.read_bytes(), headers={"Content-Type": f"{mimetypes.guess_type(file)[0]}; charset=utf-8"}
        )


def serve_http2(name, authority, directory, page):
    """A context manager for the URL of a server that responds with `page`, under a heading with the HTTP version."""

    async def application(scope, receive, send):
        if scope["type"] == "http":
            await send(
                {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/html")]}
            )
            await send(
                {
                    "type": "http.response.body",
                    "body": f"<h1>HTTP {scope['http_version']}</h1>{page}".encode(),
                }
            )

    return serve_asgi(name, authority, directory, application)


@contextmanager
def serve_asgi(name, authority, directory, application):
    """Yields the URL of a server that offers HTTP/2."""
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(key := str(directory / "key.pem"))
    listener, stop = socket.create_server((HOSTS[name], 0)), threading.Event()
    port = listener.getsockname()[1]
    config = Config.from_mapping(
        bind=f"fd://{listener.detach()}", certfile=key, keyfile=key, graceful_timeout=0
    )
    serving = serve(application, config, shutdown_trigger=lambda: asyncio.to_thread(stop.wait))
    threading.Thread(target=asyncio.run, args=[serving], daemon=True).start()
    try:
        yield f"https://{name}:{port}/"
    finally:
        stop.set()
