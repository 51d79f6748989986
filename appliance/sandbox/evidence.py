"""Collects the kernel's description of the sandbox's network, and checks its isolation.

Every value is read from the kernel through a descriptor. None is reported by the sandbox.
"""

import socket
import sys
from ipaddress import ip_address

from appliance.core.api_model import ApiModel
from appliance.sandbox import netlink
from appliance.sandbox.netlink import Link

_SO_NETNS_COOKIE = 71
_ARPHRD_LOOPBACK = 772
# Some kernels put one of each tunnel in every namespace: ipip, ip6tnl, sit, gre and ip6gre.
_TUNNEL_HARDWARE_TYPES = {768, 769, 776, 778, 823}
_ETHERNET_TUNNEL_NAMES = {"gretap0", "erspan0"}


class Evidence(ApiModel):
    gate_cookie: int
    netlink_cookie: int
    listener_cookie: int
    links: list[Link]

    def find_isolation_violation(self) -> str | None:
        """Returns the reason why the network is not isolated, or None if it is."""
        if self.netlink_cookie == self.gate_cookie:
            return "it shares the gateway's network"
        if self.listener_cookie != self.netlink_cookie:
            return "its listening socket and its evidence come from different networks"
        for link in self.links:
            if link.hardware_type == _ARPHRD_LOOPBACK:
                if external_addresses := [
                    address for address in link.addresses if not ip_address(address).is_loopback
                ]:
                    return f"its loopback has the address {external_addresses[0]}"
            elif link.up or link.addresses or not _is_fallback_tunnel(link):
                return f"it has the network link {link.name}"
        if not any(link.hardware_type == _ARPHRD_LOOPBACK and link.up for link in self.links):
            return "its loopback is not up"
        return None


def collect_evidence(netlink_socket: socket.socket, listener: socket.socket) -> Evidence:
    """Raises OSError if `netlink_socket` or `listener` is not the expected type of socket."""
    if (netlink_socket.family, netlink_socket.proto) != (socket.AF_NETLINK, socket.NETLINK_ROUTE):
        raise OSError("its evidence is not a routing netlink socket")
    is_listening = listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    if not is_listening or listener.family != socket.AF_INET or listener.getsockname()[0] != "127.0.0.1":
        raise OSError("its socket is not listening on loopback")
    with socket.socket() as gateway_socket:
        return Evidence(
            gate_cookie=_get_namespace_cookie(gateway_socket),
            netlink_cookie=_get_namespace_cookie(netlink_socket),
            listener_cookie=_get_namespace_cookie(listener),
            links=netlink.read_links(netlink_socket),
        )


def _get_namespace_cookie(sock: socket.socket) -> int:
    try:
        return int.from_bytes(sock.getsockopt(socket.SOL_SOCKET, _SO_NETNS_COOKIE, 8), sys.byteorder)
    except OSError as error:
        raise OSError("this kernel lacks SO_NETNS_COOKIE, which needs Linux 5.14 or newer") from error


def _is_fallback_tunnel(link: Link) -> bool:
    return link.hardware_type in _TUNNEL_HARDWARE_TYPES or link.name in _ETHERNET_TUNNEL_NAMES
