"""An open run: the aggregate of its services, none of which refers back to it."""

from dataclasses import dataclass

from appliance.artifacts.upload_sources import UploadSources
from appliance.browser.events import Event, EventBuffer
from appliance.browser.session import START_TIMEOUT_SECONDS, BrowserSession
from appliance.browser.tabs import TabManager
from appliance.config.budget import Budget
from appliance.config.limits import Limits
from appliance.config.settings import Settings
from appliance.policy import label_advice
from appliance.runs.approvals import RunApprovals
from appliance.runs.authorizer import RunAuthorizer
from appliance.runs.browser_waiter import BrowserWaiter
from appliance.runs.call_queue import CallQueue
from appliance.runs.clipboard import RunClipboard
from appliance.runs.credentials import RunCredentials
from appliance.runs.downloads import DownloadManager
from appliance.runs.grants import RunGrants
from appliance.runs.identity import RunIdentity
from appliance.runs.lifecycle import RunLifecycle
from appliance.runs.page_closer import PageCloser
from appliance.runs.proxy_session import ProxySession
from appliance.runs.resume_state import ResumeState
from appliance.runs.screenshots import ScreenshotService
from appliance.runs.takeover import TakeoverController
from appliance.runs.timeline import RunTimeline
from appliance.runs.uploads import UploadManager
from appliance.snapshot.service import SnapshotService


@dataclass(frozen=True, eq=False)
class Run:
    identity: RunIdentity
    settings: Settings
    login_name: str | None
    lifecycle: RunLifecycle
    calls: CallQueue
    session: BrowserSession
    proxy: ProxySession
    waiter: BrowserWaiter
    page_closer: PageCloser
    authorizer: RunAuthorizer
    approvals: RunApprovals
    grants: RunGrants
    credentials: RunCredentials
    clipboard: RunClipboard
    snapshots: SnapshotService
    screenshots: ScreenshotService
    downloads: DownloadManager
    uploads: UploadManager
    upload_sources: UploadSources
    takeover: TakeoverController
    resume_state: ResumeState
    timeline: RunTimeline

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    @property
    def budget(self) -> Budget:
        return self.session.budget

    @property
    def events(self) -> EventBuffer:
        return self.session.events

    @property
    def tabs(self) -> TabManager:
        return self.session.tabs

    @property
    def has_ended(self) -> bool:
        return self.lifecycle.ended.done()

    def drain_events(self) -> list[Event]:
        """Returns the buffered events, and a note for each budget that is newly near its limit."""
        self.budget.set_usage("run_wall_time_ms", self.lifecycle.wall_time_ms)
        events = self.events.drain()
        texts = label_advice.remove_repeated_advice(event.text for event in events)
        for event, text in zip(events, texts, strict=True):
            event.text = text
        return events + [Event(type="note", text=text) for text in self.budget.drain_warnings()]

    async def ensure_page(self) -> None:
        if not self.tabs.by_id:
            await self.waiter.wait_for(self.tabs.create(), START_TIMEOUT_SECONDS)
