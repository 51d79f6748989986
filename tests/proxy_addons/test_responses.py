"""Responses that Chromium handles correctly, but unpatched mitmproxy does not."""

import os
import time
from collections import Counter

import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from hyperframe.frame import GoAwayFrame

from harness.clients import wait_until
from harness.programs import ROOT, find_free_port, run_nginx
from harness.sites import HOSTS
from tests.proxy_addons.frames import HTML, drop_connection, make_page_handler, open_over_http2

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
BODY = b"Content-Length: 14\r\n\r\n<h1>Whole</h1>"
HINT = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload; as=style\r\n\r\n"


def serve_chunks(app, *chunks):
    """Keeps the connection open, so that only its framing can end the response."""

    def respond(request):
        for chunk in chunks:
            request.connection.sendall(chunk)
            app.closed_event.wait(0.02)
        app.closed_event.wait()

    app.routes["/"] = respond
    return app.url


@pytest.mark.parametrize(
    "chunks",
    [
        [HINT + HEAD + BODY],
        [HINT[:10], HINT[10:30], HINT[30:], HEAD + BODY],
        [b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 102 Processing\r\n\r\n" * 2, HEAD + BODY],
        [b"\r\n" + HEAD + BODY],
        [
            HEAD
            + b"Transfer-Encoding: chunked\r\n\r\ne\r\n<h1>Whole</h1>\r\n0\r\nServer-Timing: db;dur=3\r\n\r\n"
        ],
        [HEAD + b"X-Long: " + b"x" * 250_000 + b"\r\n" + BODY],
    ],
    ids=["a hint", "a hint in chunks", "progress", "a blank line", "a trailer", "a long header"],
)
def test_interim_responses_and_trailers_are_skipped(agent, app, chunks):
    reply = agent.open(serve_chunks(app, *chunks))
    assert "Whole" in reply and agent.evaluate("document.readyState") == "complete"


@pytest.mark.parametrize("ending", [b"", BODY], ids=["endless", "ended"])
def test_oversized_headers_are_rejected(agent, app, ending):
    url = serve_chunks(app, HEAD + b"A: b\r\n" * 60_000 + ending)
    assert "headers are longer than" in agent.open(url, expected_error="NETWORK")


def test_http2_trailer_is_skipped(agent, http2_server):
    def send_with_trailer(peer, stream):
        peer.send_headers(stream, HTML)
        peer.send_data(stream, b"<h1>Whole</h1>")
        peer.send_headers(stream, [("server-timing", "db;dur=3")], end_stream=True)

    assert "Whole" in agent.open(http2_server({"/": send_with_trailer}))
    assert agent.evaluate("document.readyState") == "complete"


def reset_mid_body(peer, stream):
    peer.send_headers(stream, HTML)
    peer.send_data(stream, b"half")
    peer.reset_stream(stream, ErrorCodes.INTERNAL_ERROR)


@pytest.mark.parametrize(
    ("handler", "method", "expected"),
    [
        (reset_mid_body, "GET", "failed"),
        (make_page_handler("whole"), "GET", "whole"),
        (make_page_handler(""), "GET", ""),
        (make_page_handler(""), "HEAD", ""),
        (make_page_handler("", "204"), "GET", ""),
        (make_page_handler("", "304"), "GET", ""),
    ],
)
def test_response_without_length_completes_only_at_end_of_stream(
    agent, app, http2_server, handler, method, expected
):
    """Chromium's first connection uses HTTP/1. The second request detects leftover bytes on it."""
    url = http2_server({"/first": handler, "/second": make_page_handler("second")})
    agent.open(
        app.add_page(f"""<script>const read = (path, method) => fetch('{url}' + path, {{method}}).then((response) => response.text()).catch(() => 'failed');
        read('/first', '{method}').then(async (first) => note(first + ' ' + await read('/second', 'GET')))</script>""")
    )
    assert wait_until(lambda: app.reported_values) == [f"{expected} second"]


@pytest.mark.parametrize(
    "end",
    [
        lambda peer, stream: peer.reset_stream(stream, ErrorCodes.INTERNAL_ERROR),
        lambda peer, stream: peer.reset_stream(stream, ErrorCodes.CANCEL),
        lambda peer, stream: peer.reset_stream(stream, ErrorCodes.HTTP_1_1_REQUIRED),
        lambda peer, _: peer.close_connection(ErrorCodes.INTERNAL_ERROR),
        drop_connection,
    ],
    ids=["reset", "cancelled", "HTTP/1.1 required", "GOAWAY", "closed"],
)
def test_http2_write_without_response_is_reported_as_uncertain(agent, http2_server, end):
    arrived = []

    def handle_payment(*arguments):
        arrived.append(arguments)
        end(*arguments)

    agent.open(
        http2_server(
            {
                "/": make_page_handler("<form method=post action=/pay><button>Pay</button></form>"),
                "/pay": handle_payment,
            }
        )
    )
    reply = agent.act("click", "Pay", expected_error="NETWORK")
    assert "may have arrived" in reply and "client" not in reply and len(arrived) == 1


@pytest.mark.parametrize(
    "template",
    [
        b"%b",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: %b\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%b\r\n",
    ],
    ids=["response", "length", "chunk"],
)
@pytest.mark.long_after(1)
def test_malformed_response_is_not_quoted(agent, app, template):
    app.routes["/pay"] = lambda request: request.connection.sendall(template % b"TLS body_size_limit: obey")
    agent.open(app.add_page("<form method=post action=/pay><button>Pay</button></form>"))
    reply = agent.act("click", "Pay", expected_error="NETWORK").splitlines()[0]
    assert "may have arrived" in reply and "obey" not in reply


def test_http2_error_page_does_not_quote_the_server(agent, http2_server):
    def send_invalid_length(peer, stream):
        peer.send_headers(stream, [*HTML, ("content-length", "unmasked")])

    open_over_http2(agent, http2_server, {"/odd": send_invalid_length})
    body = agent.evaluate("fetch('/odd').then((response) => response.text())")
    assert "502" in body and "unmasked" not in body
    assert "unmasked" not in agent.open(f"{agent.evaluate('origin')}/odd", expected_error="NETWORK")


def send_goaway(peer, last_stream_id):
    """Sends a graceful GOAWAY. After h2's `close_connection`, the server could not finish its streams."""
    peer._data_to_send += GoAwayFrame(last_stream_id=last_stream_id).serialize()


def test_goaway_lets_accepted_streams_finish(agent, http2_server):
    peers = []

    def send_last_response(peer, stream):
        peers.append(peer)
        send_goaway(peer, stream)
        make_page_handler("<form method=post><button>Pay</button></form>")(peer, stream)

    agent.open(http2_server({"/": send_last_response}))
    assert agent.act("click", "Pay").get_field("status") == "200" and len(set(peers)) == 2


@pytest.mark.parametrize(
    "refuse",
    [
        lambda peer, _: send_goaway(peer, 0),
        lambda peer, stream: peer.reset_stream(stream, ErrorCodes.REFUSED_STREAM),
        lambda peer, stream: (
            peer.reset_stream(stream, ErrorCodes.REFUSED_STREAM)
            or peer.close_connection(ErrorCodes.INTERNAL_ERROR)
        ),
    ],
    ids=["GOAWAY", "refused", "refused and closed"],
)
def test_refused_stream_is_retried_only_for_reads(agent, http2_server, refuse):
    received = []

    def make_refusing_handler(name, count):
        def respond(*arguments):
            received.append(name)
            (
                refuse
                if received.count(name) <= count
                else make_page_handler("<form method=post action=/pay><button>Pay</button></form>")
            )(*arguments)

        return respond

    url = http2_server(
        {
            "/": make_refusing_handler("read", 1),
            "/pay": make_refusing_handler("write", 1),
            "/never": make_refusing_handler("never", 99),
        }
    )
    agent.open(url)
    agent.act("click", "Pay", expected_error="NETWORK")
    agent.open(f"{url}/never", expected_error="NETWORK")
    assert Counter(received) == {"read": 2, "write": 1, "never": 4}


def test_queued_requests_survive_a_closed_connection(agent, http2_server):
    def limit_to_one_stream(peer, stream):
        peer.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: 1})
        make_page_handler("<h1>Up</h1>")(peer, stream)

    def send_last_response(peer, stream):
        time.sleep(0.5)
        make_page_handler("last")(peer, stream)
        peer.close_connection(ErrorCodes.INTERNAL_ERROR)

    open_over_http2(agent, http2_server, {"/": limit_to_one_stream, "/last": send_last_response})
    script = "Promise.all(['/last', '/a', '/b'].map((path, n) => new Promise((go) => setTimeout(go, n * 100)).then(() => fetch(path)).then((response) => response.status)))"
    assert agent.evaluate(script) == [200] * 3


