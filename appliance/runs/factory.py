"""Starts a run: opens its browser session, wires its services, and connects it to the proxy."""

import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from appliance.approvals.registry import ApprovalRegistry
from appliance.artifacts.released_downloads import ReleasedDownloads
from appliance.artifacts.upload_sources import UploadSources
from appliance.audit.writer import AuditLog
from appliance.auth.tokens import TokenStore
from appliance.browser.browser_process import BrowserProcess
from appliance.browser.session import BrowserSession
from appliance.config.settings import Settings
from appliance.core import tasks
from appliance.core.errors import FumehoodError, StateError
from appliance.egress.proxy_client import ProxyClient
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy.sites import SiteList
from appliance.runs.approvals import RunApprovals
from appliance.runs.authorizer import RunAuthorizer
from appliance.runs.bound_secrets import BoundSecretProvider
from appliance.runs.browser_waiter import BrowserWaiter
from appliance.runs.call_queue import CallQueue
from appliance.runs.checkpoints import CheckpointStore
from appliance.runs.clipboard import RunClipboard
from appliance.runs.credentials import RunCredentials, to_policy_credential
from appliance.runs.downloads import DownloadManager
from appliance.runs.grants import RunGrants
from appliance.runs.identity import RunIdentity
from appliance.runs.lifecycle import RunLifecycle
from appliance.runs.opened_sites import OpenedSites
from appliance.runs.page_closer import PageCloser
from appliance.runs.proxy_session import ProxySession
from appliance.runs.resume_state import ResumeState
from appliance.runs.run import Run
from appliance.runs.saved_login import SavedLogin
from appliance.runs.screenshots import ScreenshotService
from appliance.runs.session_pool import BrowserProvider, SessionPool, close_session
from appliance.runs.takeover import TakeoverController
from appliance.runs.timeline import RunTimeline, Timeline
from appliance.runs.uploads import UploadManager
from appliance.snapshot.service import SnapshotService
from appliance.vault.store import Vault


