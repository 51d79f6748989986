"""Parses URLs and hosts as Chromium does, so that the policy and the browser agree on each origin."""

import hashlib
import re
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import override

from ada_url import URL
from publicsuffixlist import PublicSuffixList

from appliance.core.api_model import ApiModel

DEFAULT_PORTS = {"http": 80, "https": 443}
_DNS_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?")
_FORBIDDEN_HOST_CHARACTER = re.compile(r"[/\\?#@\s]")


class Origin(ApiModel, frozen=True):
    scheme: str
    host: str
    port: int
    domain: str
    """The registrable domain, or the host itself where it has none."""

    @override
    def __str__(self) -> str:
        port = "" if self.port == DEFAULT_PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{self.host}{port}"


@lru_cache(4096)
def canonicalize_host(host: str) -> str:
    """Returns `host` in lowercase punycode without a trailing dot.

    IPv4 addresses are in dotted decimal. IPv6 addresses are compressed and in brackets.
    """
    bracketed = f"[{host}]" if ":" in host and not host.startswith("[") else host
    try:
        url = URL(f"http://{bracketed}/")
    except ValueError:
        url = None
    if (
        not url
        or url.port
        or _FORBIDDEN_HOST_CHARACTER.search(host)
        or not (name := url.hostname.rstrip("."))
    ):
        raise ValueError(f"{host!r} is not a host name or an address")
    # `0x7f.1..` parses as a name, but as an address once the trailing dots are removed.
    return name if name == url.hostname else canonicalize_host(name)


def parse_ip_literal(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_valid_dns_name(host: str) -> bool:
    """A URL can contain a host that is not a valid DNS name. The proxy cannot parse a request for one."""
    return bool(parse_ip_literal(host) or (len(host) <= 255 and _DNS_NAME.fullmatch(host)))


def is_localhost(host: str) -> bool:
    return host == "localhost" or host.endswith(".localhost")


@lru_cache(4096)
def make_origin(scheme: str, host: str, port: int) -> Origin:
    host = canonicalize_host(host)
    domain = None if parse_ip_literal(host) else _load_public_suffixes().privatesuffix(host)
    return Origin(scheme=scheme, host=host, port=port, domain=domain or host)


def parse_origin(url: str) -> Origin | None:
    """Returns None if `url` has no HTTP(S) origin, such as `about:blank` or the origin `null`."""
    try:
        parsed = URL(URL(url).origin)
        scheme = parsed.protocol[:-1].replace("ws", "http")
        return make_origin(scheme, parsed.hostname, int(parsed.port or DEFAULT_PORTS[scheme]))
    except ValueError, KeyError:
        return None


def compute_request_key(url: str) -> str:
    """Returns a fixed-length key for `url` that is the same in the browser and in the proxy."""
    try:
        parsed = URL(url)
    except ValueError:
        return ""
    name = f"{parse_origin(url)}{parsed.pathname}{parsed.search}"
    return hashlib.blake2b(name.encode(), digest_size=16).hexdigest()


@cache
def _load_public_suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def strip_userinfo(url: str) -> str:
    return re.sub(r"^(https?://)[^/?#]*@", r"\1", url)


def matches_any_pattern(url_variants: list[str], patterns: list[str]) -> bool:
    """Returns whether a URL contains the `*`-separated parts of a pattern in order. Runs in linear time."""

    def matches_pattern(url: str, pattern: str) -> bool:
        offset = 0
        for part in pattern.split("*"):
            if (offset := url.find(part, offset)) < 0:
                return False
            offset += len(part)
        return True

    return any(matches_pattern(url, pattern) for pattern in patterns for url in url_variants)
