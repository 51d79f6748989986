"""A run's pending approvals: requests that wait in the proxy, and actions that wait in the tool server."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from appliance.approvals import presence
from appliance.approvals.details import ApprovalDetails
from appliance.approvals.registry import Approval, ApprovalRegistry, make_dropped_error
from appliance.browser.events import format_stopped_request
from appliance.browser.session import BrowserSession
from appliance.browser.tab import Tab
from appliance.config.settings import Settings
from appliance.core import tasks
from appliance.core.errors import (
    BrowserCrashedError,
    DeniedError,
    FumehoodError,
    NetworkError,
    UnattestedError,
    make_error,
)
from appliance.egress.messages import (
    ApprovalFlowEnded,
    ApprovalRequest,
    ApprovalResponse,
    GrantOfferChanged,
    RequestStopped,
)
from appliance.runs.credentials import RunCredentials
from appliance.runs.grants import GrantEntry, RunGrants
from appliance.runs.identity import RunIdentity
from appliance.runs.lifecycle import GatewayStoppingError, RunLifecycle
from appliance.runs.screenshots import ScreenshotService
from appliance.runs.takeover import TakeoverController
from appliance.runs.timeline import RunTimeline

RESUME_TIMEOUT_SECONDS = 0.25


@dataclass(eq=False)
class RunApproval:
    approval: Approval
    tab: Tab | None
    request: ApprovalRequest | None
    """None if the approval is for an action."""
    response_status: asyncio.Future[int | FumehoodError] = field(default_factory=asyncio.Future)
    """The HTTP status of an approved request, or the reason why it has none."""
    execute: Callable[[], Awaitable[Any]] | None = None
    """Executes an approved action, only once however often it is called."""
    is_approved_by_client: bool = False
    is_from_takeover: bool = False
    """It may contain what an operator typed, so the MCP client is not prompted for it."""

    @property
    def is_pending(self) -> bool:
        return not self.approval.outcome.done()

    @property
    def is_approved(self) -> bool:
        return not self.is_pending and self.approval.outcome.result() == "approved"

    def make_dropped_error(self) -> FumehoodError:
        return make_dropped_error(
            self.approval.id, self.approval.outcome.result(), self.approval.approver_note
        )


class RunApprovals:
    def __init__(
        self,
        identity: RunIdentity,
        lifecycle: RunLifecycle,
        session: BrowserSession,
        credentials: RunCredentials,
        screenshots: ScreenshotService,
        timeline: RunTimeline,
        grants: RunGrants,
        takeover: TakeoverController,
        registry: ApprovalRegistry,
        settings: Settings,
    ) -> None:
        self._identity = identity
        self._lifecycle = lifecycle
        self._session = session
        self._credentials = credentials
        self._screenshots = screenshots
        self._timeline = timeline
        self._grants = grants
        self._takeover = takeover
        self._registry = registry
        self._settings = settings
        self._by_id: dict[str, RunApproval] = {}
        self._unresolved: list[RunApproval] = []
        grants.added.connect(self._approve_covered)
        lifecycle.ending.connect(self._drop_all)
        session.network.request_started.connect(self._on_request_started)
        session.network.request_stopped.connect(self._on_request_stopped)

    def list_pending(self) -> list[RunApproval]:
        return [entry for entry in self._unresolved if entry.is_pending]

    def get(self, approval_id: str) -> RunApproval:
        if approval_id not in self._by_id:
            raise self._registry.make_lookup_error(self._identity.token, approval_id)
        return self._by_id[approval_id]

    def add(
        self, details: ApprovalDetails, tab: Tab | None, request: ApprovalRequest | None = None
    ) -> RunApproval:
        """Raises if no approver is attached, or if a limit on approvals is exceeded."""
        self._check_can_add(details, is_action=request is None)
        self._session.budget.charge("max_approvals")
        details = self._credentials.redact_for_approver(details)
        approval = self._registry.add(self._identity.token, self._identity.run_id, details, self._grants)
        approval.screenshot = tasks.start_task(self._screenshots.capture_for_operator(tab)) if tab else None
        entry = self._by_id[approval.id] = RunApproval(approval, tab, request)
        entry.is_from_takeover = self._takeover.is_active
        self._unresolved.append(entry)
        approval.outcome.add_done_callback(lambda _: self._on_outcome(entry))
        self._lifecycle.pause_timeouts()
        self._session.changes.notify()
        self._session.events.add_pending_approval(
            approval.id,
            f"{details.summary} is pending approval: {details.decision.reason}."
            " Use the action wait with its approvalId",
        )
        self._timeline.add("held", details.summary, details.decision.reason, rule=details.decision.rule)
        return entry

    async def request_approval(self, request: ApprovalRequest, details: ApprovalDetails) -> ApprovalResponse:
        """Handles the proxy's request, and returns when the approval has an outcome."""
        try:
            if details.offer.grant and self._grants.is_granted(details.offer.grant.origin):
                # The proxy evaluated this request before it received the grant.
                await self._grants.update_proxy()
                return ApprovalResponse(approved=True, is_under_grant=True)
            entry = self.add(details, self._session.tabs.get_last_used(), request)
        except FumehoodError as error:
            return ApprovalResponse(rejection=(error.code, error.message, error.rule))
        self._update_blocked_tabs()
        if traffic := self._session.network.action_traffic:
            traffic.approval_requests.append(request)
            self._session.changes.notify()
            self._call_all_documents("expectPendingApprovals", len(traffic.approval_requests))
        await asyncio.wait([entry.approval.outcome])
        if is_under_grant := entry.approval.scope == "run":
            # If this fails, the proxy lacks the grant and requests approval again, or has stopped.
            with suppress(FumehoodError):
                await self._grants.update_proxy()
        if entry.is_approved and (calls := self._call_all_documents("resumeTracking")):
            await asyncio.wait(calls, timeout=RESUME_TIMEOUT_SECONDS)
        return ApprovalResponse(
            approved=entry.is_approved,
            is_under_grant=is_under_grant,
            is_by_client=entry.is_approved_by_client,
        )

    def on_grant_offer_changed(self, message: GrantOfferChanged) -> None:
        for entry in self.list_pending():
            if entry.request and entry.request.flow == message.flow:
                entry.approval.details.offer = message.offer

    def on_approval_flow_ended(self, message: ApprovalFlowEnded) -> None:
        for entry in self._by_id.values():
            if entry.request and entry.request.flow == message.flow:
                self._registry.drop(entry.approval, "abandoned")
                no_response = NetworkError(
                    "the request was approved, but got no response.",
                    "It may have arrived: check before you repeat it.",
                )
                tasks.resolve_future(entry.response_status, message.status or no_response)

    def find_blocking(self, tab: Tab) -> RunApproval | None:
        """Returns the approval that `tab`'s navigation waits for. The page is blocked meanwhile."""
        for entry in self.list_pending():
            request = entry.request
            if (
                request
                and request.navigation
                and request.key == tab.navigation_key
                and tab.frames.is_navigating()
            ):
                return entry
        return None

    def abandon(self, entry: RunApproval) -> None:
        self._registry.drop(entry.approval, "abandoned")
        self._update_blocked_tabs()

    def _check_can_add(self, details: ApprovalDetails, is_action: bool) -> None:
        decision, limits = details.decision, self._settings.limits
        if self._lifecycle.ended.done() and not is_action:
            raise DeniedError(decision.format_message("the run is closing"), rule=decision.rule)
        self._lifecycle.raise_if_ended()
        if not (self._identity.caller.can_decide(details) or presence.is_approver_attached(self._settings)):
            # The proxy reports the denial of a request itself.
            if is_action:
                self._timeline.add_denial(details.summary, decision)
            reason = (
                f"no approver is attached. Ask your user to run `{self._settings.operator_command} console`"
                " and open its link, then repeat the action"
            )
            raise DeniedError(decision.format_message(reason), rule=decision.rule)
        if len(self.list_pending()) >= limits.max_holds:
            raise limits.make_error(
                "max_holds", "this run has too many pending approvals", "Wait for them first."
            )

    def _approve_covered(self, added: GrantEntry) -> None:
        """Approves the pending requests that the new grant allows."""
        for entry in self.list_pending():
            if entry.approval.grant_origin == added.grant.origin:
                # A request whose approval cannot be audited stays pending.
                with suppress(FumehoodError):
                    self._registry.approve_under_grant(entry.approval, added.grant, added.by)

    def _on_request_started(self, _url: str, is_top_level: bool) -> None:
        if is_top_level:
            self._update_blocked_tabs()

    def _on_request_stopped(self, report: RequestStopped) -> None:
        for entry in self._by_id.values():
            if entry.request and entry.request.key == report.key and entry.is_approved:
                reason = f"the request was approved, but failed: {format_stopped_request(report)}"
                tasks.resolve_future(entry.response_status, make_error(report.code, reason, rule=report.rule))

    def _on_outcome(self, entry: RunApproval) -> None:
        approval, events = entry.approval, self._session.events
        self._unresolved.remove(entry)
        self._lifecycle.resume_timeouts()
        self._update_blocked_tabs()
        approved_note = f"{approval.id} was approved. Use the action wait with it to get the result"
        events.discard(approval.id)
        events.add(
            "note", approved_note if entry.is_approved else entry.make_dropped_error().message, approval.id
        )
        self._timeline.add("held", approval.details.summary, approval.outcome.result())
        # These may be large, and no API returns them once there is an outcome.
        approval.screenshot = None
        approval.details = approval.details.model_copy(update={"fields": [], "headers": [], "body": None})

    def _drop_all(self, reason: FumehoodError) -> None:
        is_restart = isinstance(reason, GatewayStoppingError | BrowserCrashedError | UnattestedError)
        for entry in self.list_pending():
            self._registry.drop(entry.approval, "restarted" if is_restart else "closed")

    def _update_blocked_tabs(self) -> None:
        for tab in self._session.tabs.by_id.values():
            if entry := self.find_blocking(tab):
                entry.tab = tab
                tasks.resolve_future(tab.navigation_blocked, None)
            elif tab.navigation_blocked.done():
                tab.navigation_blocked = asyncio.Future()

    def _call_all_documents(self, method: str, *arguments: object) -> list[asyncio.Task[object]]:
        return [
            tasks.start_task(document.call(method, *arguments))
            for tab in self._session.tabs.by_id.values()
            if not tab.frames.is_navigating()
            for document in tab.frames.list_documents()
        ]
