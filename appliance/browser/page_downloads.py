"""Reports each download of a top frame, with its browser context.

Playwright reports no download from a new tab that has no opener, such as one from a middle click.
"""

from dataclasses import dataclass
from typing import Any

from appliance.browser.cdp import download_events
from appliance.browser.cdp.pipe import CdpSession
from appliance.core import tasks
from appliance.core.signals import Signal


@dataclass(frozen=True)
class PageDownload:
    context_id: str
    guid: str
    url: str
    filename: str


class PageDownloadMonitor:
    def __init__(self, browser_session: CdpSession) -> None:
        self.download_started = Signal[PageDownload]()
        """Emitted after Playwright's event, if it has one for that download."""
        self._session = browser_session
        browser_session.on("Browser.downloadWillBegin", lambda event: tasks.start_task(self._report(event)))

    async def _report(self, event: dict[str, Any]) -> None:
        response = await self._session.post("Target.getTargetInfo", targetId=event["frameId"])
        if response and download_events.is_safe_guid(event["guid"]):
            context_id = response["targetInfo"]["browserContextId"]
            self.download_started.emit(
                PageDownload(context_id, event["guid"], event["url"], event["suggestedFilename"])
            )
