"""Adds backpressure where mitmproxy would queue without limit.

Reading pauses while a WebSocket's hook runs, and a layer can wait until its data has been sent.
"""

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import override
from weakref import WeakSet

from mitmproxy.connection import Connection
from mitmproxy.http import HTTPFlow
from mitmproxy.proxy.commands import RequestWakeup, StartHook
from mitmproxy.proxy.events import ConnectionClosed, Event
from mitmproxy.proxy.mode_servers import ProxyConnectionHandler

from appliance.core.signals import ChangeNotifier

reset_connections: WeakSet[Connection] = WeakSet()
"""The connections that ended with an error, which mitmproxy reports to layers as a normal close."""


class RequestWakeupWhenDrained(RequestWakeup):
    """Completes when `is_ready` is true and no socket's write buffer is full. It blocks no other event."""

    def __init__(self, is_ready: Callable[[], bool]) -> None:
        super().__init__(0)
        self.is_ready = is_ready


def _is_websocket_hook(hook: StartHook) -> bool:
    """Includes the hooks of the 101 response, since a server can send messages directly after it."""
    (flow,) = hook.args()
    return isinstance(flow, HTTPFlow) and flow.response is not None and flow.response.status_code == 101


class BackpressureHandler(ProxyConnectionHandler):
    _active_hook_count = 0

    @cached_property
    def _hooks_finished(self) -> asyncio.Event:
        return asyncio.Event()

    @cached_property
    def _layer_changes(self) -> ChangeNotifier:
        return ChangeNotifier()

    @override
    async def server_event(self, event: Event) -> None:
        if isinstance(event, ConnectionClosed) and (transport := self.transports.get(event.connection)):
            reader = transport.reader
            if isinstance(reader, asyncio.StreamReader) and reader.exception():
                reset_connections.add(event.connection)
        await super().server_event(event)
        self._layer_changes.notify()

    @override
    async def wakeup(self, request: RequestWakeup) -> None:
        if isinstance(request, RequestWakeupWhenDrained):
            await self._layer_changes.wait_until(request.is_ready)
            await self.drain_writers()
        await super().wakeup(request)

    @override
    async def hook_task(self, hook: StartHook) -> None:
        if not _is_websocket_hook(hook):
            return await super().hook_task(hook)
        # The next hook begins before this one ends.
        self._active_hook_count += 1
        self._hooks_finished.clear()
        try:
            return await super().hook_task(hook)
        finally:
            self._active_hook_count -= 1
            if not self._active_hook_count:
                self._hooks_finished.set()

    @override
    async def drain_writers(self) -> None:
        """mitmproxy awaits this after each read."""
        if self._active_hook_count:
            await self._hooks_finished.wait()
        await super().drain_writers()  # type: ignore[no-untyped-call]
