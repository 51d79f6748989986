"""The state of one action while it runs, and its calls to the in-page script."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from appliance.actions.idle_report import IdleReport
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.browser.network_monitor import ActionTraffic
from appliance.browser.tab import Tab
from appliance.core import tasks
from appliance.core.errors import FumehoodError
from appliance.core.text import quote_json, truncate_text
from appliance.policy import models
from appliance.runs.downloads import Download
from appliance.runs.run import Run
from appliance.snapshot import target_errors
from appliance.snapshot.targets import ResolvedTarget

type VerificationCall = list[object] | None
"""The name and the arguments of an in-page call."""
type ApprovedSubjects = tuple[tuple[object, object], ...]
"""Each action or file that an approver has approved, with the location at which it was approved."""


@dataclass
class ActionContext:
    run: Run
    tab: Tab
    is_first_step: bool
    """No earlier step of this call has changed the page."""
    timeout_seconds: float = 0
    approved: ApprovedSubjects = ()
    get_verification_call: Callable[[], VerificationCall] = lambda: None

    resolved: ResolvedTarget | None = None
    document: Document | None = None
    """The document that receives the input."""
    related_documents: list[Document] = field(default_factory=list)
    """The page's other documents, in which the input may start work through messages."""
    destination: str | None = None
    leaves_labels: bool = False
    """An approver has let the action navigate to `destination`, which the token's labels close."""
    approved_key: str | None = None
    """The request key of that navigation, once it has succeeded."""
    paste: models.Paste | None = None
    credential: models.Credential | None = None
    position: models.Position | None = None

    committed: bool = False
    """The last input has been sent, so a dialog or a navigation from now on is the action's effect."""
    guarded_documents: list[Document] = field(default_factory=list)
    early_idle_report: IdleReport | None = None
    """The page's report, if it was already idle when the last input was confirmed."""
    idle_reports: list[IdleReport] = field(default_factory=list)
    """The latest report of the input's document or its successor, then those of related documents."""
    may_have_written: bool = False
    has_used_worker: bool = False
    download_keys: list[str] = field(default_factory=list)
    """The request keys of the URLs that links have asked to download."""
    last_progress_time: float | None = None
    """When the action last completed a part of its input. Restarts the default timeout."""

    traffic: ActionTraffic = field(default_factory=ActionTraffic)
    downloads: list[Download] = field(default_factory=list)
    file_chooser: dict[str, Any] | None = None
    """The last Page.fileChooserOpened event."""
    popup_error: FumehoodError | None = None

    result: dict[str, Any] = field(default_factory=dict)
    """Fields for the reply."""
    image: str | None = None
    """A PNG in base64."""
    is_pending_approval: bool = False
    """The action, or a request without which it has no effect, is pending approval."""
    is_done: bool = True

    @property
    def element(self) -> ResolvedTarget:
        assert self.resolved
        return self.resolved

    def may_have_caused_write(self, request_key: str) -> bool:
        is_from_worker = request_key not in self.traffic.document_write_keys
        return self.may_have_written or (self.has_used_worker and is_from_worker)

    def on_download(self, download: Download) -> None:
        # One more than the limit is kept, so that the action reports the limit's error.
        if len(self.downloads) <= self.run.limits.max_downloads:
            self.downloads.append(download)

    def on_file_chooser(self, event: dict[str, Any]) -> None:
        self.file_chooser = event

    def on_popup_rejected(self, error: FumehoodError) -> None:
        self.popup_error = error

    async def wait_until(self, predicate: Callable[[], object], timeout_seconds: float | None = None) -> None:
        """`predicate` may read only state whose changes notify `BrowserSession.changes`."""
        await self.run.session.changes.wait_until(predicate, timeout_seconds)

    async def call_on_element(self, method: str, *arguments: object, check_signature: bool = True) -> Any:
        """With `check_signature`, raises if the element is no longer the one that policy evaluated."""
        node = self.element.node
        signature = node.signature if check_signature else None
        return self.raise_on_problem(await node.document.call(method, node.id, signature, *arguments))

    async def call_with_guard(self, method: str, *arguments: object) -> Any:
        """Calls a `method` that scrolls to the element and arms the input guard on it."""
        self.guarded_documents.append(self.element.node.document)
        report = await self.call_on_element(method, *arguments)
        if report["scrolled"] and self.is_first_step:
            await self.run.snapshots.extend_baseline(self.tab)
        return report

    async def call_on_field(self, method: str, *arguments: object) -> Any:
        """As `call_with_guard`, but first checks the frames: keyboard input could reach a hidden one."""
        document = self.element.node.document
        while document.owner:
            document, frame_element = document.owner
            self.raise_on_problem(await document.call("checkFrameActionable", frame_element, None))
        return await self.call_with_guard(method, *arguments)

    def raise_on_problem(self, report: Any) -> Any:
        """Returns an in-page `report`, unless it names a problem."""
        if "problem" in report:
            raise self.make_target_error(report)
        return report

    def make_target_error(self, report: dict[str, Any]) -> FumehoodError:
        subject, covering = describe_target(self.resolved) if self.resolved else "the page", ""
        if "by" in report:
            covering = describe_target(
                ResolvedTarget.from_description(self.element.node.document, report["by"])
            )
        return target_errors.make_target_error(subject, report, covering)

    async def confirm_input(self, is_last: bool = False) -> None:
        """Disarms the guard, and raises unless the input reached the element."""
        outcomes = await self.disarm_guard(
            with_report=is_last and {*self.guarded_documents} == {self.document}
        )
        if "missed" in outcomes:
            self.committed = False
            raise self.make_target_error({"problem": "missed"})
        if outcomes[0] in ("slipped", "displaced", "unseen"):
            raise self.make_target_error({"problem": outcomes[0]})

    async def disarm_guard(self, with_report: bool = False) -> list[str]:
        """Returns each guarded document's outcome. `with_report` also fetches `early_idle_report`."""
        documents, self.guarded_documents = dict.fromkeys(self.guarded_documents), []
        return await asyncio.gather(
            *(self._get_guard_outcome(document, with_report) for document in documents)
        )

    async def _get_guard_outcome(self, document: Document, with_report: bool) -> str:
        """A document that the input has navigated responds late or never, and the input has then landed."""
        frames, disarming = self.tab.frames, tasks.start_task(self._disarm(document, with_report))
        disarming.add_done_callback(self.run.session.changes.notify)
        await self.wait_until(
            lambda: disarming.done() or frames.is_navigating(document) or frames.is_navigating()
        )
        with suppress(CdpError, asyncio.InvalidStateError):
            return str(disarming.result())
        return "landed"

    async def _disarm(self, document: Document, with_report: bool) -> object:
        if not with_report:
            return await document.call("disarmGuard")
        report = await document.call("finishInput", self.get_verification_call())
        self.early_idle_report = report["settled"] and IdleReport.model_validate(report["settled"])
        return report["outcome"]


def describe_target(target: ResolvedTarget) -> str:
    node = target.node
    name = node.name or (node.text if node.role == "generic" else "")
    return f"{node.role} {quote_json(truncate_text(name, 100))}" if name else f"the {node.role}"