@dataclass(frozen=True)
class RunFactory:
    settings: Settings
    browsers: BrowserProvider
    sessions: SessionPool
    get_proxy: Callable[[], Awaitable[ProxyClient]]
    attest_listener: Callable[[BrowserProcess, socket.socket], object]
    """Raises unless the socket is the sandbox's only egress."""
    audit: AuditLog
    evaluator: PolicyEvaluator
    get_site_list: Callable[[], SiteList]
    tokens: TokenStore
    vault: Vault
    approvals: ApprovalRegistry
    checkpoints: CheckpointStore
    upload_sources: UploadSources
    released_downloads: ReleasedDownloads
    quarantine_directory: Path
    denials: Timeline

    async def start_run(
        self, identity: RunIdentity, lifecycle: RunLifecycle, calls: CallQueue, login_name: str | None
    ) -> Run:
        """Ends `lifecycle` if it raises."""
        async with lifecycle.startup_lock:
            try:
                return await self._start(identity, lifecycle, calls, login_name)
            except BaseException as error:
                lifecycle.end(
                    error if isinstance(error, FumehoodError) else StateError("it did not finish opening.")
                )
                raise

    async def _start(
        self, identity: RunIdentity, lifecycle: RunLifecycle, calls: CallQueue, login_name: str | None
    ) -> Run:
        login = self._load_login(identity, login_name) if login_name else None
        session = await self._open_session(lifecycle, login)
        proxy = await self.get_proxy()
        lifecycle.end_with(proxy.ended)
        run = self._create_run(identity, lifecycle, calls, session, ProxySession(proxy, identity), login_name)
        lifecycle.cleanup.callback(run.downloads.close)
        login_cleanup = await lifecycle.cleanup.enter_async_context(AsyncExitStack())
        # Clean-up runs in reverse, so the socket closes before the context, whose pages could still send.
        lifecycle.cleanup.push_async_callback(run.proxy.close)
        run.resume_state.mark_interrupted()
        self.attest_listener(session.browser, session.listener)
        secrets = BoundSecretProvider(identity, self.tokens, self.vault, run.credentials, session.events)
        await run.proxy.open(session.listener, session.network, run.approvals, session.budget, secrets)
        if login:
            await run.authorizer.authorize_login(to_policy_credential(login.entry))
            await run.credentials.redact_login_secrets(login.entry)
            run.events.add("note", f"this run starts from the saved login for {login.entry.origin}")
            login_cleanup.push_async_callback(login.update_from, session)
        lifecycle.cleanup.push_async_callback(run.page_closer.close_all_pages, lifecycle.aborted)
        lifecycle.start_timeouts()
        return run

    def _load_login(self, identity: RunIdentity, name: str) -> SavedLogin:
        self.tokens.require_grant(identity.token, "login", name)
        return SavedLogin(self.vault, self.vault.get_entry("login", name))

    async def _open_session(self, lifecycle: RunLifecycle, login: SavedLogin | None) -> BrowserSession:
        lifecycle.cleanup.enter_context(self.browsers.keep_running())
        opening = self.sessions.take(login.get_storage_state() if login else None)
        lifecycle.cleanup.push_async_callback(close_session, opening)
        if not opening.done():
            await tasks.wait_for_first(opening, lifecycle.ended)
        lifecycle.raise_if_ended()
        session = opening.result()
        lifecycle.end_with(session.browser.sandbox.ended)
        return session

    def _create_run(
        self,
        identity: RunIdentity,
        lifecycle: RunLifecycle,
        calls: CallQueue,
        session: BrowserSession,
        proxy: ProxySession,
        login_name: str | None,
    ) -> Run:
        limits = self.settings.limits
        credentials = RunCredentials(
            identity, self.tokens, self.vault, proxy, session.budget, OpenedSites(self.get_site_list)
        )
        timeline = RunTimeline(identity, self.denials, credentials.build_redactor)
        snapshots = SnapshotService(limits, session.events)
        authorizer = RunAuthorizer(identity, session, proxy, self.evaluator, self.tokens.labels)
        takeover = TakeoverController(
            identity, lifecycle, calls, session, snapshots, authorizer, timeline, self.audit, limits
        )
        screenshots = ScreenshotService(session, credentials, takeover)
        session.network.request_stopped.connect(session.events.add_stopped)
        grants = RunGrants(identity, lifecycle, session, proxy, timeline, self.tokens.labels, self.audit)
        approvals = RunApprovals(
            identity,
            lifecycle,
            session,
            credentials,
            screenshots,
            timeline,
            grants,
            takeover,
            self.approvals,
            self.settings,
        )
        session.network.request_stopped.connect(timeline.add_stopped_request)
        session.network.request_allowed.connect(timeline.add_allowed_request)
        session.hooks.has_pending_approval = lambda: bool(approvals.list_pending())
        clipboard = RunClipboard(session.events, credentials.build_redactor)
        session.hooks.on_clipboard_report = clipboard.on_report
        # An operator may edit any field, so no secret is guarded during a takeover.
        session.hooks.get_typed_secrets = lambda: (
            () if takeover.is_active else credentials.get_typed_secrets()
        )
        return Run(
            identity=identity,
            settings=self.settings,
            login_name=login_name,
            lifecycle=lifecycle,
            calls=calls,
            session=session,
            proxy=proxy,
            waiter=BrowserWaiter(lifecycle, session, takeover),
            page_closer=PageCloser(session, proxy, limits),
            authorizer=authorizer,
            approvals=approvals,
            grants=grants,
            credentials=credentials,
            clipboard=clipboard,
            snapshots=snapshots,
            screenshots=screenshots,
            downloads=DownloadManager(
                identity, session, self.quarantine_directory, self.released_downloads, self.audit, limits
            ),
            uploads=UploadManager(session, limits),
            upload_sources=self.upload_sources,
            takeover=takeover,
            resume_state=ResumeState(self.checkpoints, identity),
            timeline=timeline,
        )
