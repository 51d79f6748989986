"""Waits for an action's work in the input's document, its successors and the page's other documents."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from appliance.actions.context import ActionContext
from appliance.actions.idle_report import IdleReport
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.browser.tab import Tab
from appliance.core import urls
from appliance.core.text import quote_json

# After these timeouts the reply is sent anyway, and says what is still pending.
PARSE_TIMEOUT_MS = 10_000
LOAD_TIMEOUT_MS = 1000
LOAD_WORK_TIMEOUT_MS = 2000
INPUT_WORK_TIMEOUT_MS = 5000
EMPTY_PAGE_TIMEOUT_MS = 8000
RESPONSE_TIMEOUT_SECONDS = 0.25
# A page that keeps replacing its document, or loading scripts, is reported as it is after this many passes.
MAX_PASSES = 10
MAX_RELATED_DOCUMENTS = 16


async def wait_for_documents(context: ActionContext, waits_for_frame: bool) -> None:
    """Follows the input's document and each one that replaces it, and sets `context.idle_reports`."""
    frames, traffic = context.tab.frames, context.traffic
    document, awaited_document, started_at = context.document, context.document, time.monotonic()
    report = None if frames.is_navigating() or traffic.approval_requests else context.early_idle_report
    for _ in range(MAX_PASSES):
        await frames.wait_for_commit()
        if document and frames.is_navigating(document):
            await context.wait_until(
                partial(_has_stopped_or_needs_approval, context, document), INPUT_WORK_TIMEOUT_MS / 1000
            )
            if traffic.approval_requests and frames.is_navigating(document):
                return
        with suppress(CdpError):
            document, loaded_count = await get_successor(context, document), traffic.loaded_resource_count
            if is_first_pass := document is not awaited_document:
                awaited_document, started_at, report = document, time.monotonic(), None
            timeouts = _get_timeouts(context, document, is_first_pass, time.monotonic() - started_at)
            await _wait_in_document(context, document, timeouts, report, waits_for_frame)
            has_time_left = await _wait_for_resources(context, document, started_at)
            # A script that has just arrived may start more work.
            has_new_resource = has_time_left and traffic.loaded_resource_count > loaded_count
            is_replaced = not document.is_alive or frames.is_navigating() or frames.is_navigating(document)
            if not (has_new_resource or is_replaced):
                return
        report = None


def _has_stopped_or_needs_approval(context: ActionContext, document: Document) -> bool:
    return bool(context.traffic.approval_requests) or not context.tab.frames.is_navigating(document)


def _get_timeouts(
    context: ActionContext, document: Document, is_first_pass: bool, elapsed_seconds: float
) -> dict[str, float]:
    """Returns the timeouts of `waitUntilIdle`. `elapsed_seconds` were spent in earlier passes."""
    timeouts: dict[str, float] = {"workMs": INPUT_WORK_TIMEOUT_MS - elapsed_seconds * 1000}
    if document is not context.document:
        timeouts = {"workMs": LOAD_WORK_TIMEOUT_MS}
        if is_first_pass:
            timeouts |= {"parseMs": PARSE_TIMEOUT_MS, "loadMs": LOAD_TIMEOUT_MS}
        if not document.owner:
            timeouts["emptyMs"] = max(EMPTY_PAGE_TIMEOUT_MS - elapsed_seconds * 1000, 1)
    return {name: min(timeout_ms, _get_max_wait_ms(context)) for name, timeout_ms in timeouts.items()}


def _get_max_wait_ms(context: ActionContext) -> float:
    """Leaves time for the other waits within limits.navigation_timeout_ms."""
    return context.run.limits.navigation_timeout_ms / 3


