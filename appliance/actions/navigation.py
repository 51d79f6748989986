"""Actions that navigate, answer a dialog, and select or close a page."""

import asyncio
import re
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, override

from ada_url import URL
from playwright.async_api import Error
from pydantic import AfterValidator

from appliance.actions import approved_navigation, idle_wait, playwright_errors
from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.core import tasks
from appliance.core.errors import NetworkError, StateError

# The proxy's report of a failed request is more specific than Chromium's, and arrives within this time.
PROXY_REPORT_TIMEOUT_SECONDS = 0.2


def _parse_absolute_url(url: str) -> str:
    # `localhost:3000` would parse as a URL with the scheme `localhost`.
    if not re.match(r"[\w.-]+:\d+(/|$)", url.strip()):
        with suppress(ValueError):
            return URL(url).href
    raise ValueError("the value is not an absolute URL. Use the form https://example.com/path")


Url = Annotated[str, AfterValidator(_parse_absolute_url)]


class Navigate(Action):
    name = "navigate"
    effect = "navigate"
    timeout_setting = "navigation_timeout_ms"
    reply_content = "snapshot"
    abandons_pending_navigation = True
    unloads_page = True

    url: Url

    @override
    async def prepare(self, context: ActionContext) -> None:
        context.destination = self.url

    @override
    async def perform(self, context: ActionContext) -> None:
        async with approved_navigation.permit_request(context, is_from_history=False):
            await self._load_url(context)

    async def _load_url(self, context: ActionContext) -> None:
        context.committed = True
        response = await context.tab.frames.session.post("Page.navigate", url=self.url)
        if response is None:
            # A Playwright error makes the executor check for a crash, as for any rejected command.
            raise Error("Page.navigate failed for this URL")
        if response.get("isDownload"):
            await _wait_for_download(context)
        elif net_error := response.get("errorText"):
            await _raise_unless_download(context, net_error)


class Reload(Action):
    name = "reload"
    effect = "navigate"
    timeout_setting = "navigation_timeout_ms"
    reply_content = "snapshot"
    unloads_page = True
    history_offset: ClassVar[int] = 0
    _may_be_frame_entry: bool = False

    @override
    async def prepare(self, context: ActionContext) -> None:
        history = await context.tab.frames.session.send("Page.getNavigationHistory")
        index = history["currentIndex"] + self.history_offset
        context.destination = (
            history["entries"][index]["url"] if 0 <= index < len(history["entries"]) else None
        )
        if context.destination in (None, "about:blank"):
            operation = f"go {self.name} to" if self.history_offset else "reload"
            raise StateError(f"there is no page to {operation}.", "Use navigate.")
        # A history entry with the page's current URL may belong to a navigation of a child frame.
        self._may_be_frame_entry = bool(self.history_offset) and context.destination == context.tab.page.url
        if context.tab.is_post_response and not self.history_offset:
            raise StateError(
                "the page is the response to a form submission, and reloading would resubmit the form.",
                "Use navigate, or submit the form again if that is intended.",
            )

    @override
    async def perform(self, context: ActionContext) -> None:
        async with approved_navigation.permit_request(context, is_from_history=True):
            await self._load_entry(context)

    async def _load_entry(self, context: ActionContext) -> None:
        page, context.committed = context.tab.page, True
        # The page's scripts handle a same-document navigation, so monitor the work that they start.
        document = context.document = await context.tab.frames.get_top_document()
        await document.call("startTracking")
        navigate = {-1: page.go_back, 0: page.reload, 1: page.go_forward}[self.history_offset]
        wait_tasks: list[asyncio.Task[Any]] = [tasks.start_task(navigate(wait_until="commit", timeout=0))]
        if self._may_be_frame_entry:
            wait_tasks.append(tasks.start_task(page.wait_for_event("framenavigated", timeout=0)))
        try:
            await tasks.wait_for_first(*wait_tasks)
            if wait_tasks[0].done():
                with playwright_errors.translate_errors():
                    wait_tasks[0].result()
        except playwright_errors.FormResubmissionError as error:
            raise StateError(
                "the history entry is the response to a form submission, which is not resubmitted.",
                "Continue with back or forward, or use navigate.",
            ) from error
        except playwright_errors.DownloadStartedError:
            await _wait_for_download(context)
        except playwright_errors.NavigationFailedError as error:
            await _raise_unless_download(context, error.net_error)
        except playwright_errors.NavigationInterruptedError:
            pass  # The idle wait follows the navigation that replaced this one.
        finally:
            for task in wait_tasks:
                task.cancel()


class Back(Reload):
    name = "back"
    history_offset = -1


class Forward(Reload):
    name = "forward"
    history_offset = 1


async def _wait_for_download(context: ActionContext) -> None:
    await context.wait_until(lambda: context.downloads, idle_wait.POPUP_TIMEOUT_SECONDS)


async def _raise_unless_download(context: ActionContext, net_error: str) -> None:
    """Raises NetworkError for the Chromium code `net_error`, unless the navigation became a download."""
    await context.wait_until(lambda: context.traffic.stopped_requests, PROXY_REPORT_TIMEOUT_SECONDS)
    if context.downloads:
        return
    if "INTERNET_DISCONNECTED" in net_error:
        raise NetworkError("the run is offline.", "Use the action throttle with reset.")
    cause = (
        "the server sent no document, or the current page cancelled the navigation"
        if "ABORTED" in net_error
        else net_error[:100]
    )
    raise NetworkError(f"the page did not load: {cause}.", "Check the URL.")


class Dialog(Action):
    name = "dialog"
    effect = "input"
    needs_page = False
    has_side_effects = False

    dialog_response: Literal["accept", "dismiss"]
    prompt_text: str | None = None

    @override
    async def perform(self, context: ActionContext) -> None:
        if context.run.resume_state.is_unverified and self.dialog_response == "accept":
            raise StateError("this run is not verified, so it may only dismiss a dialog.")
        context.document = context.run.snapshots.get_reported_document(context.tab)
        context.committed = True
        await context.run.tabs.answer_dialog(self.dialog_response == "accept", self.prompt_text)


class SelectPage(Action):
    """of pageId"""

    name = "select_page"
    effect = "move"
    reply_content = "snapshot"

    @override
    async def perform(self, context: ActionContext) -> None:
        context.run.tabs.select(context.tab)
        # A popup may still be loading. Without a document, the idle wait treats it as a new page.
        context.document = None
        await context.tab.page.bring_to_front()


class ClosePage(Action):
    """of pageId"""

    name = "close_page"
    unloads_page = True
    effect = "move"
    needs_page = False
    waits_until_idle = False

    @override
    async def perform(self, context: ActionContext) -> None:
        context.committed = True
        # A last request that awaits approval must not delay the reply, which gives its approvalId.
        await tasks.run_unless(
            context.wait_until(lambda: context.traffic.approval_requests and context.tab.ended.done()),
            context.run.page_closer.close_page(context.tab, context.timeout_seconds),
        )
