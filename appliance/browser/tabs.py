"""A session's pages: the active one, popups, and the dialogs that block them."""

import asyncio
import itertools
from contextlib import suppress

from playwright.async_api import BrowserContext, ConsoleMessage, Dialog, Download, Error, Page, WebError

from appliance.browser.cdp.pipe import CdpError, CdpPipe
from appliance.browser.emulation import EmulationSettings
from appliance.browser.events import EventBuffer
from appliance.browser.frame_tree import FrameTree
from appliance.browser.hooks import SessionHooks
from appliance.browser.page_logs import ConsoleEntry
from appliance.browser.tab import Tab
from appliance.browser.watchdog import ScriptWatchdog
from appliance.config.budget import Budget
from appliance.config.limits import Limits
from appliance.core import tasks
from appliance.core.errors import BrowserCrashedError, FumehoodError, LimitError, StateError
from appliance.core.signals import ChangeNotifier, Signal
from appliance.core.text import quote_json, truncate_text

BLANK_URL = "about:blank"
EMPTINESS_CHECK_TIMEOUT_SECONDS = 1
DOWNLOAD_POPUP_LIFETIME_SECONDS = 1


class TabManager:
    def __init__(
        self,
        context: BrowserContext,
        pipe: CdpPipe,
        limits: Limits,
        budget: Budget,
        events: EventBuffer,
        hooks: SessionHooks,
        changes: ChangeNotifier,
    ) -> None:
        self.by_id: dict[str, Tab] = {}
        self.last_used_id = ""
        self.emulation = EmulationSettings()
        self.popup_count = 0
        """Includes popups that were closed for exceeding a limit."""
        self.popup_rejected = Signal[LimitError]()
        self.download_started = Signal[Download]()
        self.dialogs: list[Dialog] = []
        self.dialog_opened = asyncio.Future[None]()
        """Done while a dialog is open."""
        self._context = context
        self._pipe = pipe
        self._limits = limits
        self._budget = budget
        self._events = events
        self._hooks = hooks
        self._changes = changes
        self._page_numbers = itertools.count(1)
        self._active_id = ""
        self._is_creating_page = False
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)
        context.on("console", self._on_console_message)
        context.on("weberror", self._on_uncaught_error)

    def get(self, page_id: str | None) -> Tab:
        """Returns the active page if `page_id` is None."""
        if not self.by_id:
            raise StateError("this run has no open page.", "Call browser_open.")
        if page_id is None:
            return self.by_id.get(self._active_id) or next(reversed(self.by_id.values()))
        if page_id not in self.by_id:
            raise StateError(
                f"there is no page {quote_json(page_id)}.", f"Use one of: {', '.join(self.by_id)}."
            )
        return self.by_id[page_id]

    def find_by_page(self, page: Page | None) -> Tab | None:
        return next((tab for tab in self.by_id.values() if tab.page is page), None)

    def get_last_used(self) -> Tab | None:
        return self.by_id.get(self.last_used_id) or (self.get(None) if self.by_id else None)

    def is_blank_popup_loading(self, request_keys: set[str]) -> bool:
        """Whether a popup that still shows about:blank has started one of the navigations `request_keys`."""
        return any(
            tab.is_popup and tab.page.url == BLANK_URL and tab.navigation_key in request_keys
            for tab in self.by_id.values()
        )

    def select(self, tab: Tab) -> None:
        self._active_id = tab.id

    def is_active(self, tab: Tab) -> bool:
        """Stays true for a closed `tab` until another page is selected."""
        return tab.id == self._active_id

    async def create(self) -> None:
        self._is_creating_page = True
        try:
            await self._context.new_page()
        finally:
            self._is_creating_page = False

    async def close_if_empty_popup(self, page: Page) -> None:
        """Closes a popup that was opened only for a download, as a desktop browser does."""
        tab = self.find_by_page(page)
        if not (tab and tab.is_popup and tab.id != self._active_id and page.url == BLANK_URL):
            return
        with suppress(Error, CdpError, TimeoutError):
            async with asyncio.timeout(EMPTINESS_CHECK_TIMEOUT_SECONDS):
                await asyncio.shield(tab.attached)
                response = await tab.frames.session.send(
                    "Runtime.evaluate", expression="!document.body?.hasChildNodes()"
                )
            if response["result"].get("value") is True:
                self._discard_popup(tab, "was empty, and has closed after its download")

    def stop_watchdogs(self) -> None:
        """Call it when the session closes: after a crash, pages get no close event."""
        self._context.remove_listener("page", self._on_page)
        for tab in self.by_id.values():
            tab.watchdog.stop()

    def describe_dialog(self, dialog: Dialog) -> str:
        tab, message = self.find_by_page(dialog.page), quote_json(truncate_text(dialog.message, 500))
        return f"{dialog.type} {message} is open" + (f" on {tab.id}" if tab else "")

    async def answer_dialog(self, accept: bool, prompt_text: str | None) -> None:
        """Accepts or dismisses the oldest open dialog."""
        if not self.dialogs:
            raise StateError("no dialog is open.", "Take a snapshot to see the page.")
        dialog = self.dialogs[0]
        self._remove_dialog(dialog)
        if accept:
            await dialog.accept(dialog.default_value if prompt_text is None else prompt_text)
        else:
            await dialog.dismiss()

    async def dismiss_dialogs(self, tab: Tab) -> None:
        for dialog in [dialog for dialog in self.dialogs if dialog.page is tab.page]:
            self._remove_dialog(dialog)
            await _dismiss_dialog(dialog)

    def on_page_stopping(self, target_id: str, cause: str) -> None:
        for tab in self.by_id.values():
            if tab.frames.top_frame_id == target_id:
                tab.stop_cause = cause

    def _describe_crash(self, tab: Tab) -> str:
        if tab.stop_cause:
            return f"was stopped because {tab.stop_cause}"
        # Chromium does not report why a renderer ended.
        max_bytes = self._limits.max_process_memory_bytes
        return f"crashed, possibly by exceeding limits.max_process_memory_bytes ({max_bytes})"

    def _on_page(self, page: Page) -> None:
        # Playwright reports a popup without a URL if its first navigation became a download.
        if not page.url:
            self.popup_count += 1
            self._changes.notify()
            tasks.start_task(_close_download_popup(page))
            return
        is_popup, self._is_creating_page = not self._is_creating_page, False
        self.popup_count += is_popup
        self._changes.notify()
        if is_popup and (limit := self._find_exceeded_limit()):
            error = self._limits.make_error(limit, "a popup was closed", "Close another page first.")
            self._events.add("blocked", error.message)
            self.popup_rejected.emit(error)
            tasks.start_task(page.close())
            return
        tab = self._add_tab(page, is_popup)
        if is_popup:
            self._events.add("popup", f"{tab.id} {truncate_text(page.url, 300)}", tab)
            self._close_if_local_file(tab)
        else:
            self.select(tab)

    def _add_tab(self, page: Page, is_popup: bool) -> Tab:
        page_id = f"p{next(self._page_numbers)}"
        frames = FrameTree(page, self._pipe, self.emulation.apply, self._hooks, self._changes)
        watchdog = ScriptWatchdog(
            page_id,
            frames,
            self._events,
            self._limits.script_timeout_ms,
            is_paused=lambda: bool(self.dialogs) or self._hooks.has_pending_approval(),
        )
        tab = self.by_id[page_id] = Tab(page_id, page, frames, watchdog, is_popup, self._limits)
        page.on("close", lambda _: self._remove_tab(tab, StateError, "has closed"))
        page.on("crash", lambda _: self._remove_tab(tab, BrowserCrashedError, self._describe_crash(tab)))
        page.on("download", lambda download: self.download_started.emit(download))
        page.on("framenavigated", lambda _: self._close_if_local_file(tab))
        return tab

    def _close_if_local_file(self, tab: Tab) -> None:
        """Chromium opens dropped files as `file:` pages, unless the page cancels the drop."""
        if tab.page.url.startswith("file:"):
            self._discard_popup(tab, "showed a local file, and has closed")

    def _discard_popup(self, tab: Tab, cause: str) -> None:
        """Reports the closing only if the caller has been told of the popup."""
        is_reported = not self._events.has(tab)
        self._events.discard(tab)
        self._remove_tab(tab, StateError, cause, is_reported)

    def _find_exceeded_limit(self) -> str | None:
        """Returns the name of the limit that one more popup would exceed."""
        if len(self.by_id) >= self._limits.max_pages:
            return "max_pages"
        open_popup_count = sum(tab.is_popup for tab in self.by_id.values())
        return "max_popups" if open_popup_count >= self._limits.max_popups else None

    def _remove_tab(
        self, tab: Tab, error_type: type[FumehoodError], cause: str, adds_note: bool = True
    ) -> None:
        if not self.by_id.pop(tab.id, None):
            return
        if adds_note:
            self._events.add("note", f"page {tab.id} {cause}")
        tab.ended.set_result(error_type(f"page {tab.id} {cause}.", "Use another page, or call browser_open."))
        for dialog in [dialog for dialog in self.dialogs if dialog.page is tab.page]:
            self._remove_dialog(dialog)
        self._changes.notify()
        tasks.start_task(tab.page.close())

    def _on_dialog(self, dialog: Dialog) -> None:
        if (tab := self.find_by_page(dialog.page)) and tab.is_closing:
            tasks.start_task(dialog.accept() if dialog.type == "beforeunload" else dialog.dismiss())
            return
        try:
            self._budget.charge("max_dialogs")
        except LimitError as error:
            self._events.add("blocked", f"a dialog was dismissed: {error.message}")
            tasks.start_background(_dismiss_dialog(dialog))
            return
        self.dialogs.append(dialog)
        tasks.resolve_future(self.dialog_opened, None)

    def _remove_dialog(self, dialog: Dialog) -> None:
        self.dialogs.remove(dialog)
        if not self.dialogs:
            self.dialog_opened = asyncio.Future()

    def _on_console_message(self, message: ConsoleMessage) -> None:
        self._add_console_entry(message.page, message.type, message.text)

    def _on_uncaught_error(self, event: WebError) -> None:
        self._add_console_entry(event.page, "uncaught", f"{event.error.name}: {event.error.message}")

    def _add_console_entry(self, page: Page | None, message_type: str, text: str) -> None:
        if tab := self.find_by_page(page):
            tab.console.add(ConsoleEntry.from_message(message_type, text))


async def _close_download_popup(page: Page) -> None:
    """`PageDownloadMonitor` must first ask Chromium for the page's context."""
    await asyncio.sleep(DOWNLOAD_POPUP_LIFETIME_SECONDS)
    await page.close()


async def _dismiss_dialog(dialog: Dialog) -> None:
    with suppress(Error):
        await dialog.dismiss()
