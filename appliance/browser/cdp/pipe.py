"""The CDP client. It relays Playwright's messages over Chromium's pipe, and its own sessions skip the driver.

Ordering: a message for one of these sessions is delivered only after Playwright's client in this process has
received every relevant message that Chromium sent before it. Pages, dialogs and requests are therefore never
known late. To ensure that, the pipe sends a barrier event through the driver and waits for it to arrive.

Failure: when one connection is lost, the others stay open until the sandbox has ended, so that a crash cannot
be mistaken for a page that closed.
"""

import asyncio
import itertools
import json
import re
import socket
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import pydantic_core
from playwright.async_api import Browser, CDPSession, Frame

from appliance.browser.cdp import download_events, paste_keys
from appliance.browser.cdp.framing import FramedConnection
from appliance.browser.cdp.rate_limiter import EventRateLimiter
from appliance.browser.cdp.session_registry import SessionRegistry
from appliance.browser.cdp.subresource_events import SubresourceEventRouter
from appliance.browser.cdp.target_presets import TargetPresets
from appliance.core import tasks
from appliance.core.signals import Signal

EXIT_REPORT_SECONDS = 1
MALFORMED_MESSAGE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What a message from a compromised browser can raise. Each is treated as a crash of that browser."""
NO_BODY_BUFFERING = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}
"""Parameters for `Network.enable`. By default, Chromium decodes and retains each body for a debugger."""
BARRIER_EVENT = "Tracing.bufferUsage"
"""A browser-level event with no required parameter. Tracing is never started, so Chromium never sends it."""

_SESSION_ID = re.compile(rb'"sessionId":"(\w+)"\}$')
_INSPECTED_COMMAND = re.compile(
    rb'\{"id":\d+,"method":"(Network\.enable|Target\.getTargetInfo|Page\.addScriptToEvaluateOnNewDocument'
    rb'|Input\.dispatchKeyEvent|Runtime\.runIfWaitingForDebugger)"'
)
# No Playwright state that the gateway reads depends on these events.
_NEEDS_NO_BARRIER = re.compile(
    rb'\{"method":"(Runtime\.executionContext\w+|Network\.(\w+ExtraInfo|dataReceived|policyUpdated)'
    rb'|Page\.(lifecycleEvent|\w+EventFired|frame(Started\w+|StoppedLoading|Resized)))"'
)


class CdpError(Exception):
    """Chromium rejected a command, usually because its document was replaced or its page closed."""


class CdpSession:
    """A session on one target: the browser, a page, or an out-of-process frame."""

    def __init__(
        self, session_id: str, target_info: dict[str, Any], send_message: Callable[[dict[str, Any]], None]
    ) -> None:
        self.id = session_id
        self.target_id: str = target_info["targetId"]
        self.context_id: str = target_info.get("browserContextId", "")
        self.detached = Signal[[]]()
        self._send_message = send_message
        self._command_ids = itertools.count(1)
        self._pending_responses: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._handlers: dict[str, list[Callable[[Any], object]]] = defaultdict(list)
        self.is_closed = False

    def on(self, event_name: str, handler: Callable[[Any], object]) -> None:
        self._handlers[event_name].append(handler)

    def post(self, method: str, /, **parameters: object) -> asyncio.Future[dict[str, Any] | None]:
        """Sends the command immediately. The future's result is None if the command fails."""
        response, command_id = asyncio.Future[dict[str, Any] | None](), next(self._command_ids)
        if self.is_closed:
            response.set_result(None)
        else:
            self._pending_responses[command_id] = response
            self._send_message(
                {"id": command_id, "method": method, "params": parameters, "sessionId": self.id}
            )
        return response

    async def send(self, method: str, /, **parameters: object) -> dict[str, Any]:
        """Returns the command's result, or raises CdpError."""
        if (result := await self.post(method, **parameters)) is None:
            raise CdpError
        return result

    def dispatch_message(self, data: bytes) -> None:
        # A page's text may contain a lone surrogate, which pydantic_core's parser rejects.
        message = json.loads(data)
        if "id" not in message:
            for handler in self._handlers.get(message["method"], ()):
                handler(message["params"])
        elif response := self._pending_responses.pop(message["id"], None):
            tasks.resolve_future(response, message.get("result"))

    def close(self) -> None:
        self.is_closed = True
        for response in self._pending_responses.values():
            tasks.resolve_future(response, None)
        self._pending_responses.clear()