async def _wait_in_document(
    context: ActionContext,
    document: Document,
    timeouts: dict[str, float],
    early_report: IdleReport | None,
    waits_for_frame: bool,
) -> None:
    report = early_report or await request_report(context, document, timeouts, waits_for_frame)
    related_reports = await _wait_in_related_documents(context, document)
    if related_reports and not document.owner:
        # A frame may respond to the top document, whose earlier report is then out of date.
        report = await request_report(context, document, {"workMs": LOAD_TIMEOUT_MS})
    context.idle_reports = [report, *related_reports]
    context.download_keys = [urls.compute_request_key(url) for url in report.downloads]
    for input_report in context.idle_reports if document is context.document else related_reports:
        context.may_have_written |= input_report.may_have_written
        context.has_used_worker |= input_report.has_used_worker


def list_related_documents(tab: Tab, document: Document) -> list[Document]:
    """Returns the other documents that are loaded, starting with the top document."""
    documents = dict.fromkeys([document.top_document, *tab.frames.list_documents()])
    return [other for other in documents if other is not document][:MAX_RELATED_DOCUMENTS]


async def _wait_in_related_documents(context: ActionContext, current: Document) -> list[IdleReport]:
    timeouts = {"workMs": min(INPUT_WORK_TIMEOUT_MS, _get_max_wait_ms(context))}
    documents = (other for other in context.related_documents if other.is_alive and other is not current)
    return await asyncio.gather(*(wait_in_frame(context, document, timeouts) for document in documents))


async def wait_in_frame(context: ActionContext, document: Document, timeouts: dict[str, float]) -> IdleReport:
    try:
        async with asyncio.timeout(sum(timeouts.values()) / 1000 + RESPONSE_TIMEOUT_SECONDS):
            return await request_report(context, document, timeouts)
    except TimeoutError:
        return IdleReport(counts={"unresponsive frame": 1})
    except CdpError:
        return IdleReport()


async def request_report(
    context: ActionContext, document: Document, timeouts: dict[str, float], waits_for_frame: bool = False
) -> IdleReport:
    is_verifiable = document is context.document and not document.owner
    report = IdleReport.model_validate(
        await document.call(
            "waitUntilIdle",
            context.get_verification_call() if is_verifiable else None,
            timeouts,
            waits_for_frame,
            len(context.traffic.approval_requests),
        )
    )
    if report.alerts and await _is_frame_visible(document):
        for text in report.alerts:
            context.run.events.add("note", f"the page briefly showed {quote_json(text)}")
    return report


async def _is_frame_visible(document: Document) -> bool:
    while document.owner:
        document, frame_element = document.owner
        if await document.call("filterHiddenIds", [frame_element]):
            return False
    return True


def get_pending_resources(context: ActionContext) -> set[str]:
    """Returns the ids of the action's requests that the in-page monitor cannot see."""
    traffic = context.traffic
    has_used_worker = any(report.has_used_worker for report in context.idle_reports)
    if has_used_worker and not traffic.approval_requests:
        return traffic.loading_resources | traffic.worker_requests
    return traffic.loading_resources


async def _wait_for_resources(context: ActionContext, document: Document, started_at: float) -> bool:
    """Returns whether the time for `document`, which began at `started_at`, has not run out."""
    timeout_ms = INPUT_WORK_TIMEOUT_MS if document is context.document else LOAD_WORK_TIMEOUT_MS
    if context.idle_reports[0].is_empty:
        timeout_ms = EMPTY_PAGE_TIMEOUT_MS
    deadline = started_at + min(timeout_ms, _get_max_wait_ms(context)) / 1000
    await context.wait_until(lambda: not get_pending_resources(context), max(deadline - time.monotonic(), 0))
    return time.monotonic() < deadline


async def get_successor(context: ActionContext, document: Document | None) -> Document:
    """Returns `document` if it is alive, or else the one that has replaced it."""
    if document and document.is_alive:
        return document
    if document and document.owner and (parent := document.owner[0]).is_alive:
        with suppress(CdpError):
            return await context.tab.frames.get_child_document(*document.owner) or parent
        return parent
    return await context.tab.frames.get_top_document()
