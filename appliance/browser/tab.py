"""One page of a browser session."""

import asyncio
from functools import lru_cache

from playwright.async_api import Page

from appliance.browser.frame_tree import FrameTree
from appliance.browser.page_logs import ConsoleEntry, LogBuffer, NetworkEntry
from appliance.browser.watchdog import ScriptWatchdog
from appliance.config.limits import Limits
from appliance.core import tasks, urls
from appliance.core.errors import BrowserCrashedError, FumehoodError, OperationTimeoutError

STOP_LOADING_TIMEOUT_SECONDS = 1
SCRIPT_PENDING_LINE = (
    "pending: a script on the page is still running, so do not repeat the action."
    " Wait for it, or terminate it with navigate, reload or close_page"
)
UPLOAD_PENDING_LINE = (
    "pending: the upload continues, so do not repeat the action. Wait for it, or cancel it with navigate"
)


class Tab:
    def __init__(
        self,
        page_id: str,
        page: Page,
        frames: FrameTree,
        watchdog: ScriptWatchdog,
        is_popup: bool,
        limits: Limits,
    ) -> None:
        self.id = page_id
        self.page = page
        self.frames = frames
        self.watchdog = watchdog
        self.is_popup = is_popup
        self.attached = tasks.start_task(frames.attach())
        self.ended = asyncio.Future[FumehoodError]()
        self.ended.add_done_callback(lambda _: watchdog.stop())
        self.stop_cause = ""
        """The limit for which the gateway has just crashed the page or one of its frames."""
        self.is_closing = False
        """Once it is set, the page's dialogs are answered automatically."""
        self.is_post_response = False
        """Whether its document is the response to a POST, which a reload would send again."""
        self.navigation_key = ""
        """The request key of its latest top-level navigation."""
        self.is_navigation_upload = False
        """Whether that navigation submits a multipart form, whose files may take minutes to send."""
        self.navigation_blocked = asyncio.Future[None]()
        """Done while that navigation is pending approval."""
        self.console = LogBuffer[ConsoleEntry](limits.max_console_entries)
        self.network = LogBuffer[NetworkEntry](
            limits.max_network_entries, lambda entry: entry.is_successful_subresource
        )
        self.mouse_position: tuple[float, float] = (0, 0)
        self._parse_origin = lru_cache(1)(urls.parse_origin)

    @property
    def has_crashed(self) -> bool:
        return self.ended.done() and isinstance(self.ended.result(), BrowserCrashedError)

    @property
    def origin(self) -> urls.Origin | None:
        return self._parse_origin(self.page.url)

    async def handle_timeout(self, timeout_seconds: float, is_evaluating: bool = False) -> FumehoodError:
        """Stops a pending navigation, and the agent's script if `is_evaluating`. Returns the error to raise.

        A form's upload continues. So does the page's own script, whose termination could leave partial state.
        """
        if self.frames.is_navigating() and self.is_navigation_upload:
            return OperationTimeoutError(
                f"the form's upload has no response after {timeout_seconds:g} s.",
                "Use the action wait.",
                detail=UPLOAD_PENDING_LINE,
            )
        if is_navigating := self.frames.is_navigating():
            stopping = self.frames.session.post("Page.stopLoading")
            await tasks.wait_for_first(stopping, timeout_seconds=STOP_LOADING_TIMEOUT_SECONDS)
        await self.watchdog.probe()
        if is_evaluating:
            await self.watchdog.terminate_script("its browser_evaluate call timed out or was cancelled")
        return OperationTimeoutError(
            f"the {'server' if is_navigating else 'page'} did not respond within {timeout_seconds:g} s.",
            "Take a snapshot to check the page's state.",
            detail=SCRIPT_PENDING_LINE if self.watchdog.is_script_running else "",
        )