class CdpPipe:
    def __init__(self, report_crash: Callable[[str], object]) -> None:
        """`report_crash` receives the cause, and must lead to a call of `close`."""
        self._report_crash = report_crash
        self._chromium = FramedConnection(
            lambda messages: self._call_guarded(self._on_chromium_messages, messages), self._on_chromium_lost
        )
        self._from_driver = FramedConnection(self._on_driver_commands, self._on_driver_lost)
        self._to_driver = FramedConnection(lambda _: None, self._on_driver_lost, upstream=self._chromium)
        self._sessions: dict[bytes, CdpSession] = {}
        self._registry = SessionRegistry()
        self._rate_limiter = EventRateLimiter(self._send_to_chromium, self._registry)
        self.page_stopping = self._rate_limiter.page_stopping
        self.subresource_events = SubresourceEventRouter(self._registry)
        self.target_presets = TargetPresets(self._send_to_chromium, self._registry)
        self._awaiting_target_info: set[bytes] = set()
        self._identified_sessions: list[tuple[str, str]] = []
        """The target id and the session id of each `Target.getTargetInfo` response that is in the driver."""
        self._barrier_session: CDPSession | None = None
        self._barrier_message = b""
        self._needs_barrier = False
        """Whether the driver has been sent a relevant message since the last barrier."""
        self._deliveries_by_barrier: deque[list[Callable[[], None]]] = deque()

    @classmethod
    async def open(
        cls,
        chromium: socket.socket,
        from_driver_fd: int,
        to_driver_fd: int,
        report_crash: Callable[[str], object],
    ) -> Self:
        pipe = cls(report_crash)
        for connection, sock in (
            (pipe._chromium, chromium),
            (pipe._to_driver, socket.socket(fileno=to_driver_fd)),
            (pipe._from_driver, socket.socket(fileno=from_driver_fd)),
        ):
            await _connect_socket(connection, sock)
        return pipe

    async def attach_to_browser(self, browser: Browser) -> CdpSession:
        """Call it once, before `attach_to_frame`: it also sets up the barrier."""
        barrier_session, session = await asyncio.gather(
            browser.new_browser_cdp_session(), browser.new_browser_cdp_session()
        )
        barrier_session.on(BARRIER_EVENT, lambda _: self._call_guarded(self._on_barrier))
        session_id, _ = await self._identify_session(barrier_session)
        self._barrier_session = barrier_session
        self._barrier_message = pydantic_core.to_json(
            {"method": BARRIER_EVENT, "params": {}, "sessionId": session_id}
        )
        return await self._take_over_session(session)

    async def attach_to_frame(self, frame: Frame) -> CdpSession:
        """Raises Playwright's Error unless `frame` is a top frame or an out-of-process frame."""
        driver_session = await frame.page.context.new_cdp_session(frame if frame.parent_frame else frame.page)
        # A cancellation must not leave an entry in `_identified_sessions`.
        session = await asyncio.shield(tasks.start_task(self._take_over_session(driver_session)))
        if session.is_closed:
            raise CdpError
        return session

    def get_utility_world_name(self, page_id: str) -> str:
        """Returns the name of the isolated world that Playwright creates in each document of that page."""
        if not (name := self._registry.find_utility_world_name(page_id)):
            raise CdpError
        return name

    async def ping(self) -> None:
        """Makes a round trip through both the driver and Chromium."""
        assert self._barrier_session
        await self._barrier_session.send("Browser.getVersion")

    def close(self) -> None:
        for connection in (self._chromium, self._from_driver, self._to_driver):
            connection.abort()
        for session in self._sessions.values():
            session.close()

    async def _take_over_session(self, driver_session: CDPSession) -> CdpSession:
        """The driver receives no further message of the session, but still reports its detachment."""
        detached = asyncio.Future[None]()
        driver_session.on("close", lambda _: tasks.resolve_future(detached, None))
        session_id, target_info = await self._identify_session(driver_session)
        if detached.done():
            raise CdpError
        session = CdpSession(session_id, target_info, self._send_to_chromium)
        self._sessions[session_id.encode()] = session
        driver_session.on("close", lambda _: self._on_session_detached(session))
        return session

    async def _identify_session(self, driver_session: CDPSession) -> tuple[str, dict[str, Any]]:
        """Returns the session id and the target info. Playwright hides the id, but each response has it."""
        target_info = (await driver_session.send("Target.getTargetInfo"))["targetInfo"]
        for entry in self._identified_sessions:
            if entry[0] == target_info["targetId"]:
                self._identified_sessions.remove(entry)
                return entry[1], target_info
        self._report_protocol_violation()
        raise CdpError

    def _on_session_detached(self, session: CdpSession) -> None:
        self._sessions.pop(session.id.encode(), None)
        session.close()
        session.detached.emit()

    def _send_to_chromium(self, message: dict[str, Any]) -> None:
        self._chromium.write_messages([pydantic_core.to_json(message)])

    def _on_driver_commands(self, messages: list[bytes]) -> None:
        self._chromium.write_messages([self._inspect_command(message) for message in messages])

    def _inspect_command(self, message: bytes) -> bytes:
        """Returns the command to forward to Chromium."""
        if not _INSPECTED_COMMAND.match(message):
            return message
        command = json.loads(message)
        session_id = command.get("sessionId", "").encode()
        if command["method"] == "Network.enable":
            return pydantic_core.to_json(command | {"params": NO_BODY_BUFFERING})
        if command["method"] == "Input.dispatchKeyEvent":
            parameters = paste_keys.disable_native_paste(command["params"])
            return json.dumps(command | {"params": parameters}).encode()
        if command["method"] == "Runtime.runIfWaitingForDebugger":
            presets = map(pydantic_core.to_json, self.target_presets.build_messages(session_id))
            return b"\0".join([*presets, message])
        if command["method"] == "Target.getTargetInfo":
            if session_id:
                self._awaiting_target_info.add(session_id)
        elif (world_name := command["params"].get("worldName")) and (info := self._registry.get(session_id)):
            info.utility_world_name = world_name
        return message

    def _on_chromium_messages(self, messages: list[bytes]) -> None:
        driver_batch: list[bytes] = []
        for message in messages:
            match = _SESSION_ID.search(message, max(len(message) - 60, 0))
            session_id = match[1] if match else b""
            if session := self._sessions.get(session_id):
                self._deliver_in_order(partial(session.dispatch_message, message), driver_batch)
            elif not match:
                self._forward_to_driver(session_id, download_events.tag_filename(message), driver_batch)
            elif not (filtered := self._rate_limiter.filter_message(session_id, message)):
                continue
            elif (deliveries := self.subresource_events.route_message(session_id, filtered)) is None:
                self._forward_to_driver(session_id, filtered, driver_batch)
            else:
                for deliver in deliveries:
                    self._deliver_in_order(deliver, driver_batch)
        self._to_driver.write_messages(driver_batch)

    def _forward_to_driver(self, session_id: bytes, message: bytes, driver_batch: list[bytes]) -> None:
        if not message:
            return
        self._registry.record_message(session_id, message)
        if session_id in self._awaiting_target_info and message.startswith(b'{"id":'):
            self._awaiting_target_info.remove(session_id)
            if result := json.loads(message).get("result"):
                self._identified_sessions.append((result["targetInfo"]["targetId"], session_id.decode()))
        driver_batch.append(message)
        self._needs_barrier |= not _NEEDS_NO_BARRIER.match(message)

    def _deliver_in_order(self, deliver: Callable[[], None], driver_batch: list[bytes]) -> None:
        if self._needs_barrier:
            driver_batch.append(self._barrier_message)
            self._deliveries_by_barrier.append([deliver])
            self._needs_barrier = False
        elif self._deliveries_by_barrier:
            self._deliveries_by_barrier[-1].append(deliver)
        else:
            deliver()

    def _on_barrier(self) -> None:
        for deliver in self._deliveries_by_barrier.popleft():
            deliver()

    def _call_guarded[*Arguments](
        self, handler: Callable[[*Arguments], None], *arguments: *Arguments
    ) -> None:
        try:
            handler(*arguments)
        except MALFORMED_MESSAGE_ERRORS:
            self._report_protocol_violation()

    def _report_protocol_violation(self) -> None:
        self._report_crash("Chromium sent a malformed CDP message")

    def _on_chromium_lost(self) -> None:
        """Gives the launcher time to report the exit status, which is a more precise cause."""
        asyncio.get_running_loop().call_later(EXIT_REPORT_SECONDS, self._report_crash, "Chromium ended")

    def _on_driver_lost(self) -> None:
        self._report_crash("Playwright's driver ended")


async def _connect_socket(connection: FramedConnection, sock: socket.socket) -> None:
    await asyncio.get_running_loop().create_unix_connection(lambda: connection, sock=sock)
