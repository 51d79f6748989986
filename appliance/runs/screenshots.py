"""Covers secrets before a screenshot or a print, and captures the screenshots that operators see."""

import asyncio
from contextlib import suppress
from weakref import WeakKeyDictionary

from playwright.async_api import Error

from appliance.browser.cdp.pipe import CdpError, CdpSession
from appliance.browser.session import BrowserSession
from appliance.browser.tab import Tab
from appliance.core import tasks
from appliance.core.errors import FumehoodError
from appliance.runs.credentials import RunCredentials
from appliance.runs.takeover import TakeoverController

CAPTURE_TIMEOUT_SECONDS = 2
JPEG_QUALITY = 70


class ScreenshotService:
    def __init__(
        self, session: BrowserSession, credentials: RunCredentials, takeover: TakeoverController
    ) -> None:
        self._session = session
        self._capture_sessions = WeakKeyDictionary[Tab, asyncio.Task[CdpSession]]()
        self._credentials = credentials
        self._takeover = takeover

    async def cover_secrets(self, tab: Tab, is_printing: bool = False) -> None:
        """Covers them in every frame. A document is sent only the values that were entered at its origin."""
        documents = [await tab.frames.get_top_document()]
        while documents:
            document = documents.pop()
            with suppress(CdpError):
                result = await document.call("maskSecretFields")
                if values := self._credentials.list_values_entered_at(result["origin"]):
                    await document.call("maskSecretTexts", values, is_printing)
                children = [
                    await tab.frames.get_child_document(document, frame) for frame in result["frames"]
                ]
                documents += [child for child in children if child and not tab.frames.is_navigating(child)]

    async def capture_for_operator(self, tab: Tab) -> str | None:
        """Returns the viewport as a base64 JPEG, or None after CAPTURE_TIMEOUT_SECONDS."""
        with suppress(CdpError, Error, FumehoodError, TimeoutError):
            async with asyncio.timeout(CAPTURE_TIMEOUT_SECONDS):
                await asyncio.shield(tab.attached)
                session = await self._get_capture_session(tab)
                # A navigating page runs none of our scripts. Its fields were covered when they were filled.
                if not (self._takeover.is_active or tab.frames.is_navigating()):
                    await self.cover_secrets(tab)
                response = await session.send(
                    "Page.captureScreenshot", format="jpeg", quality=JPEG_QUALITY, optimizeForSpeed=True
                )
                return str(response["data"])
        return None

    async def _get_capture_session(self, tab: Tab) -> CdpSession:
        """A session that emulates a pixel ratio rescales the page for a capture, which displaces clicks."""
        device = self._session.tabs.emulation.device
        if not device or device.device_scale_factor == 1:
            return tab.frames.session
        if tab not in self._capture_sessions:
            attaching = self._session.browser.pipe.attach_to_frame(tab.page.main_frame)
            self._capture_sessions[tab] = tasks.start_task(attaching)
        return await asyncio.shield(self._capture_sessions[tab])
