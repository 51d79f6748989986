"""Sends raw requests to the proxy process, as a compromised sandbox could."""

import asyncio
import os
import signal
import socket
from contextlib import asynccontextmanager

import pytest

from appliance.auth.labels import LabelScope
from appliance.config import settings
from appliance.egress.messages import OpenRun
from appliance.gateway.gateway import Gateway
from harness import processes
from harness.clients import build_environment
from tests.hostile import smuggling
from tests.hostile.smuggling import format_get_request, send_request

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def proxy(default_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", build_environment(tmp_path, **default_settings))

    @asynccontextmanager
    async def start_proxy():
        async with Gateway.open(settings.load_settings()) as gateway:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                await (await gateway.proxies.get_proxy()).request(
                    OpenRun(
                        run=1, run_id="r", label_scope=LabelScope(token_id=1, token_name="t", clear_count=0)
                    ),
                    [listener.fileno()],
                )
                yield listener.getsockname()

    return start_proxy


async def test_only_http_to_the_named_host_is_forwarded(proxy, start_site):
    plain, secure = start_site("app.test"), start_site("app.test", tls=True)
    async with proxy() as address:
        assert await smuggling.send_attempts(address, plain.port, secure.port) == smuggling.REJECTED_STATUSES
        assert not plain.has_traffic and not secure.has_traffic
        assert await smuggling.send_controls(address, plain.port, secure.port) == smuggling.CONTROL_STATUSES


async def test_method_override_or_body_is_a_write(proxy, start_site):
    read_only = start_site("read.test")
    authority = f"read.test:{read_only.port}"
    async with proxy() as address:
        assert "403" in await send_request(
            address, format_get_request(read_only.url, authority, "X-HTTP-Method-Override: delete\r\n")
        )
        assert "403" in await send_request(
            address, format_get_request(read_only.url, authority, "Content-Length: 1\r\n") + "x"
        )
        assert not read_only.has_traffic
        assert "200" in await send_request(address, format_get_request(read_only.url, authority))


async def test_addon_exception_denies_the_request(proxy, app, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import proxy_addons.request.attributes as attributes\n"
        "original = attributes.has_consistent_authority\n"
        "attributes.has_consistent_authority = lambda flow, request: 1 / (request.path != '/raise') and original(flow, request)\n"
    )
    # The fixture has made `os.environ` a plain dict, which no child inherits.
    inherited = os.environ.get("PYTHONPATH", "")
    os.putenv("PYTHONPATH", f"{tmp_path}:{inherited}".rstrip(":"))
    try:
        async with proxy() as address:
            assert "403" in await send_request(
                address, format_get_request(f"{app.url}/raise", f"app.test:{app.port}")
            )
            assert not app.has_traffic
            assert "200" in await send_request(
                address, format_get_request(f"{app.url}/", f"app.test:{app.port}")
            )
    finally:
        os.putenv("PYTHONPATH", inherited)


async def test_opa_timeout_denies_the_request(proxy, app):
    existing_pids = processes.list_descendants(os.getpid())
    async with proxy() as address:
        (opa,) = (
            pid
            for pid, command in processes.list_descendants(os.getpid()).items()
            if processes.OPA in command and pid not in existing_pids
        )
        os.kill(opa, signal.SIGSTOP)
        assert "403" in await send_request(address, format_get_request(app.url, f"app.test:{app.port}"))
        assert not app.has_traffic
        os.kill(opa, signal.SIGCONT)
        assert "200" in await send_request(address, format_get_request(app.url, f"app.test:{app.port}"))


async def test_unapproved_websocket_needs_approval_again(proxy, start_site):
    ask_site = start_site("ask.test")
    upgrade = f"Origin: {ask_site.url}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    async with proxy() as address:
        reader, writer = await asyncio.open_connection(*address)
        for _ in range(2):
            writer.write(format_get_request(ask_site.url, f"ask.test:{ask_site.port}", upgrade).encode())
            assert b" 403 " in await reader.readuntil(b"\r\n\r\n")
        writer.close()
    assert not ask_site.has_traffic
