"""Parses the site list's host patterns, and generates the index keys that Rego looks up.

A key is `scheme://host:port`, where the host may be `*` or start with `*.`, and the port may be `*`. Rego
tries a request's keys from the most specific to the least, so the cost of a decision does not depend on the
length of the list.
"""

import re
from dataclasses import dataclass
from typing import override

from appliance.core.urls import DEFAULT_PORTS, canonicalize_host, is_localhost, parse_ip_literal

_PATTERN = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9+.-]*)://)?(?P<host>\[[^\]]*\]|[^/:]+)(?::(?P<port>[0-9]{1,5}|\*))?(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[.*\]")


@dataclass(frozen=True)
class Pattern:
    scheme: str | None
    host: str
    port: str | None

    @override
    def __str__(self) -> str:
        return f"{self.scheme}://" * bool(self.scheme) + self.host + f":{self.port}" * bool(self.port)

    @property
    def is_loopback(self) -> bool:
        literal = parse_ip_literal(self.host)
        return literal.is_loopback or literal.is_unspecified if literal else is_localhost(self.host)

    def get_index_keys(self, all_ports: bool = False) -> dict[str, int]:
        """Returns each key's specificity. If two patterns generate one key, the higher specificity wins."""
        port = self.port or ("*" if all_ports or self.host == "*" else None)
        schemes = [self.scheme] if self.scheme else list(DEFAULT_PORTS)
        specificity = 2 * bool(self.port) + bool(self.scheme)
        return {f"{scheme}://{self.host}:{port or DEFAULT_PORTS[scheme]}": specificity for scheme in schemes}


def parse_pattern(text: str) -> Pattern:
    """Raises ValueError, whose message includes the correction, if `text` is not a valid pattern."""
    parts = _PATTERN.fullmatch(text.strip())
    if parts and parts["rest"].startswith("/") and parts["rest"] != "/":
        raise ValueError(f"{text!r} has a path, but a site is a host or an origin. Remove {parts['rest']!r}")
    if not parts or parts["rest"] not in ("", "/"):
        raise ValueError(
            f"{text!r} is not a site. Write example.com, *.example.com or https://example.com:8443"
        )
    scheme = parts["scheme"] and parts["scheme"].lower()
    if scheme and scheme not in DEFAULT_PORTS:
        raise ValueError(f"{text!r} has the scheme {scheme}. Use http or https, which cover ws and wss")
    port = parts["port"]
    if port and port != "*":
        if not 0 < int(port) < 65536:
            raise ValueError(f"{text!r} has a port outside 1 to 65535")
        port = str(int(port))
    return Pattern(scheme, _parse_host(parts["host"]), port)


def _parse_host(text: str) -> str:
    if text == "*":
        return text
    wildcard = "*." if text.startswith("*.") else ""
    host = canonicalize_host(text.removeprefix(wildcard))
    if not _HOST.fullmatch(host) or (wildcard and parse_ip_literal(host)):
        raise ValueError(f"{text!r} is not a host. Use * alone or before a domain, as in *.example.com")
    return wildcard + host
