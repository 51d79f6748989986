"""Waits for work in the browser. Some Playwright calls never return, so every such wait goes through here."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from appliance.browser.session import CRASH_REPORT_SECONDS, BrowserSession
from appliance.browser.tab import Tab
from appliance.core import tasks
from appliance.core.errors import FumehoodError
from appliance.runs.lifecycle import RunLifecycle
from appliance.runs.takeover import TakeoverController


class PageBlockedError(Exception):
    """A dialog, or a navigation that is pending approval, keeps the page from responding."""


class BrowserWaiter:
    def __init__(
        self, lifecycle: RunLifecycle, session: BrowserSession, takeover: TakeoverController
    ) -> None:
        self._lifecycle = lifecycle
        self._session = session
        self._takeover = takeover

    async def wait_for[T](
        self,
        work: Coroutine[Any, Any, T],
        timeout_seconds: float,
        tab: Tab | None = None,
        get_progress_time: Callable[[], float | None] = lambda: None,
    ) -> T:
        """Returns the result of `work`, or cancels it and raises.

        It raises TimeoutError, StateError on a takeover, the reason why the run or `tab` ended, or
        PageBlockedError if `tab` is blocked. The timeout restarts from each new `get_progress_time()`.
        """
        task = tasks.start_task(work)
        endings = [self._lifecycle.ended, *([tab.ended] if tab else [])]
        blockers = [self._session.tabs.dialog_opened, tab.navigation_blocked] if tab else []
        interruptions: list[asyncio.Future[Any]] = [*endings, self._takeover.started, *blockers]
        try:
            remaining_seconds = timeout_seconds
            while remaining_seconds > 0:
                await tasks.wait_for_first(task, *interruptions, timeout_seconds=remaining_seconds)
                progress_time = get_progress_time()
                if progress_time is None or any(future.done() for future in (task, *interruptions)):
                    break
                remaining_seconds = progress_time + timeout_seconds - time.monotonic()
        finally:
            is_finished = task.done()
            task.cancel()
        self._takeover.require_inactive()
        error = task.exception() if is_finished else None
        if error and not isinstance(error, FumehoodError | TimeoutError | PageBlockedError):
            await tasks.wait_for_first(*endings, timeout_seconds=CRASH_REPORT_SECONDS)
        if tab and tab.ended.done():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wait_if_browser_is_exiting(), timeout_seconds)
        # Work that met a dead browser may have mistaken that for a replaced document, and returned.
        has_crashed = self._lifecycle.ended.done() or (tab and tab.has_crashed)
        if is_finished and not error and not has_crashed:
            return task.result()
        for ending in endings:
            if ending.done():
                raise ending.result().with_traceback(None)
        if is_finished:
            return task.result()
        raise PageBlockedError if any(future.done() for future in interruptions) else TimeoutError

    async def _wait_if_browser_is_exiting(self) -> None:
        """An exiting browser closes its pages first, which must not be reported as a page that closed."""
        if not await self._session.is_context_open():
            await tasks.wait_for_first(self._lifecycle.ended)