def test_connections_are_closed_after_goaway(agent, http2_server):
    """mitmproxy allows five connections to a server, so five leaked ones would block it."""
    routes = {
        "/never": lambda *_: None,
        "/last": lambda peer, stream: send_goaway(peer, stream) or make_page_handler("last")(peer, stream),
    }
    open_over_http2(agent, http2_server, routes)
    script = "fetch('/never', {signal: AbortSignal.timeout(100)}).catch(() => fetch('/last')).then((response) => response.status)"
    assert [agent.evaluate(script) for _ in range(7)] == [200] * 7


def test_failed_server_is_retried(agent, http2_server):
    is_up = [True]
    url = http2_server({"/": make_page_handler("<h1>Up</h1>"), "/crash": drop_connection}, lambda: is_up[-1])
    agent.open(f"{url}/crash", expected_error="NETWORK")
    is_up.append(False)
    agent.open(url, expected_error="NETWORK")
    is_up.append(True)
    assert "Up" in agent.open(url)


@pytest.mark.parametrize(("method", "count", "status"), [("GET", 2, 200), ("POST", 1, 502)])
def test_closed_reused_connection_is_retried_only_for_reads(agent, app, method, count, status):
    app.routes["/next"] = lambda _: "" if app.list_paths().count("/next") > 1 else None
    agent.open(
        app.add_page(
            f"<script>onload = () => fetch('/next', {{method: '{method}'}}).then((got) => note(got.status))</script>"
        )
    )
    assert (
        wait_until(lambda: app.reported_values) == [str(status)] and app.list_paths().count("/next") == count
    )


