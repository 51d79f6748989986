"""A session's requests as the browser reports them, joined with the proxy's notifications about them."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from ada_url import URL
from playwright.async_api import BrowserContext, Error, Frame, Page, Request, Response

from appliance.browser.initiators import InitiatorTracker
from appliance.browser.page_logs import NetworkEntry
from appliance.browser.sent_writes import SentWrites
from appliance.browser.tabs import TabManager
from appliance.config.limits import Limits
from appliance.core import urls
from appliance.core.errors import ErrorCode
from appliance.core.signals import ChangeNotifier, Signal
from appliance.core.text import truncate_text
from appliance.core.urls import Origin
from appliance.egress.messages import (
    STOPPED_HEADER,
    ApprovalRequest,
    InitiatorResponse,
    RequestStopped,
    WriteProgress,
)

MAX_TRACKED_REQUESTS = 2000
MAX_LOGGED_URL_LENGTH = 300
ABORTED_ERROR = "net::ERR_ABORTED"
SUBRESOURCE_TYPES = ("Script", "Stylesheet", "Image", "Font", "Media", "TextTrack", "Manifest", "Prefetch")
"""The CDP resource types whose successful requests `browser_observe` omits by default."""


@dataclass
class _PendingRequest:
    method: str
    url: str
    is_subresource: bool
    is_complete: bool = False
    """Its response has arrived, and has no body."""


@dataclass
class Navigation:
    key: str
    origin: Origin | None
    is_top_level: bool
    method: str

    def matches(self, stopped: RequestStopped) -> bool:
        """A stopped CONNECT has no request key, and matches by origin."""
        if stopped.key:
            return (stopped.key, stopped.method) == (self.key, self.method)
        return stopped.origin == self.origin and not stopped.is_open_websocket


@dataclass
class ActionTraffic:
    """The network activity during one action."""

    is_agent_navigation: bool = False
    may_download: bool = False
    """A navigation was aborted, as one is when it becomes a download."""
    navigations: list[Navigation] = field(default_factory=list)
    stopped_requests: list[RequestStopped] = field(default_factory=list)
    approval_requests: list[ApprovalRequest] = field(default_factory=list)
    loading_resources: set[str] = field(default_factory=set)
    """The request ids of scripts and style sheets, whose loads the in-page monitor cannot see."""
    worker_requests: set[str] = field(default_factory=set)
    loaded_resource_count: int = 0
    """How many requests have left those two sets."""
    document_write_keys: set[str] = field(default_factory=set)
    """The request keys of the writes that documents, and not workers, have sent."""


class NetworkMonitor:
    def __init__(
        self, context: BrowserContext, tabs: TabManager, limits: Limits, changes: ChangeNotifier
    ) -> None:
        self.action_traffic: ActionTraffic | None = None
        self.sent_writes = SentWrites()
        self.has_redacted_body = False
        """Whether the proxy has replaced a secret in a response, from which a page may build a file."""
        self.request_started = Signal[str, bool]()
        """Emitted with the URL, and whether the request is a top-level navigation."""
        self.request_allowed = Signal[str, str, int]()
        """Emitted for navigations and writes, with the method, the URL without its query, and the status."""
        self.request_stopped = Signal[RequestStopped]()
        self._tabs = tabs
        self._changes = changes
        self._initiators = InitiatorTracker(context)
        self._subresources: dict[str, _PendingRequest] = {}
        """By request id."""
        self._complete_requests = WeakSet[Request]()
        """Playwright's requests whose response has no body."""
        self._unassigned_entries: deque[tuple[str, NetworkEntry]] = deque(maxlen=limits.max_network_entries)
        """Log entries, each with the frame id of a popup that has not been attached yet."""
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", self._on_request_finished)
        context.on("requestfailed", self._on_request_failed)
        context.on("page", self._on_page)

    @contextmanager
    def record_into(self, traffic: ActionTraffic) -> Iterator[None]:
        self.action_traffic = traffic
        try:
            yield
        finally:
            self.action_traffic = None

    def on_request_stopped(self, report: RequestStopped) -> None:
        if (traffic := self.action_traffic) and len(traffic.stopped_requests) < MAX_TRACKED_REQUESTS:
            traffic.stopped_requests.append(report)
            self._changes.notify()
        self.request_stopped.emit(report)

    def record_write(self, progress: WriteProgress) -> None:
        self.sent_writes.update(progress)

    async def find_initiators(self, method: str, key: str) -> InitiatorResponse:
        return await self._initiators.find_initiators(method, key)

    def on_subresource_event(self, frame_id: str, event_name: str, event: dict[str, Any]) -> None:
        """Handles a CDP Network event of the page whose top frame is `frame_id`."""
        request_id = event["requestId"]
        if event_name == "requestWillBeSent":
            self._on_subresource_request(frame_id, request_id, event)
        elif event_name == "responseReceived":
            self._on_subresource_response(frame_id, request_id, event["response"])
            if self.action_traffic and request_id in self.action_traffic.worker_requests:
                self._finish_resource(request_id)
        else:
            if event_name == "loadingFailed":
                outcome = event["errorText"] or event.get("blockedReason", "failed")
                self._log_subresource(frame_id, request_id, outcome)
            self._subresources.pop(request_id, None)
            self._finish_resource(request_id)

    def _finish_resource(self, request_id: str) -> None:
        if traffic := self.action_traffic:
            for request_ids in (traffic.loading_resources, traffic.worker_requests):
                if request_id in request_ids:
                    request_ids.remove(request_id)
                    traffic.loaded_resource_count += 1
                    self._changes.notify()

    def _on_subresource_request(self, frame_id: str, request_id: str, event: dict[str, Any]) -> None:
        url, resource_type = event["request"]["url"], event.get("type")
        if redirect := event.get("redirectResponse"):
            self._on_subresource_response(frame_id, request_id, redirect)
        if url.startswith("data:"):
            return
        self._subresources[request_id] = _PendingRequest(
            event["request"]["method"], _format_url(url), resource_type in SUBRESOURCE_TYPES
        )
        if len(self._subresources) > MAX_TRACKED_REQUESTS:
            del self._subresources[next(iter(self._subresources))]
        if self.action_traffic and resource_type in ("Script", "Stylesheet"):
            self.action_traffic.loading_resources.add(request_id)
        elif self.action_traffic and not event["loaderId"]:
            self.action_traffic.worker_requests.add(request_id)
        elif self.action_traffic and event["request"]["method"] != "GET":
            self.action_traffic.document_write_keys.add(urls.compute_request_key(url))
        self.request_started.emit(url, False)
        if not redirect:
            self._initiators.record_request(
                event["request"]["method"],
                url,
                urls.parse_origin(event["documentURL"]),
                resource_type == "Ping",
            )

    def _on_subresource_response(self, frame_id: str, request_id: str, response: dict[str, Any]) -> None:
        self._log_subresource(frame_id, request_id, response["status"])
        if request := self._subresources.get(request_id):
            request.is_complete = _has_no_body(request.method, response["status"], response["headers"])
            if request.method != "GET":
                self._emit_if_allowed(request.method, request.url, response["status"], response["headers"])

    def _log_subresource(self, frame_id: str, request_id: str, outcome: int | str) -> None:
        if (request := self._subresources.get(request_id)) and not (
            request.is_complete and outcome == ABORTED_ERROR
        ):
            entry = NetworkEntry(request.method, request.url, outcome, request.is_subresource)
            self._unassigned_entries.append((frame_id, entry))
            self._assign_entries()

    def _assign_entries(self) -> None:
        tab_by_frame_id = {tab.frames.top_frame_id: tab for tab in self._tabs.by_id.values()}
        has_unattached_tab = "" in tab_by_frame_id
        for _ in range(len(self._unassigned_entries)):
            frame_id, entry = self._unassigned_entries.popleft()
            if tab := tab_by_frame_id.get(frame_id):
                tab.network.add(entry)
            elif has_unattached_tab:
                self._unassigned_entries.append((frame_id, entry))

    def _on_page(self, page: Page) -> None:
        if tab := self._tabs.find_by_page(page):
            tab.attached.add_done_callback(lambda _: self._assign_entries())

    def _on_request(self, request: Request) -> None:
        """Playwright reports only navigations and workers' scripts."""
        frame, key = _get_frame(request), urls.compute_request_key(request.url)
        is_navigation = request.is_navigation_request()
        is_top_level = is_navigation and not (frame and frame.parent_frame)
        if is_top_level and frame and (tab := self._tabs.find_by_page(frame.page)):
            tab.navigation_key = key
            tab.is_navigation_upload = request.headers.get("content-type", "").startswith("multipart/")
        self.request_started.emit(request.url, is_top_level)
        if is_navigation:
            origin = urls.parse_origin(request.url)
            if self.action_traffic:
                self.action_traffic.navigations.append(Navigation(key, origin, is_top_level, request.method))
                self._changes.notify()
            # A `blob:` URL has an origin, but no host.
            if origin and (host := URL(request.url).hostname) and not urls.is_valid_dns_name(host):
                self.on_request_stopped(_make_invalid_host_report(request.method, key, origin))
        if not request.redirected_from:
            initiator = urls.parse_origin(frame.url) if frame and not is_navigation else None
            self._initiators.record_request(
                request.method, request.url, initiator, request.resource_type == "ping"
            )

    def _on_response(self, response: Response) -> None:
        self._log_request(request := response.request, response.status)
        if _has_no_body(request.method, response.status, response.headers):
            self._complete_requests.add(request)
        if request.is_navigation_request() or request.method != "GET":
            self._emit_if_allowed(request.method, request.url, response.status, response.headers)

    def _on_request_finished(self, request: Request) -> None:
        frame = _get_frame(request) if request.is_navigation_request() else None
        if frame and not frame.parent_frame and (tab := self._tabs.find_by_page(frame.page)):
            tab.is_post_response = request.method == "POST"

    def _on_request_failed(self, request: Request) -> None:
        if not (request in self._complete_requests and request.failure == ABORTED_ERROR):
            self._log_request(request, request.failure or "failed")
        if not (request.failure or "").startswith(ABORTED_ERROR):
            # The error page replaces the document, as a response would.
            self._on_request_finished(request)
        elif self.action_traffic and request.is_navigation_request():
            self.action_traffic.may_download = True

    def _emit_if_allowed(self, method: str, url: str, status: int, headers: dict[str, str]) -> None:
        if STOPPED_HEADER.lower() not in map(str.lower, headers):
            self.request_allowed.emit(method, urls.strip_userinfo(url).partition("?")[0], status)

    def _log_request(self, request: Request, outcome: int | str) -> None:
        frame = _get_frame(request)
        if tab := frame and self._tabs.find_by_page(frame.page):
            is_subresource = request.resource_type == "script"
            tab.network.add(NetworkEntry(request.method, _format_url(request.url), outcome, is_subresource))


def _make_invalid_host_report(method: str, key: str, origin: Origin) -> RequestStopped:
    """mitmproxy rejects such a request with status 400 before any hook, so the proxy sends no report."""
    reason = "the host is not a valid DNS name, so nothing was sent."
    return RequestStopped(
        run=0,
        code=ErrorCode.NETWORK,
        method=method,
        url=truncate_text(str(origin), 200),
        key=key,
        origin=origin,
        write=False,
        reason=reason,
        message=f"{reason} Check the URL.",
    )


def _format_url(url: str) -> str:
    return urls.strip_userinfo(url)[:MAX_LOGGED_URL_LENGTH]


def _has_no_body(method: str, status: int, headers: dict[str, str]) -> bool:
    """Chromium reports such a request as aborted after its response, although it is complete."""
    has_zero_length = any(
        name.lower() == "content-length" and value == "0" for name, value in headers.items()
    )
    return method == "HEAD" or status in (204, 205, 304) or has_zero_length


def _get_frame(request: Request) -> Frame | None:
    """Returns None for a popup's first request, which precedes its frame."""
    try:
        return request.frame
    except Error:
        return None
