"""One browser context with its proxy socket, pages and network events. No context serves two runs."""

import asyncio
import itertools
import socket
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

from playwright.async_api import BrowserContext, StorageState

from appliance.browser import injected_scripts, webgl
from appliance.browser.browser_process import BrowserProcess
from appliance.browser.cdp import rate_limiter
from appliance.browser.events import EventBuffer
from appliance.browser.hooks import SessionHooks
from appliance.browser.network_monitor import NetworkMonitor
from appliance.browser.page_downloads import PageDownload
from appliance.browser.tabs import TabManager
from appliance.config.budget import Budget
from appliance.config.limits import Limits
from appliance.core import tasks
from appliance.core.signals import ChangeNotifier, Signal
from appliance.sandbox import attestation
from appliance.sandbox.inside import files

START_TIMEOUT_SECONDS = 30
# When Chromium dies, a pending command fails up to this long before the sandbox reports the cause.
CRASH_REPORT_SECONDS = 0.5
_directory_numbers = itertools.count(1)


class BrowserSession:
    """It can be opened before a run needs it. Nothing accepts on `listener` until a run passes it on."""

    def __init__(
        self,
        browser: BrowserProcess,
        context: BrowserContext,
        listener: socket.socket,
        limits: Limits,
        directory_name: str,
        cleanup: AsyncExitStack,
    ) -> None:
        self.browser = browser
        self.context = context
        self.context_id = ""
        self.listener = listener
        self.directory_name = directory_name
        """The name of its directory in the sandbox, and of that in the download quarantine."""
        self.budget = Budget(limits)
        self.events = EventBuffer()
        self.hooks = SessionHooks()
        self.changes = ChangeNotifier()
        """Notified of each change to navigations, popups, downloads and the current action's traffic."""
        self.tabs = TabManager(
            context, browser.pipe, limits, self.budget, self.events, self.hooks, self.changes
        )
        self.network = NetworkMonitor(context, self.tabs, limits, self.changes)
        webgl.report_webgl_requests(context, self.events)
        self.page_download_started = Signal[PageDownload]()
        self._cleanup = cleanup

    @classmethod
    async def open(
        cls, browser: BrowserProcess, limits: Limits, storage_state: StorageState | None = None
    ) -> Self:
        cleanup, directory_name = AsyncExitStack(), f"run-{next(_directory_numbers)}"
        cleanup.push_async_callback(browser.sandbox.remove_files, directory_name)
        try:
            listener = cleanup.enter_context(await browser.sandbox.create_listener())
            creating = tasks.start_task(
                browser.browser.new_context(
                    proxy={"server": attestation.format_endpoint(listener), "bypass": "<-loopback>"},
                    accept_downloads=False,
                    no_viewport=True,
                    storage_state=storage_state,
                )
            )
            cleanup.push_async_callback(_close_context, creating, limits.close_grace_ms / 1000)
            context = await _wait_for_startup(asyncio.wait_for(asyncio.shield(creating), None), browser)
            session = cls(browser, context, listener, limits, directory_name, cleanup)
            await _wait_for_startup(session._initialize(), browser)
        except BaseException:
            tasks.start_background(cleanup.aclose())
            raise
        return session

    async def close(self) -> None:
        await self._cleanup.aclose()

    async def is_context_open(self) -> bool:
        response = await self.browser.session.post("Target.getBrowserContexts") or {}
        return self.context_id in response.get("browserContextIds", [])

    def _on_page_download(self, download: PageDownload) -> None:
        if download.context_id == self.context_id:
            self.page_download_started.emit(download)

    async def _initialize(self) -> None:
        self._cleanup.callback(self.tabs.stop_watchdogs)
        self._cleanup.enter_context(
            self.browser.pipe.page_stopping.connect_temporarily(self.tabs.on_page_stopping)
        )
        self._cleanup.enter_context(
            self.browser.page_downloads.download_started.connect_temporarily(self._on_page_download)
        )
        await self.context.add_init_script(
            rate_limiter.read_throttle_script() + injected_scripts.build_monitor_script()
        )
        await self.tabs.create()
        tab = self.tabs.get(None)
        await asyncio.shield(tab.attached)
        self.context_id = tab.frames.context_id
        listeners = self.browser.pipe.subresource_events.listeners
        listeners[self.context_id] = self.network.on_subresource_event
        self._cleanup.callback(listeners.pop, self.context_id)
        builders = self.browser.pipe.target_presets.builders
        builders[self.context_id] = self.tabs.emulation.build_preset
        self._cleanup.callback(builders.pop, self.context_id)
        allowing_downloads = self.browser.session.send(
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            browserContextId=self.context_id,
            downloadPath=str(files.FILES_DIRECTORY / self.directory_name),
            eventsEnabled=True,
        )
        await asyncio.gather(allowing_downloads, tab.frames.get_top_document())


async def _wait_for_startup[T](work: Coroutine[Any, Any, T], browser: BrowserProcess) -> T:
    """Raises TimeoutError, or the reason why the sandbox ended, instead of waiting on a dead browser."""
    task, sandbox_ended = tasks.start_task(work), browser.sandbox.ended
    try:
        await tasks.wait_for_first(task, sandbox_ended, timeout_seconds=START_TIMEOUT_SECONDS)
    finally:
        is_done = task.done()
        task.cancel()
    if is_done and task.exception():
        await tasks.wait_for_first(sandbox_ended, timeout_seconds=CRASH_REPORT_SECONDS)
    if sandbox_ended.done():
        raise sandbox_ended.result().with_traceback(None)
    if not is_done:
        raise TimeoutError
    return task.result()


async def _close_context(creating: asyncio.Task[BrowserContext], timeout_seconds: float) -> None:
    # After a crash there is nothing to close, and Playwright may raise any exception.
    with suppress(Exception):
        async with asyncio.timeout(timeout_seconds):
            await (await creating).close()
