import socket

import pytest
import trustme

from appliance.selftest.listener import Response
from harness.clients import wait_until
from harness.sites import serve_http2


def test_https_is_trusted_in_the_sandbox(agent, start_site):
    secure = start_site("app.test", tls=True)
    assert "Secure" in agent.open(secure.add_page("<h1>Secure</h1>"))
    assert agent.evaluate("isSecureContext") is True


@pytest.mark.parametrize("fault", ["another CA", "another name"])
def test_invalid_server_certificate_is_a_tls_error(agent, start_site, certificate_authority, fault):
    certificate = (
        trustme.CA().issue_cert("app.test")
        if fault == "another CA"
        else certificate_authority.issue_cert("other.test")
    )
    untrusted = start_site("app.test", tls=certificate)
    assert "TLS failed" in agent.open(untrusted.url, expected_error="NETWORK")
    assert untrusted.requests == []


def test_private_ca_requires_extra_ca(start_gateway, start_site):
    assert "extra_ca" in start_gateway(extra_ca=None).open(
        start_site("app.test", tls=True).url, expected_error="NETWORK"
    )


def test_closed_port_is_a_connection_error(agent):
    with socket.socket() as unused:
        unused.bind(("127.0.10.1", 0))
        assert "refused" in agent.open(f"http://app.test:{unused.getsockname()[1]}", expected_error="NETWORK")


def test_write_without_response_is_sent_once(agent, app):
    app.routes["/pay"] = lambda _: None
    agent.open(app.add_page("<form method=post action=/pay><button>Pay</button></form>"))
    assert "may have arrived" in agent.act("click", "Pay", expected_error="NETWORK")
    assert len(app.writes) == 1


def test_http2_is_used_on_both_sides(agent, certificate_authority, tmp_path):
    with serve_http2(
        "app.test", certificate_authority, tmp_path, "<img src=/a><img src=/b><img src=/c>"
    ) as url:
        assert "HTTP 2" in agent.open(url)
        # Only a new connection negotiates HTTP/2, and Chromium opens one only for concurrent requests.
        fetch_concurrently = """Promise.all([1, 2, 3, 4, 5, 6].map(() => fetch('/' + Math.random()).then((r) => r.text())))
          .then(() => performance.getEntriesByType('resource').map((entry) => entry.nextHopProtocol))"""
        assert wait_until(lambda: "h2" in agent.evaluate(fetch_concurrently))


def test_http1_connections_are_reused(agent, start_site):
    secure = start_site("app.test", tls=True)
    agent.open(secure.add_page("".join(f"<img src=/{number}>" for number in range(40))))
    assert wait_until(lambda: len(secure.requests) > 40) and secure.connections <= 12


@pytest.mark.parametrize("tls", [False, True])
def test_websocket_messages_are_relayed(agent, start_site, tls):
    app = start_site("app.test", tls=tls)
    agent.open(
        app.add_page("""<button onclick="socket.send('hi')">Send</button><p id=out></p>
        <script>socket = new WebSocket('/socket'); socket.onmessage = (event) => out.textContent = event.data</script>""")
    )
    agent.act("click", "Send")
    agent.act("wait", text="echo hi")
    agent.call("close")
    wait_until(lambda: app.messages == ["hi", None])


def test_response_is_streamed(agent, app):
    def send_events(request):
        request.connection.sendall(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: first\n\n"
        )
        app.closed_event.wait()

    app.routes["/events"] = send_events
    agent.open(
        app.add_page(
            "Feed<script>new EventSource('/events').onmessage = (event) => note(event.data)</script>"
        )
    )
    assert wait_until(lambda: app.reported_values) == ["first"]


def test_each_redirect_has_a_decision(agent, app, start_site):
    other = start_site("other.test")
    app.routes["/"] = Response(status=302, headers={"Location": f"{other.url}/hop"})
    other.routes["/hop"] = Response(status=307, headers={"Location": f"{app.url}/end"})
    assert agent.open(app.url).get_field("url") == f"{app.url}/end"
    policy_inputs = [
        line["input"] for line in agent.read_audit_records() if line.get("package") == "fumehood.request"
    ]
    hops = [entry["request"] for entry in policy_inputs if entry["run"]["id"] == agent.run_id]
    assert [(hop["path"], len(hop["initiators"])) for hop in hops] == [("/", 0), ("/hop", 1), ("/end", 2)]


def test_private_address_gets_a_via_header(agent, app):
    agent.open(app.url)
    assert app.requests[0].headers["via"] == "1.1 fumehood"


@pytest.mark.parametrize(
    "url",
    [
        "http://a..browse.test",
        "https://a..browse.test",
        f"http://{'a' * 64}.browse.test",
        "http://a!b.browse.test",
        "http://app.test..",
    ],
)
@pytest.mark.long_after(2)
def test_invalid_host_name_is_an_error(agent, app, url):
    assert "not a valid DNS name" in agent.open(url, expected_error="NETWORK")
    agent.open(app.add_page(f"<a href='{url}'>Go</a>"))
    assert "not a valid DNS name" in agent.act("click", "Go", expected_error="NETWORK")
