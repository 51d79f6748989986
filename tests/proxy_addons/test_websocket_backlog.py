"""The messages that the proxy has read, but not yet passed to the message hook."""

import asyncio
import contextvars
from unittest.mock import AsyncMock, Mock

import pytest
from mitmproxy.proxy.layers.http import HttpResponseHeadersHook, HttpResponseHook
from mitmproxy.proxy.layers.websocket import WebsocketMessageHook, WebsocketStartHook
from mitmproxy.test.tflow import twebsocketflow
from wsproto import ConnectionType
from wsproto.events import CloseConnection, TextMessage

from appliance.config.limits import Limits
from proxy_addons.patches.backpressure import BackpressureHandler
from proxy_addons.patches.websockets import PatchedWebsocketConnection
from proxy_addons.state.run import current_run
from tests.proxy_addons.frames import build_websocket_frame


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize(
    "hook_type", [HttpResponseHeadersHook, HttpResponseHook, WebsocketStartHook, WebsocketMessageHook]
)
async def test_reading_pauses_from_the_101_response_on(anyio_backend, hook_type):
    handler, hook_result = object.__new__(BackpressureHandler), asyncio.Future()
    handler.transports, handler._drain_lock = {}, asyncio.Lock()
    handler.handle_hook, handler.server_event = lambda _: hook_result, AsyncMock()
    hook_task = asyncio.create_task(handler.hook_task(hook_type(twebsocketflow())))
    next_read = asyncio.create_task(handler.drain_writers())
    await asyncio.wait([next_read], timeout=0.01)
    assert not next_read.done()
    hook_result.set_result(None)
    await asyncio.gather(hook_task, next_read)


def test_backlog_of_a_closed_socket_is_not_parsed():
    run, context = Mock(is_closed=False, websockets={"": None}), contextvars.copy_context()
    run.config.limits = Limits()
    context.run(current_run.set, run)
    connection = PatchedWebsocketConnection(ConnectionType.CLIENT, conn=Mock())
    connection.receive_data(build_websocket_frame(0x81, b"x") * 1000)
    events = connection.events()
    assert isinstance(context.run(next, events), TextMessage)
    run.websockets.clear()
    assert [type(event) for event in context.run(list, events)] == [CloseConnection]
