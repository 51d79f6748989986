"""Opens browser sessions, and keeps one pre-warmed spare."""

import asyncio
from contextlib import AbstractContextManager
from typing import Protocol

from playwright.async_api import StorageState

from appliance.browser.browser_process import BrowserProcess
from appliance.browser.session import BrowserSession
from appliance.config.limits import Limits
from appliance.core import tasks


class BrowserProvider(Protocol):
    @property
    def is_running(self) -> bool: ...
    def keep_running(self) -> AbstractContextManager[None]: ...
    async def get_browser(self) -> BrowserProcess: ...


class SessionPool:
    def __init__(self, browsers: BrowserProvider, limits: Limits) -> None:
        self._browsers = browsers
        self._limits = limits
        self._spare: asyncio.Task[BrowserSession] | None = None

    def take(self, storage_state: StorageState | None) -> asyncio.Task[BrowserSession]:
        """The spare cannot serve a `storage_state`, which is applied when a context is created."""
        self._discard_unusable_spare()
        if self._spare and storage_state is None:
            opening, self._spare = self._spare, None
            return opening
        return tasks.start_task(self._open(storage_state))

    def prepare_spare(self) -> None:
        """A spare never starts the browser, nor keeps it running."""
        self._discard_unusable_spare()
        if self._browsers.is_running and not self._spare:
            self._spare = tasks.start_task(self._open(None))
            self._spare.add_done_callback(self._close_with_sandbox)

    async def close(self) -> None:
        if spare := self._spare:
            self._spare = None
            await close_session(spare)

    async def _open(self, storage_state: StorageState | None) -> BrowserSession:
        return await BrowserSession.open(await self._browsers.get_browser(), self._limits, storage_state)

    def _close_with_sandbox(self, opened: asyncio.Task[BrowserSession]) -> None:
        """A spare's listener would keep a stopped sandbox's network namespace alive."""
        if opened is self._spare and _is_usable(opened):
            sandbox_ended = opened.result().browser.sandbox.ended
            sandbox_ended.remove_done_callback(self._discard_unusable_spare)
            sandbox_ended.add_done_callback(self._discard_unusable_spare)
        else:
            self._discard_unusable_spare()

    def _discard_unusable_spare(self, _: object = None) -> None:
        if (spare := self._spare) and spare.done() and not _is_usable(spare):
            self._spare = None
            tasks.start_background(close_session(spare))


async def close_session(opening: asyncio.Task[BrowserSession]) -> None:
    """Waits until the session has opened, and closes it. One that failed to open has released everything."""
    await asyncio.wait([opening])
    if not (opening.cancelled() or opening.exception()):
        await opening.result().close()


def _is_usable(opened: asyncio.Task[BrowserSession]) -> bool:
    return not (opened.cancelled() or opened.exception() or opened.result().browser.sandbox.ended.done())