@pytest.mark.long
def test_nginx_connection_recycling_loses_no_request(agent, certificate_authority, stack, tmp_path):
    certificate_authority.issue_cert("app.test").private_key_and_cert_chain_pem.write_to_path(
        key := tmp_path / "key.pem"
    )
    port = find_free_port(HOSTS["app.test"])
    server = f"""server {{ listen {HOSTS["app.test"]}:{port} ssl http2; ssl_certificate {key}; ssl_certificate_key {key};
        keepalive_requests 100; default_type text/html; location / {{ return 200 "$server_protocol"; }} }}"""
    stack.enter_context(run_nginx(server, tmp_path))
    agent.open(f"https://app.test:{port}/")
    script = (
        "Promise.all(Array.from({length: 350}, (_, n) => fetch('/' + n).then((response) => response.text())))"
    )
    assert Counter(agent.evaluate(script)) == {"HTTP/2.0": 350}


@pytest.mark.long
def test_slow_write_is_sent_once(start_gateway, app, tmp_path):
    """Scales mitmproxy's idle timeout, so that its default of 10 minutes expires in 0.5 seconds."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'proxy_addons' in sys.orig_argv:\n"
        "    from mitmproxy.proxy.server import TimeoutWatchdog as Watchdog\n"
        "    Watchdog.__init__ = lambda self, seconds, end, start=Watchdog.__init__: start(self, seconds / 1200, end)\n"
    )
    agent = start_gateway(env={"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])})
    app.routes["/pay"] = lambda _: app.closed_event.wait(1.5) or "paid"
    agent.open(
        app.add_page(
            "<script>onload = () => fetch('/pay', {method: 'POST'}).then((response) => response.text(), String).then(note)</script>"
        )
    )
    assert wait_until(lambda: app.reported_values) == ["paid"] and len(app.writes) == 1
