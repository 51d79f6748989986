"""An operator's exclusive control of a run. While it lasts, the agent can neither read nor act."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass, field

from playwright.async_api import Page

from appliance.audit.writer import AuditLog
from appliance.browser.session import BrowserSession
from appliance.config.limits import Limits
from appliance.core import tasks, urls
from appliance.core.errors import REOPEN_REMEDIATION, DeniedError, StateError
from appliance.policy import models
from appliance.runs.authorizer import RunAuthorizer
from appliance.runs.call_queue import CallQueue
from appliance.runs.identity import RunIdentity
from appliance.runs.lifecycle import RunLifecycle
from appliance.runs.pausable_timeout import PausableTimeout
from appliance.runs.timeline import Timeline
from appliance.snapshot.service import SnapshotService

MAX_RECORDED_ORIGINS = 2000


@dataclass(frozen=True)
class LoginTarget:
    name: str
    url: str


@dataclass
class Takeover:
    operator_name: str
    idle_timeout: PausableTimeout
    login_target: LoginTarget | None
    """Set in the run of `fumehood login`, which saves that login when the takeover ends."""
    is_top_level_by_origin: dict[urls.Origin, bool] = field(default_factory=dict)
    """The origins that the run has requested during the takeover, and whether a page displayed each."""
    is_click_discarded: bool = False
    """Whether the last `down` gesture only closed a picker, so that its `up` is discarded too."""
    listeners: ExitStack = field(default_factory=ExitStack)
    earlier_denials: list[str] = field(default_factory=list)
    is_ready: bool = False
    """False until the agent's current call has returned and the token has its label."""
    input_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    ended: asyncio.Future[None] = field(default_factory=asyncio.Future)

    def record_request(self, url: str, is_top_level: bool) -> None:
        record_origin(self.is_top_level_by_origin, url, is_top_level)


def record_origin(is_top_level_by_origin: dict[urls.Origin, bool], url: str, is_top_level: bool) -> None:
    if (origin := urls.parse_origin(url)) and len(is_top_level_by_origin) < MAX_RECORDED_ORIGINS:
        is_top_level_by_origin[origin] = is_top_level_by_origin.get(origin, False) or is_top_level


