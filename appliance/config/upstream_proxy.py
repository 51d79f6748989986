"""The upstream (corporate) proxy, and the hosts that bypass it."""

import base64
import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import Any, Self
from urllib.parse import unquote

from ada_url import URL
from pydantic import Field

from appliance.core import urls
from appliance.core.api_model import ApiModel

_ENTRY_PATTERN = re.compile(r"(?:\*?\.)?(?P<host>.+?)(?::(?P<port>[0-9]+))?")


class UpstreamProxy(ApiModel):
    host: str
    port: int
    authorization: str | None = Field(repr=False)
    bypass_list: list[str]

    @classmethod
    def parse(cls, text: str, bypass_list: list[str]) -> Self:
        """Raises ValueError. The message never quotes `text`, which may contain a password."""
        try:
            url = URL(text.strip() if "://" in text else f"http://{text.strip()}")
        except ValueError:
            url = None
        if not url or url.protocol != "http:" or url.pathname != "/" or url.search or url.hash:
            raise ValueError(
                "write it like http://USER:PASSWORD@proxy.example:3128, with the password URL-encoded"
            )
        credentials = base64.b64encode(f"{unquote(url.username)}:{unquote(url.password)}".encode()).decode()
        authorization = f"Basic {credentials}" if url.username else None
        return cls(
            host=urls.canonicalize_host(url.hostname),
            port=int(url.port or 80),
            authorization=authorization,
            bypass_list=bypass_list,
        )

    def is_used_for(self, host: str, port: int, addresses: list[IPv4Address | IPv6Address]) -> bool:
        """Returns whether a connection to `host` uses the proxy. Loopback connections never do."""
        literal = urls.parse_ip_literal(host)
        if urls.is_localhost(host) or (literal and (literal.is_loopback or literal.is_unspecified)):
            return False
        return not any(_matches_entry(entry, host, port, addresses) for entry in self.bypass_list)


def parse_bypass_list(value: Any) -> list[str]:
    """Parses a list, or a comma-separated string in the format of NO_PROXY."""
    entries = (
        value
        if isinstance(value, list)
        else re.findall(r"[^\s,\[\"\]]*(?:\[[0-9a-fA-F:]+\])?[^\s,\[\"\]]*", str(value))
    )
    return [_canonicalize_entry(str(entry).strip()) for entry in entries if entry]


def _canonicalize_entry(entry: str) -> str:
    with suppress(ValueError):
        return str(ip_network(entry.strip("[]"), strict=False))
    if entry == "*":
        return entry
    match = _ENTRY_PATTERN.fullmatch(entry)
    if not match or "*" in match["host"]:
        raise ValueError(f"{entry!r} is not a host, a domain or a range. Write corp.example or 10.0.0.0/8")
    return urls.canonicalize_host(match["host"]) + (f":{match['port']}" if match["port"] else "")


def _matches_entry(entry: str, host: str, port: int, addresses: list[IPv4Address | IPv6Address]) -> bool:
    if "/" in entry:
        return any(address in ip_network(entry) for address in addresses)
    return entry == "*" or any(f".{name}".endswith(f".{entry}") for name in (host, f"{host}:{port}"))
