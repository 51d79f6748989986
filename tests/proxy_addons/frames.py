"""HTTP/2 responses and WebSocket frames for scripted servers."""

from wsproto.utilities import generate_accept_token

HTML = [(":status", "200"), ("content-type", "text/html"), ("access-control-allow-origin", "*")]


def make_page_handler(text, status="200"):
    def send_page(peer, stream):
        peer.send_headers(stream, [(":status", status), *HTML[1:]], end_stream=not text)
        if text:
            peer.send_data(stream, text.encode(), end_stream=True)

    return send_page


def build_websocket_frame(first_byte, payload, length=None):
    length = len(payload) if length is None else length
    code, width = (length, 0) if length < 126 else (126, 2) if length < 65536 else (127, 8)
    return bytes([first_byte, code]) + length.to_bytes(8)[8 - width :] + payload


def accept_websocket(request, header=b""):
    accept = generate_accept_token(request.headers["sec-websocket-key"].encode())
    request.connection.sendall(
        b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %b\r\n%b\r\n"
        % (accept, header)
    )


def drop_connection(*_):
    raise OSError


def open_over_http2(agent, http2_server, routes):
    """Chromium's first connection uses HTTP/1, so this closes it and opens a second."""
    url = http2_server({"/": make_page_handler("<h1>Up</h1>"), "/crash": drop_connection} | routes)
    agent.open(f"{url}/crash", expected_error="NETWORK")
    agent.open(url)
    assert agent.evaluate("performance.getEntries()[0].nextHopProtocol") == "h2"