class TakeoverController:
    def __init__(
        self,
        identity: RunIdentity,
        lifecycle: RunLifecycle,
        calls: CallQueue,
        session: BrowserSession,
        snapshots: SnapshotService,
        authorizer: RunAuthorizer,
        timeline: Timeline,
        audit: AuditLog,
        limits: Limits,
    ) -> None:
        self.current: Takeover | None = None
        self.started = asyncio.Future[None]()
        """Done while a takeover is active."""
        self._identity = identity
        self._lifecycle = lifecycle
        self._calls = calls
        self._session = session
        self._snapshots = snapshots
        self._authorizer = authorizer
        self._timeline = timeline
        self._audit = audit
        self._limits = limits

    @property
    def is_active(self) -> bool:
        return self.current is not None

    def require_inactive(self) -> None:
        if self.current:
            raise StateError(
                "an operator has taken this run over.", "Use the action wait until they hand it back."
            )

    def require_ready(self) -> Takeover:
        if not (self.current and self.current.is_ready):
            raise StateError("no operator has taken this run over.", "Take it over first.")
        return self.current

    def require_controlled_by(self, operator_name: str, remediation: str = "") -> Takeover:
        if (takeover := self.require_ready()).operator_name != operator_name:
            raise StateError(f"{takeover.operator_name} has taken this run over.", remediation)
        return takeover

    async def wait_for_hand_back(self, timeout_seconds: float | None = None) -> None:
        if self.current:
            await tasks.wait_for_first(
                self.current.ended, self._lifecycle.ended, timeout_seconds=timeout_seconds
            )

    async def begin(self, operator_name: str, login_target: LoginTarget | None = None) -> None:
        if self.current:
            raise StateError(f"{self.current.operator_name} has already taken this run over.")
        idle_error = self._limits.make_error(
            "takeover_idle_ms", "an operator took this run over and left it idle", REOPEN_REMEDIATION
        )
        idle_timeout = PausableTimeout(self._limits.takeover_idle_ms, lambda: self._lifecycle.end(idle_error))
        takeover = self.current = Takeover(operator_name, idle_timeout, login_target)
        tasks.resolve_future(self.started, None)
        tabs = self._session.tabs
        try:
            # `started` has interrupted the agent's call, whose reply is complete once the queue is free.
            async with self._calls.acquire(ignore_limit=True):
                tabs.select(tabs.get_last_used() or tabs.get(None))
                takeover.record_request(tabs.get(None).page.url, is_top_level=True)
                if not self._identity.label_scope.is_operator:
                    await self._authorize(operator_name)
                self._record("began", operator_name)
        except BaseException:
            self._release(takeover)
            raise
        takeover.listeners.enter_context(
            self._session.network.request_started.connect_temporarily(takeover.record_request)
        )
        self._session.context.on("page", self._select_popup)
        takeover.listeners.callback(self._session.context.remove_listener, "page", self._select_popup)
        # The URLs of the operator's writes could reveal what they typed.
        self._session.network.sent_writes.is_recording = False
        # Disables the guard on typed secrets, which would block the operator's edits too.
        for tab in tabs.by_id.values():
            for document in tab.frames.list_documents():
                tasks.start_task(document.sync_secrets())
        self._lifecycle.pause_timeouts()
        idle_timeout.resume()
        # Starting the takeover may have closed WebSockets, which the agent must still be told.
        takeover.earlier_denials = [
            event.text for event in self._session.events.drain() if event.type == "blocked"
        ]
        takeover.is_ready = True

    def hand_back(self, operator_name: str) -> None:
        takeover = self.require_ready()
        self._record("ended", operator_name)
        # Any of these could reveal what the operator typed.
        self._session.events.drain()
        self._snapshots.discard_baselines()
        for tab in self._session.tabs.by_id.values():
            tab.console.clear()
            tab.network.clear()
        for text in takeover.earlier_denials:
            self._session.events.add("blocked", text, category=text)
        self._session.events.add("note", "an operator took this run over, and has handed it back")
        self._lifecycle.resume_timeouts()
        self._release(takeover)

    def reset_idle_timeout(self) -> None:
        if self.current:
            self.current.idle_timeout.pause(reset=True)
            self.current.idle_timeout.resume()

    async def _authorize(self, operator_name: str) -> None:
        """Labels the token with the page's site, since the operator may sign in there."""
        if not (origin := self._session.tabs.get(None).origin):
            raise StateError("this run shows no site, so there is nothing to take over.")
        credential = models.Credential(kind="takeover", name=operator_name, origin=origin)
        action = models.Action(name="takeover", effect="input", page=origin, credential=credential)
        decision = await self._authorizer.evaluate(models.ActionInput, action=action)
        # The operator is the approver, so `ask` counts as allowed.
        if decision.decision == "deny":
            raise DeniedError(decision.format_message(), rule=decision.rule)
        await self._authorizer.send_cause(action, decision.label)

    def _select_popup(self, page: Page) -> None:
        """Displays a new popup and, when it closes, the page that was displayed before it."""
        tabs, takeover = self._session.tabs, self.current
        if not (popup := tabs.find_by_page(page)):
            return
        previous = tabs.get(None)
        tabs.select(popup)

        def select_previous(_: object) -> None:
            if self.current is takeover and tabs.is_active(popup) and previous.id in tabs.by_id:
                tabs.select(previous)

        popup.ended.add_done_callback(select_previous)

    def _release(self, takeover: Takeover) -> None:
        takeover.listeners.close()
        takeover.idle_timeout.pause()
        self._session.network.sent_writes.is_recording = True
        self.current, self.started = None, asyncio.Future()
        takeover.ended.set_result(None)

    def _record(self, event: str, operator_name: str) -> None:
        self._audit.append(
            "takeover", {"event": event, "by": operator_name, **self._identity.to_audit_fields()}
        )
        self._timeline.add("person", operator_name, "took over" if event == "began" else "handed back")
