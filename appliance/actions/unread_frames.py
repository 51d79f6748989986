"""Extends the wait for work to the frames that no snapshot has read, such as hidden or new ones."""

import asyncio
from contextlib import suppress

from appliance.actions import document_wait
from appliance.actions.context import ActionContext
from appliance.actions.document_wait import LOAD_TIMEOUT_MS, MAX_RELATED_DOCUMENTS
from appliance.actions.idle_report import IdleReport
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.frame_tree import FrameTree
from appliance.core.errors import BrowserCommandError

MAX_DOCUMENTS = MAX_RELATED_DOCUMENTS + 1
READ_TIMEOUT_SECONDS = 2
# Each pass finds the frames that the work of the previous one has created.
MAX_PASSES = 3


def count_unmonitored_frames(frames: FrameTree) -> int:
    return max(frames.frame_count - MAX_DOCUMENTS, 0)


def _has_unread_frames(frames: FrameTree) -> bool:
    return frames.frame_count > 1 and len(frames.list_documents()) < min(frames.frame_count, MAX_DOCUMENTS)


async def load_documents(context: ActionContext) -> bool:
    """Returns False if a frame did not respond or could not be read."""
    frames = context.tab.frames
    # Chromium defers the commands for a page whose navigation has not committed.
    if _has_unread_frames(frames) and not frames.is_navigating():
        try:
            async with asyncio.timeout(READ_TIMEOUT_SECONDS):
                await frames.load_unread_documents(MAX_DOCUMENTS)
        except TimeoutError, BrowserCommandError:
            return False
    return True


async def wait_in_new_documents(context: ActionContext) -> None:
    """Waits in the frames that have loaded a document since the action started, and adds their reports."""
    frames = context.tab.frames
    for _ in range(MAX_PASSES):
        if context.traffic.approval_requests or not context.idle_reports or not _has_unread_frames(frames):
            return
        known_documents = frames.list_documents()
        if not await load_documents(context):
            context.idle_reports.append(IdleReport(counts={"unresponsive frame": 1}))
            return
        if not (documents := [other for other in frames.list_documents() if other not in known_documents]):
            return
        timeouts: dict[str, float] = {"parseMs": LOAD_TIMEOUT_MS, "workMs": LOAD_TIMEOUT_MS}
        context.idle_reports += await asyncio.gather(
            *(document_wait.wait_in_frame(context, document, timeouts) for document in documents)
        )
        await _refresh_first_report(context)


async def _refresh_first_report(context: ActionContext) -> None:
    """A frame's `load` event or its message may have started work in the input's document."""
    frames, previous = context.tab.frames, context.idle_reports[0]
    with suppress(CdpError):
        document = await document_wait.get_successor(context, context.document)
        # Work that has exceeded one timeout is not awaited again.
        timeouts: dict[str, float] = {} if previous.counts.get("request") else {"workMs": LOAD_TIMEOUT_MS}
        report = await document_wait.request_report(context, document, timeouts)
        context.idle_reports[0] = report.model_copy(update={"is_empty": previous.is_empty})
        if document.is_alive and not frames.is_navigating():
            return
    context.early_idle_report = None
    await document_wait.wait_for_documents(context, waits_for_frame=False)
