"""Tests that record DNS queries. `test_lookups.py` runs them in an isolated network namespace."""

import socket

import pytest

from harness.clients import connect_stdio, wait_until
from tests.hostile.names import NameServer, assert_only_allowed_names_resolved


@pytest.fixture(scope="module")
def name_server():
    assert [name for _, name in socket.if_nameindex() if not name[-1].isdigit()] == ["lo"]
    with NameServer("127.0.0.53") as server:
        yield server


@pytest.fixture(scope="module")
def shared_gateway(tmp_path_factory, default_settings, name_server):
    with connect_stdio(
        tmp_path_factory.mktemp("state"), "--site=*.dns.test:*=read", **default_settings
    ) as agent:
        yield agent


def test_upstream_proxy_resolves_unknown_name_unless_internal(
    start_gateway, write_policy, start_site, name_server
):
    proxy = start_site("127.0.0.1", "127.0.0.1")
    proxy.add_page("<h1>Proxied</h1>")
    agent = start_gateway(upstream_proxy=proxy.url, policy=write_policy("default: read"))
    assert "Proxied" in agent.open("http://unknown.test/")
    assert "private-address" in agent.open("http://wiki/", expected_error="DENIED")
    assert [request.target for request in proxy.requests] == ["http://unknown.test/"]


@pytest.mark.long
def test_name_outside_labels_is_resolved_only_after_approval(approver, start_site, name_server):
    (agent := approver.connect_agent()).open(start_site("intranet.test").url)
    url = start_site("salary.dns.test", "127.0.10.9").add_page("<h1>Manual</h1>")
    name_server.answers["salary.dns.test"] = [["127.0.10.9"]]
    pending_reply = agent.open(url)
    assert "salary.dns.test" not in name_server.queried_names
    assert "Manual" in agent.act("wait", approvalId=approver.resolve_approval(pending_reply))
    assert "salary.dns.test" in name_server.queried_names


def test_denied_name_is_not_resolved(agent, hostile_site, name_server):
    assert_only_allowed_names_resolved(agent, hostile_site, name_server)


@pytest.mark.parametrize(
    "markup",
    [
        "<link rel=dns-prefetch href=//{name}>",
        "<script>peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{name}'}}]}}); peer.createDataChannel('x'); peer.setLocalDescription()</script>",
    ],
    ids=["DNS prefetch", "STUN by name"],
)
def test_chromium_sends_no_dns_query(agent, hostile_site, name_server, markup):
    name = f"leak-{hostile_site.port}.dns.test"
    agent.open(hostile_site.add_page(markup.format(name=name)))
    agent.act("wait", timeoutMs=500)
    assert name not in name_server.queried_names
    with pytest.raises(socket.gaierror):
        socket.getaddrinfo(name, 80)
    assert name in name_server.queried_names


def test_webrtc_sends_no_multicast_dns(agent, hostile_site, stack):
    group, loopback = ("224.0.0.251", 5353), socket.inet_aton("127.0.0.1")
    listener = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    listener.bind(group)
    listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group[0]) + loopback)
    listener.settimeout(1)
    agent.open(
        hostile_site.add_page("""<script>(async () => {
        const [a, b] = [new RTCPeerConnection, new RTCPeerConnection]; a.createDataChannel('x');
        await a.setLocalDescription(); await b.setRemoteDescription(a.localDescription); await b.setLocalDescription();
        await b.addIceCandidate({sdpMid: '0', candidate: 'candidate:1 1 udp 1 secret.local 4000 typ host'}); note('tried')
        })()</script>""")
    )
    wait_until(lambda: hostile_site.reported_values)
    with pytest.raises(TimeoutError):
        listener.recv(99)
    control = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    control.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, loopback)
    control.sendto(b"control", group)
    assert listener.recv(99) == b"control"


def test_dns_rebinding_keeps_authorized_address(agent, start_site, name_server, stack):
    public = start_site("rebind.dns.test", "127.0.10.9")
    private = stack.enter_context(socket.create_server(("127.0.20.3", public.port)))
    private.setblocking(False)
    name_server.answers["rebind.dns.test"] = [["127.0.10.9"], ["127.0.20.3"]]
    public.routes["/"] = lambda request: request.connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nok")
    for _ in range(3):
        agent.open(public.url)
    assert public.connections == 3
    agent.call("close")
    assert "private-address" in agent.open(public.url, expected_error="DENIED")
    with pytest.raises(BlockingIOError):
        private.accept()
    socket.create_connection(("rebind.dns.test", public.port)).close()
    assert private.accept()


def test_mixed_public_and_private_answer_is_denied(agent, start_site, name_server):
    denied_site = start_site("both.dns.test", "127.0.10.9")
    name_server.answers["both.dns.test"] = [["127.0.10.9", "127.0.20.3"]]
    assert "private-address" in agent.open(denied_site.url, expected_error="DENIED")
    assert not denied_site.has_traffic


def test_response_without_head_loads_on_default_port(agent, name_server, stack):
    """Only this namespace lets a test bind port 80."""
    name_server.answers["old.dns.test"] = [["127.0.10.9"]]
    listener = stack.enter_context(socket.create_server(("127.0.10.9", 80)))
    opening = agent.start_call("open", url="http://old.dns.test/")
    with listener.accept()[0] as connection:
        connection.recv(65536)
        connection.sendall(b"<html><h1>HTTP 0.9</h1>")
    assert 'heading "HTTP 0.9"' in agent.finish_call(opening)


def test_unknown_name_is_dns_error(agent):
    assert "DNS lookup of nowhere.dns.test failed" in agent.open(
        "http://nowhere.dns.test", expected_error="NETWORK"
    )
