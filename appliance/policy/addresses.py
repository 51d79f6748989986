"""Classifies IP addresses and host names as public, non-public or always denied.

No setting makes an always-denied address reachable, and an IPv6 address that embeds an IPv4 address is never
classified more permissively than that address. The ranges follow IANA's special-purpose registries, because
Python's `is_global` accepts multicast and NAT64 addresses and varies between versions.
"""

from collections.abc import Iterable, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

from appliance.core import urls

type IP = IPv4Address | IPv6Address
type Network = IPv4Network | IPv6Network


def _parse_networks(*ranges: str) -> list[Network]:
    return [ip_network(text) for text in ranges]


_ALWAYS_DENIED_NETWORKS = _parse_networks(
    "169.254.0.0/16",  # link-local, with most clouds' metadata
    "fe80::/10",  # link-local
    "100.100.100.200/32",  # Alibaba Cloud metadata
    "168.63.129.16/32",  # Azure's platform address
    "192.0.0.192/32",  # Oracle Cloud metadata
    "fd00:ec2::/64",  # AWS metadata
    "fd20:ce::254/128",  # Google Cloud metadata
    "fd00:c1::a9fe:a9fe/128",  # Oracle Cloud metadata
)
LOOPBACK: list[IP] = [IPv4Address("127.0.0.1"), IPv6Address("::1")]
_INTERNAL_SUFFIXES = (".internal", ".local", ".localdomain", ".lan", ".corp", ".home", ".home.arpa")
_ALWAYS_DENIED_NAMES = {"metadata.google.internal", "metadata.goog"}
_NON_PUBLIC_NETWORKS = _parse_networks(
    "0.0.0.0/8",  # this network; Linux treats 0.0.0.0 as loopback
    "10.0.0.0/8",
    "100.64.0.0/10",  # carrier-grade NAT
    "127.0.0.0/8",
    "172.16.0.0/12",
    "192.0.0.0/24",  # protocol assignments
    "192.0.2.0/24",  # documentation
    "192.88.99.0/24",  # 6to4 relays
    "192.168.0.0/16",
    "198.18.0.0/15",  # benchmarking
    "198.51.100.0/24",  # documentation
    "203.0.113.0/24",  # documentation
    "224.0.0.0/3",  # multicast, reserved and broadcast
    "2001::/23",  # protocol assignments, with Teredo
    "2001:db8::/32",  # documentation
    "3fff::/20",  # documentation
)
_GLOBAL_UNICAST = ip_network("2000::/3")
# IPv4-mapped, IPv4-translated and well-known NAT64: equivalent to the IPv4 address in the last 32 bits.
_IPV4_EQUIVALENT_NETWORKS = _parse_networks("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")
# IPv4-compatible and local-use NAT64: never public, but may route to an always-denied address.
_IPV4_EMBEDDING_NETWORKS = _parse_networks("::/96", "64:ff9b:1::/48")


def resolve_without_dns(host: str, hosts: Mapping[str, Sequence[IP]]) -> list[IP]:
    if literal := urls.parse_ip_literal(host):
        return [literal]
    return list(hosts.get(host) or (LOOPBACK if urls.is_localhost(host) else []))


def is_internal_name(host: str) -> bool:
    return "." not in host or host.endswith(_INTERNAL_SUFFIXES)


def is_always_denied_name(host: str) -> bool:
    return host in _ALWAYS_DENIED_NAMES


def is_always_denied(address: IP) -> bool:
    forms = [address, _unwrap_ipv4(address)]
    if isinstance(address, IPv6Address):
        forms += address.teredo or ()
        if _is_in_networks(address, _IPV4_EMBEDDING_NETWORKS):
            forms.append(_extract_ipv4_suffix(address))
    return any(_is_in_networks(form, _ALWAYS_DENIED_NETWORKS) for form in forms)


def is_public(address: IP, public_networks: Sequence[Network] = ()) -> bool:
    if is_always_denied(address):
        return False
    address = _unwrap_ipv4(address)
    if _is_in_networks(address, public_networks):
        return True
    return not _is_in_networks(address, _NON_PUBLIC_NETWORKS) and (
        address.version == 4 or address in _GLOBAL_UNICAST
    )


def _unwrap_ipv4(address: IP) -> IP:
    if isinstance(address, IPv4Address):
        return address
    return (
        _extract_ipv4_suffix(address)
        if _is_in_networks(address, _IPV4_EQUIVALENT_NETWORKS)
        else address.sixtofour or address
    )


def _extract_ipv4_suffix(address: IPv6Address) -> IPv4Address:
    return IPv4Address(address.packed[12:])


def _is_in_networks(address: IP, networks: Iterable[Network]) -> bool:
    return any(address in network for network in networks)
