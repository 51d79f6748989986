"""Tracks which origins initiated a request, for when its headers do not tell the proxy."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import BrowserContext, Frame, Page

from appliance.core import urls
from appliance.core.urls import Origin
from appliance.egress.messages import InitiatorResponse

# Chromium's event for a request can arrive shortly after the request has reached the proxy.
EVENT_TIMEOUT_SECONDS = 1
MAX_RECORDS = 4000
RECORD_TTL_SECONDS = 30
MAX_ORIGINS = 100


@dataclass
class _RequestRecord:
    origins: set[Origin | None]
    is_beacon: bool
    recorded_at: float


class InitiatorTracker:
    def __init__(self, context: BrowserContext) -> None:
        self._records: dict[str, _RequestRecord] = {}
        self._record_added = asyncio.Event()
        self._origins_by_page: dict[Page, set[Origin]] = {}
        context.on("page", self._on_page)

    def record_request(self, method: str, url: str, initiator: Origin | None, is_beacon: bool) -> None:
        # Without `initiator`, any loaded origin is a candidate: a frame can navigate another frame, or
        # send a request from one that has an opaque origin.
        origins: set[Origin | None] = (
            {initiator} if initiator else {*set().union(*self._origins_by_page.values())} or {None}
        )
        self._add_record(key := urls.compute_request_key(url), origins, is_beacon)
        if method == "POST":
            self._add_record(f"POST {key}", origins, is_beacon)

    def _add_record(self, key: str, origins: set[Origin | None], is_beacon: bool) -> None:
        previous = self._get_recent_record(key)
        self._records.pop(key, None)
        self._records[key] = _RequestRecord(
            origins | (previous.origins if previous else set()), is_beacon, time.monotonic()
        )
        if len(self._records) > MAX_RECORDS:
            del self._records[next(iter(self._records))]
        self._record_added.set()

    async def find_initiators(self, method: str, key: str) -> InitiatorResponse:
        """Returns every origin that recently requested `key`, since any of them may be the initiator."""
        # A form often posts to its page's own URL. The initiators of that GET did not send the POST.
        key = f"POST {key}" if method == "POST" else key
        with suppress(TimeoutError):
            async with asyncio.timeout(EVENT_TIMEOUT_SECONDS):
                while not self._get_recent_record(key):
                    self._record_added.clear()
                    await self._record_added.wait()
        record = self._get_recent_record(key)
        if not record or None in record.origins or len(record.origins) > MAX_ORIGINS:
            return InitiatorResponse()
        return InitiatorResponse(
            origins=[origin for origin in record.origins if origin], beacon=record.is_beacon
        )

    def _get_recent_record(self, key: str) -> _RequestRecord | None:
        record = self._records.get(key)
        return record if record and time.monotonic() - record.recorded_at < RECORD_TTL_SECONDS else None

    def _on_page(self, page: Page) -> None:
        def record_origin(frame: Frame) -> None:
            if origin := urls.parse_origin(frame.url):
                if frame.parent_frame is None:
                    self._origins_by_page[page] = {
                        frame_origin
                        for page_frame in page.frames
                        if (frame_origin := urls.parse_origin(page_frame.url))
                    }
                self._origins_by_page[page].add(origin)

        self._origins_by_page[page] = set()
        for frame in page.frames:
            record_origin(frame)
        page.on("framenavigated", record_origin)
        page.on("close", self._on_page_closed)

    def _on_page_closed(self, page: Page) -> None:
        self._origins_by_page.pop(page, None)
