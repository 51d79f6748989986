"""A host name with several addresses connects through the first one that responds."""

import asyncio
import socket
import time
from types import SimpleNamespace

import pytest

from harness.sites import HOSTS
from proxy_addons.patches.connect import connect_addresses, connect_pinned
from proxy_addons.state.run import current_run

UNRESPONSIVE_ADDRESS, REFUSING_ADDRESS = "127.0.10.60", "127.0.10.61"


@pytest.fixture
def unresponsive_address(stack, app):
    """The kernel drops each SYN to `app`'s port at this address, because the accept backlog is full."""
    endpoint = UNRESPONSIVE_ADDRESS, app.port
    stack.enter_context(socket.create_server(endpoint, backlog=0))
    stack.enter_context(socket.create_connection(endpoint))
    with pytest.raises(TimeoutError):
        socket.create_connection(endpoint, timeout=0.05)
    return UNRESPONSIVE_ADDRESS


async def connect_to_first(addresses, port, is_run_closed=False):
    """Returns the peer's address, and whether the connection is open."""
    current_run.set(SimpleNamespace(transports=set(), is_closed=is_run_closed))
    connect_addresses.set(addresses)
    connecting = connect_pinned(asyncio.get_running_loop().create_connection, asyncio.Protocol, "", port)
    transport, _ = await asyncio.wait_for(connecting, 3)
    result = transport.get_extra_info("peername")[0], not transport.is_closing()
    transport.close()
    return result


def test_unreachable_addresses_are_skipped(app, unresponsive_address):
    addresses = [unresponsive_address, REFUSING_ADDRESS, app.address]
    assert asyncio.run(connect_to_first(addresses, app.port)) == (app.address, True)


def test_connection_that_completes_after_its_run_closed_is_aborted(app):
    assert asyncio.run(connect_to_first([app.address], app.port, is_run_closed=True)) == (app.address, False)


@pytest.mark.long
def test_page_loads_through_second_address(start_gateway, app, unresponsive_address):
    agent = start_gateway(hosts=HOSTS | {"app.test": [unresponsive_address, app.address]})
    agent.open()
    started_at = time.monotonic()
    assert "Reached" in agent.open(app.add_page("<form method=post><button>Reached</button></form>"))
    print(f"the page loaded in {(elapsed_seconds := time.monotonic() - started_at):.2f} s")
    agent.act("click", "Reached")
    assert elapsed_seconds < 3 and len(app.writes) == 1
