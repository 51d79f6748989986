"""Starts the sandbox and Chromium on demand, replaces them after a crash, and stops them when idle."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from appliance.browser import driver
from appliance.browser.browser_process import BrowserProcess
from appliance.config.settings import Settings
from appliance.core import tasks
from appliance.sandbox.factory import SandboxFactory


class BrowserSupervisor:
    def __init__(self, settings: Settings, temp_directory: Path, ca_certificate: str) -> None:
        self._settings = settings
        self._temp_directory = temp_directory
        self._ca_certificate = ca_certificate
        self._sandboxes = SandboxFactory(settings, temp_directory)
        self._starting: asyncio.Task[BrowserProcess] | None = None
        self._prewarmed_driver: driver.Driver | None = None
        self._user_count = 0
        self._idle_timer: asyncio.TimerHandle | None = None
        self._stop_tasks: set[asyncio.Task[None]] = set()

    @property
    def is_running(self) -> bool:
        return self._starting is not None

    @contextmanager
    def keep_running(self) -> Iterator[None]:
        """The browser stops `cell_idle_ms` after the last of these contexts has exited."""
        self._user_count += 1
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            yield
        finally:
            self._user_count -= 1
            if not self._user_count:
                idle_seconds = self._settings.cell_idle_ms / 1000
                self._idle_timer = asyncio.get_running_loop().call_later(idle_seconds, self._stop_browser)

    def prewarm_driver(self) -> None:
        """Starts Playwright's driver early. If no run opens, it stops as an idle browser would."""
        with self.keep_running():
            self._prewarmed_driver = driver.start_driver()

    async def get_browser(self) -> BrowserProcess:
        """Call it inside `keep_running`."""
        self._starting = self._starting or tasks.start_task(self._start_browser())
        return await asyncio.shield(self._starting)

    async def probe(self) -> None:
        """Raises unless the current sandbox is isolated, or a new one would be."""
        await self._sandboxes.probe()

    async def stop(self) -> None:
        self._stop_browser()
        await asyncio.gather(*self._stop_tasks, return_exceptions=True)
        self._sandboxes.close()

    async def _start_browser(self) -> BrowserProcess:
        current_task = asyncio.current_task()

        def discard_browser(_: object = None) -> None:
            if self._starting is current_task:
                self._stop_browser()

        try:
            sandbox = await self._sandboxes.start()
            started_driver, self._prewarmed_driver = self._prewarmed_driver or driver.start_driver(), None
            browser = await BrowserProcess.start(
                sandbox, started_driver, self._settings, self._temp_directory, self._ca_certificate
            )
        except Exception:
            discard_browser()
            raise
        browser.sandbox.ended.add_done_callback(discard_browser)
        return browser

    def _stop_browser(self) -> None:
        if self._starting:
            self._track_stop(_stop_when_started(self._starting))
        if self._prewarmed_driver:
            self._track_stop(driver.stop_driver(self._prewarmed_driver))
        self._starting = self._prewarmed_driver = None

    def _track_stop(self, work: Coroutine[Any, Any, None]) -> None:
        self._stop_tasks.add(task := tasks.start_background(work))
        task.add_done_callback(self._stop_tasks.discard)


async def _stop_when_started(starting: asyncio.Task[BrowserProcess]) -> None:
    """A browser that failed to start has already been stopped, and its callers have the error."""
    await asyncio.wait([starting])
    if not (starting.cancelled() or starting.exception()):
        await starting.result().stop()
