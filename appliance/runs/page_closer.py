"""Closes pages, and waits up to limits.close_grace_ms for the last requests that they send."""

import asyncio
import time
from contextlib import suppress

from appliance.browser import unloading
from appliance.browser.session import BrowserSession
from appliance.browser.tab import Tab
from appliance.config.limits import Limits
from appliance.core import tasks
from appliance.core.errors import FumehoodError
from appliance.runs.proxy_session import ProxySession


class PageCloser:
    def __init__(self, session: BrowserSession, proxy: ProxySession, limits: Limits) -> None:
        self._session = session
        self._proxy = proxy
        self._grace_ms = limits.close_grace_ms
        self._limit_text = f"limits.close_grace_ms ({limits.close_grace_ms})"

    async def close_page(self, tab: Tab, timeout_seconds: float) -> None:
        """The run stays open, so a request that outlasts the wait continues."""
        started_at = time.monotonic()
        deadline = started_at + min(self._grace_ms / 1000, timeout_seconds)
        if delay_seconds := await self._unload_and_close(tab, deadline):
            for request in await self._proxy.drain_requests(delay_seconds, deadline, writes_since=started_at):
                self._session.events.add("pending", f"{request} has no response yet")
        await asyncio.wait([tab.ended])

    async def close_all_pages(self, aborted: asyncio.Future[FumehoodError]) -> None:
        """Returns at once when `aborted` is done. The caller then closes the run's socket."""
        if aborted.done():
            return
        closing = tasks.start_background(self._close_and_drain())
        await tasks.wait_for_first(closing, aborted)
        if closing.cancel() or closing.exception():
            cause = aborted.result().reason if aborted.done() else "the browser failed unexpectedly."
            self._session.events.add("failed", f"the pages' last requests may not have been sent: {cause}")

    async def _close_and_drain(self) -> None:
        deadline = time.monotonic() + self._grace_ms / 1000
        delays = await asyncio.gather(
            *(self._unload_and_close(tab, deadline) for tab in self._session.tabs.by_id.values())
        )
        # A proxy that has stopped ends the run, which is reported through `aborted`.
        with suppress(FumehoodError):
            for request in await self._proxy.drain_requests(max(delays, default=0), deadline):
                self._session.events.add(
                    "failed", f"{request} had no response within {self._limit_text}. It may have arrived"
                )

    async def _unload_and_close(self, tab: Tab, deadline: float) -> float:
        """Returns how much later a request from the page may still reach the proxy, in seconds."""
        delay_seconds = 0.0
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                # A page that crashes or closes itself sends no further event.
                unloading_work = unloading.unload_page(self._session, tab)
                delay_seconds = await tasks.run_unless(asyncio.shield(tab.ended), unloading_work) or 0
        except TimeoutError:
            self._session.events.add(
                "failed", f"page {tab.id} did not unload within {self._limit_text}, so it may not have saved"
            )
        finally:
            # Also when cancelled, since the page may already show about:blank.
            closing = tasks.start_task(tab.page.close())
        await tasks.wait_for_first(closing, timeout_seconds=max(deadline - time.monotonic(), 0))
        return delay_seconds
