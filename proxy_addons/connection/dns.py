"""Resolves each host name once for each run."""

import asyncio
import socket
from ipaddress import ip_address

from appliance.policy import addresses
from appliance.policy.addresses import IP
from proxy_addons.state.run import RunState

LOOKUP_TIMEOUT_SECONDS = 10
# Behind an upstream proxy, queries for external names often get no response.
OPTIONAL_LOOKUP_TIMEOUT_SECONDS = 1


def get_known_addresses(run: RunState, host: str) -> list[IP] | None:
    """Returns the addresses of `host`, or None if that requires a DNS query, which discloses the name."""
    if static_addresses := addresses.resolve_without_dns(host, run.config.hosts):
        return static_addresses
    lookup = run.dns_lookups.get(host)
    return lookup.result() if lookup and lookup.done() and not lookup.exception() else None


async def resolve_host(run: RunState, host: str, is_optional: bool) -> list[IP]:
    """Concurrent calls share one lookup. A failure raises OSError, or returns [] if `is_optional`."""
    lookup = run.dns_lookups.get(host)
    if not lookup or (lookup.done() and lookup.exception()):
        lookup = run.dns_lookups[host] = asyncio.create_task(_query_dns(host, is_optional))
    return await asyncio.shield(lookup)


async def _query_dns(host: str, is_optional: bool) -> list[IP]:
    try:
        async with asyncio.timeout(
            OPTIONAL_LOOKUP_TIMEOUT_SECONDS if is_optional else LOOKUP_TIMEOUT_SECONDS
        ):
            records = await asyncio.to_thread(
                socket.getaddrinfo, host.encode(), None, type=socket.SOCK_STREAM
            )
    except OSError:
        if is_optional:
            return []
        raise
    return list(dict.fromkeys(ip_address(record[4][0]) for record in records))
