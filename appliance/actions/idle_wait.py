"""Waits until a page has finished the navigations, requests and timers that an action started."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from appliance.actions import document_wait, unread_frames
from appliance.actions.context import ActionContext
from appliance.actions.document_wait import INPUT_WORK_TIMEOUT_MS, LOAD_TIMEOUT_MS, RESPONSE_TIMEOUT_SECONDS
from appliance.actions.idle_report import format_unfinished_work
from appliance.actions.outcome import find_essential_stopped_request
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.tab import Tab

POPUP_TIMEOUT_SECONDS = 3
DOWNLOAD_EVENT_TIMEOUT_SECONDS = 0.25


@dataclass(frozen=True)
class PriorActivity:
    """What was already under way before the action, and is therefore not awaited."""

    navigating_frame_ids: set[str]
    popup_offset: int

    @classmethod
    def capture(cls, context: ActionContext) -> Self:
        frames = context.tab.frames
        return cls(
            frames.get_navigating_frame_ids(), context.run.tabs.popup_count - frames.opened_window_count
        )


async def wait_until_idle(context: ActionContext, prior: PriorActivity, waits_for_frame: bool) -> None:
    await document_wait.wait_for_documents(context, waits_for_frame)
    if context.document and context.document.is_alive:
        await _wait_for_other_frames(context, prior)
    await unread_frames.wait_in_new_documents(context)
    await _wait_for_popups(context, prior)
    await _wait_for_downloads(context)
    navigating_frame_ids = context.tab.frames.get_navigating_frame_ids() - prior.navigating_frame_ids
    _report_unfinished_work(context, 0 if context.traffic.approval_requests else len(navigating_frame_ids))


async def watch_alerts(tab: Tab) -> None:
    """Starts recording the alerts that `refresh_unfinished_work` reports."""
    async with asyncio.timeout(RESPONSE_TIMEOUT_SECONDS):
        await (await tab.frames.get_top_document()).call("watchAlerts", False)


async def refresh_unfinished_work(context: ActionContext) -> None:
    """Reports what earlier actions have left unfinished, without waiting for it."""
    if context.tab.frames.is_navigating():
        return
    # A page whose script is running does not respond.
    with suppress(CdpError, TimeoutError):
        async with asyncio.timeout(RESPONSE_TIMEOUT_SECONDS):
            document = await context.tab.frames.get_top_document()
            context.idle_reports = [await document_wait.request_report(context, document, {})]
            _report_unfinished_work(context, 0)


def _report_unfinished_work(context: ActionContext, navigation_count: int) -> None:
    """Replaces the line of an earlier step, whose unfinished work this step has inherited."""
    reports, events = context.idle_reports, context.run.events
    has_new_document = not (context.document and context.document.is_alive)
    counts = {
        "navigation": navigation_count,
        "page load": sum(report.is_loading for report in reports[:1] if has_new_document),
        "request": len(document_wait.get_pending_resources(context)),
        "unmonitored frame": unread_frames.count_unmonitored_frames(context.tab.frames),
    }
    events.discard("unfinished-work")
    if work := format_unfinished_work(reports, counts):
        events.add("pending", f"the page may still change: {work}", "unfinished-work")
    if any(report.is_empty for report in reports):
        events.add("note", "the page is empty: it has no text or controls")


async def _wait_for_other_frames(context: ActionContext, prior: PriorActivity) -> None:
    """A link or a form with a `target` navigates a frame other than its own."""
    await context.wait_until(
        lambda: (
            context.traffic.approval_requests
            or context.tab.frames.get_navigating_frame_ids() <= prior.navigating_frame_ids
        ),
        LOAD_TIMEOUT_MS / 1000,
    )


async def _wait_for_popups(context: ActionContext, prior: PriorActivity) -> None:
    """A window whose request is stopped, is pending approval or becomes a download gets no page."""
    await context.wait_until(
        lambda: (
            (
                context.run.tabs.popup_count >= prior.popup_offset + context.tab.frames.opened_window_count
                and not context.run.tabs.is_blank_popup_loading(
                    {navigation.key for navigation in context.traffic.navigations}
                )
            )
            or find_essential_stopped_request(context)
            or context.downloads
            or context.traffic.approval_requests
        ),
        POPUP_TIMEOUT_SECONDS,
    )


async def _wait_for_downloads(context: ActionContext) -> None:
    downloads, traffic, timeout_seconds = context.downloads, context.traffic, INPUT_WORK_TIMEOUT_MS / 1000
    if expected_count := len(context.download_keys):
        await context.wait_until(
            lambda: (
                len(downloads) + len(traffic.stopped_requests) + len(traffic.approval_requests)
                >= expected_count
            ),
            timeout_seconds,
        )
        # A download that is redirected to another origin becomes a navigation, which the proxy can stop
        # before Playwright has reported it.
        await context.wait_until(
            lambda: (
                not (traffic.stopped_requests and context.tab.frames.is_navigating())
                or find_essential_stopped_request(context)
            ),
            timeout_seconds,
        )
    elif traffic.may_download:
        await context.wait_until(
            lambda: downloads or traffic.stopped_requests, DOWNLOAD_EVENT_TIMEOUT_SECONDS
        )
    await context.wait_until(lambda: all(download.result.done() for download in downloads), timeout_seconds)
