"""Routes subresource Network events past Playwright's driver, which keeps navigations and worker scripts.

In the driver, each request would cost about as much CPU time as it does in the proxy.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from appliance.browser.cdp.session_registry import SessionInfo, SessionRegistry

# A navigation's request id is its loader id, which has no dot.
_SUBRESOURCE_EVENT = re.compile(rb'\{"method":"Network\.(\w+)","params":\{"requestId":"\d+\.\d+"')
_DELIVERED_EVENTS = {b"requestWillBeSent", b"responseReceived", b"loadingFinished", b"loadingFailed"}

type SubresourceListener = Callable[[str, str, dict[str, Any]], None]
"""Takes the page's target id, the event's name and its parameters."""


class SubresourceEventRouter:
    def __init__(self, registry: SessionRegistry) -> None:
        self.listeners: dict[str, SubresourceListener] = {}
        """By browser context id."""
        self._registry = registry

    def route_message(self, session_id: bytes, message: bytes) -> list[Callable[[], None]] | None:
        """Returns the callbacks that deliver `message`, or None if it must be forwarded to the driver."""
        if not ((match := _SUBRESOURCE_EVENT.match(message)) and (info := self._registry.get(session_id))):
            return None
        if match[1] not in _DELIVERED_EVENTS:
            return []
        return [partial(self._notify_listener, info, match[1].decode(), message)]

    def _notify_listener(self, info: SessionInfo, event_name: str, message: bytes) -> None:
        if listener := self.listeners.get(info.context_id):
            listener(info.page_id, event_name, json.loads(message)["params"])
