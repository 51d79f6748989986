"""The built-in deny rules. Addresses are only classified; no connection is opened."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.core import urls
from appliance.policy import addresses, builtin_rules, models

ALL_NETWORKS = [ip_network("0.0.0.0/0"), ip_network("::/0")]


def evaluate_url(url, *resolved):
    resolved_addresses = [models.Address(ip=ip, public=True) for ip in resolved]
    request = models.Request(
        **dict(urls.parse_origin(url)), kind="request", method="GET", addresses=resolved_addresses
    )
    return builtin_rules.evaluate_input(
        models.RequestInput(token=models.Token(name="t"), run=models.Run(id="r"), request=request)
    )


def list_ipv6_forms(address):
    number = int(address)
    return [IPv6Address(prefix | number) for prefix in (0xFFFF << 32, 0x64FF9B << 96)] + [
        IPv6Address(0x2002 << 112 | number << 80)
    ]


@pytest.mark.parametrize(
    "host",
    [
        *(
            "169.254.169.254",
            "2852039166",
            "0xa9fea9fe",
            "0251.0376.0251.0376",
            "169.254.43518",
            "169.254.169.254.",
            "2852039166..",
        ),
        *(
            "[::ffff:169.254.169.254]",
            "[64:ff9b::a9fe:a9fe]",
            "[64:ff9b:1::a9fe:a9fe]",
            "[2002:a9fe:a9fe::]",
            "[::a9fe:a9fe]",
        ),
        *("[fe80::1]", "[fd00:ec2::254]", "100.100.100.200", "168.63.129.16", "METADATA.google.internal."),
    ],
)
def test_metadata_address_is_denied_in_any_notation(host):
    assert evaluate_url(f"http://{host}/").rule == "floor-metadata"


def test_host_with_any_metadata_address_is_denied():
    assert evaluate_url("http://a.test/", "93.184.215.14", "169.254.169.254").rule == "floor-metadata"
    assert evaluate_url("http://a.test/", "93.184.215.14") is None


@pytest.mark.parametrize(
    "address",
    [
        "0.0.0.0",
        "10.1.1.1",
        "100.64.0.1",
        "127.0.0.1",
        "172.31.0.1",
        "192.168.0.1",
        "198.18.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fc00::1",
        "fec0::1",
        "ff02::1",
        "2001::1",
        "2001:db8::1",
        "64:ff9b::a00:1",
        "64:ff9b:1::808:808",
        "2002:7f00:1::",
    ],
)
def test_special_addresses_are_not_public(address):
    assert not addresses.is_public(ip_address(address))


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "64:ff9b::808:808"])
def test_ordinary_addresses_are_public(address):
    assert addresses.is_public(ip_address(address))


@given(
    st.ip_addresses(v=4) | st.ip_addresses(network="169.254.0.0/16") | st.ip_addresses(network="10.0.0.0/8")
)
def test_ipv6_form_matches_embedded_ipv4(address: IPv4Address):
    for form in list_ipv6_forms(address):
        assert (addresses.is_public(form), addresses.is_always_denied(form)) == (
            addresses.is_public(address),
            addresses.is_always_denied(address),
        )


@given(st.ip_addresses(network="169.254.0.0/16"))
def test_public_networks_cannot_allow_metadata(address):
    assert not any(addresses.is_public(form, ALL_NETWORKS) for form in [address, *list_ipv6_forms(address)])
    assert addresses.is_public(ip_address("10.0.0.1"), ALL_NETWORKS)
