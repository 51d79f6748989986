import socket

import pytest

from appliance.sandbox import evidence
from appliance.sandbox.evidence import Evidence
from appliance.sandbox.netlink import Link

LOOPBACK = Link(name="lo", up=True, hardware_type=772, addresses=["127.0.0.1", "::1"])
TUNNEL = Link(name="tunl0", up=False, hardware_type=768)


def find_violation(*links, netlink_cookie=2, listener_cookie=2):
    return Evidence(
        gate_cookie=1, netlink_cookie=netlink_cookie, listener_cookie=listener_cookie, links=list(links)
    ).find_isolation_violation()


def test_loopback_and_down_fallback_tunnels_are_isolated():
    assert find_violation(LOOPBACK) is None and find_violation(LOOPBACK, TUNNEL) is None


@pytest.mark.parametrize(
    "link",
    [
        Link(name="eth0", up=True, hardware_type=1),
        Link(name="eth0", up=False, hardware_type=1),
        Link(name="tunl0", up=True, hardware_type=768),
        Link(name="tunl0", up=False, hardware_type=768, addresses=["192.0.2.1"]),
    ],
)
def test_other_link_violates_isolation(link):
    assert link.name in find_violation(LOOPBACK, link)


def test_namespace_cookies_must_match_and_differ_from_gateway():
    assert "gateway's network" in find_violation(LOOPBACK, netlink_cookie=1, listener_cookie=1)
    assert "different networks" in find_violation(LOOPBACK, listener_cookie=3)


def test_forged_descriptor_is_rejected():
    with (
        socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as netlink_socket,
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.socket() as unbound_socket,
    ):
        with pytest.raises(OSError, match="not a routing netlink socket"):
            evidence.collect_evidence(listener, listener)
        with pytest.raises(OSError, match="not listening"):
            evidence.collect_evidence(netlink_socket, unbound_socket)
        assert (
            "gateway's network"
            in evidence.collect_evidence(netlink_socket, listener).find_isolation_violation()
        )
