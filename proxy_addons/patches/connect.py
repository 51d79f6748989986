"""Redirects mitmproxy's outbound connections to pinned addresses, by wrapping `loop.create_connection`.

Rewriting `server.address` in a hook instead would stop mitmproxy from reusing connections.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import aiohappyeyeballs

from proxy_addons.state.run import current_run

# The delay of RFC 8305, after which the next address is tried while earlier attempts continue.
NEXT_ATTEMPT_DELAY_SECONDS = 0.25
connect_addresses: ContextVar[list[str]] = ContextVar("connect_addresses")
"""The addresses that the current task may connect to, in order. If it is unset, connecting raises."""


async def connect_pinned(
    create_connection: Callable[..., Any], protocol_factory: object, _host: str, port: int, **options: Any
) -> Any:
    address_infos = [info for host in connect_addresses.get() for info in await _resolve_target(host, port)]
    connected_socket = await aiohappyeyeballs.start_connection(
        address_infos, happy_eyeballs_delay=NEXT_ATTEMPT_DELAY_SECONDS
    )
    transport, protocol = await create_connection(protocol_factory, sock=connected_socket, **options)
    run = current_run.get()
    run.transports.add(transport)
    if run.is_closed:
        transport.abort()
    return transport, protocol


async def _resolve_target(host: str, port: int) -> Sequence[aiohappyeyeballs.AddrInfoType]:
    """Only `loopback_host` and the upstream proxy, which an operator configures, can be host names."""
    try:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
