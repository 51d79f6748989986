"""A page's frames: their CDP sessions, their current documents and their pending navigations."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import Error, Frame, Page, Request

from appliance.browser import injected_scripts
from appliance.browser.cdp.pipe import CdpError, CdpPipe, CdpSession
from appliance.browser.document import Document
from appliance.browser.hooks import SessionHooks
from appliance.core import urls
from appliance.core.errors import BrowserCommandError
from appliance.core.signals import ChangeNotifier, Signal

DOCUMENT_SCHEMES = ("http:", "https:", "blob:", "about:")
# A requested navigation may never start, for example if the page's Content Security Policy forbids it.
NAVIGATION_START_TIMEOUT_SECONDS = 0.3
RETRY_INTERVAL_SECONDS = 0.005
# A replaced document keeps over 1 MiB until a full collection, which V8 postpones longer as the heap grows.
COMMITS_PER_GARBAGE_COLLECTION = 20
CLIPBOARD_BINDING = "fumehoodClipboard"
"""The function through which `injected/clipboard/reports.js` reports."""
_STATE_EVENTS = (
    "Page.frameRequestedNavigation",
    "Page.frameStartedNavigating",
    "Page.frameNavigated",
    "Page.frameDetached",
    "Page.frameStoppedLoading",
    "Page.navigatedWithinDocument",
    "Page.windowOpen",
    "Page.fileChooserOpened",
)


class FrameTree:
    def __init__(
        self,
        page: Page,
        pipe: CdpPipe,
        apply_emulation: Callable[[CdpSession, bool], Awaitable[None]],
        hooks: SessionHooks,
        changes: ChangeNotifier,
    ) -> None:
        """`apply_emulation` receives each new session, and whether it is that of the top frame."""
        self._get_secrets = lambda: hooks.get_typed_secrets()
        self._hooks = hooks
        self._changes = changes
        self.context_id = ""
        self.file_chooser_opened = Signal[dict[str, Any]]()
        self._pipe = pipe
        self._apply_emulation = apply_emulation
        self._commit_count = 0
        """How many times the top document has been replaced."""
        self.opened_window_count = 0
        self._page = page
        self._world_name = ""
        self.top_frame_id = ""
        self._sessions: dict[str, CdpSession] = {}
        self._frame_ids: dict[Frame, str] = {}
        self._documents_by_frame_id: dict[str, Document] = {}
        self._documents_by_owner: dict[tuple[Document, int], Document] = {}
        self._start_deadlines: dict[str, float] = {}
        """For each frame that has requested a navigation, the time by which it must start."""
        self._navigation_keys: dict[str, str] = {}
        """The request key of each frame's navigation that has started but not committed."""
        page.on("requestfailed", self._on_request_failed)

    async def attach(self) -> None:
        self.top_frame_id = await self._attach_frame(self._page.main_frame)

    @property
    def session(self) -> CdpSession:
        return self._sessions[self.top_frame_id]

    @property
    def sessions(self) -> list[CdpSession]:
        """The page's session, and that of each attached out-of-process frame."""
        return list(self._sessions.values())

    async def get_top_document(self) -> Document:
        """Retries while the document is being replaced."""
        while True:
            with suppress(CdpError):
                return await self._get_or_load_document(self.top_frame_id, self.session, None)
            await asyncio.sleep(RETRY_INTERVAL_SECONDS)

    async def get_child_document(self, parent: Document, element_id: int) -> Document | None:
        """Returns the document in the frame element `element_id`, or None if it has no frame."""
        if (cached := self._documents_by_owner.get((parent, element_id))) and cached.is_alive:
            return cached
        frame_id = (await parent.describe_node(element_id)).get("frameId")
        if frame_id is None:
            return None
        owner = (parent, element_id)
        for attempt in range(2):
            with suppress(CdpError):
                document = await self._get_or_load_document(
                    frame_id, self._sessions.get(frame_id, parent.session), owner
                )
                self._documents_by_owner[owner] = document
                return document
            if not attempt:
                await self._attach_remote_frames()
        raise CdpError

    def list_documents(self) -> list[Document]:
        return [document for document in self._documents_by_frame_id.values() if document.is_alive]

    @property
    def frame_count(self) -> int:
        return len(self._page.frames)

    async def load_unread_documents(self, max_document_count: int) -> None:
        """Loads the documents that no snapshot has read, until the page has `max_document_count` loaded."""
        parents = [await self.get_top_document()]
        for parent in parents:
            with suppress(CdpError):
                for element_id in await parent.call("listFrameElementIds"):
                    if len(self.list_documents()) >= min(self.frame_count, max_document_count):
                        return
                    with suppress(CdpError):
                        if document := await self.get_child_document(parent, element_id):
                            parents.append(document)

    def is_navigating(self, document: Document | None = None) -> bool:
        frame_id = document.frame_id if document else self.top_frame_id
        return frame_id in self._navigation_keys or self._start_deadlines.get(frame_id, 0) > time.monotonic()

    async def wait_for_commit(self) -> None:
        await self._changes.wait_until(lambda: not self.is_navigating())

    def get_navigating_frame_ids(self) -> set[str]:
        return {
            *self._navigation_keys,
            *(frame for frame, deadline in self._start_deadlines.items() if deadline > time.monotonic()),
        }

    async def _get_or_load_document(
        self, frame_id: str, session: CdpSession, owner: tuple[Document, int] | None
    ) -> Document:
        if (cached := self._documents_by_frame_id.get(frame_id)) and cached.is_alive:
            return cached
        commit_count = self._commit_count
        world = await session.send("Page.createIsolatedWorld", frameId=frame_id, worldName=self._world_name)
        # Without Runtime.enable, a binding is added only to the contexts that already exist.
        session.post("Runtime.addBinding", name=CLIPBOARD_BINDING, executionContextName=self._world_name)
        loaded = await session.send(
            "Runtime.evaluate", expression=injected_scripts.LOAD, contextId=world["executionContextId"]
        )
        if "exceptionDetails" in loaded:
            # Page.addScriptToEvaluateOnNewDocument does not apply to a frame's initial empty document.
            loaded = await session.send(
                "Runtime.evaluate",
                expression=injected_scripts.build_isolated_script() + injected_scripts.LOAD,
                contextId=world["executionContextId"],
            )
        # Execution context ids are per process, so after a commit this id may denote the page's main world.
        if frame_id == self.top_frame_id and commit_count != self._commit_count:
            raise CdpError
        if details := loaded.get("exceptionDetails"):
            raise BrowserCommandError(
                f"the page could not be read: {details.get('exception', {}).get('description')}"
            )
        document = self._documents_by_frame_id[frame_id] = Document(
            session,
            frame_id,
            world["executionContextId"],
            loaded["result"]["objectId"],
            owner,
            self._get_secrets,
        )
        return document

    async def _attach_remote_frames(self) -> None:
        for frame in self._page.frames:
            if self._frame_ids.get(frame) not in self._sessions:
                # Only an out-of-process frame has a session of its own.
                with suppress(Error, CdpError):
                    await self._attach_frame(frame)

    async def _attach_frame(self, frame: Frame) -> str:
        session = await self._pipe.attach_to_frame(frame)
        frame_id, self.context_id = session.target_id, session.context_id
        self._sessions[frame_id] = session
        self._frame_ids[frame] = frame_id
        if frame.parent_frame:
            session.detached.connect(lambda: self._on_session_detached(frame, frame_id))
        else:
            # Playwright creates this world in every document. A second one would double that cost.
            self._world_name = self._pipe.get_utility_world_name(frame_id)
        session.on("Page.frameRequestedNavigation", self._on_navigation_requested)
        session.on("Page.frameStartedNavigating", self._on_navigation_started)
        session.on("Page.frameNavigated", lambda event: self._discard_document(event["frame"]["id"]))
        session.on("Page.frameDetached", lambda event: self._discard_document(event["frameId"]))
        session.on("Page.frameStoppedLoading", self._on_loading_stopped)
        session.on("Page.navigatedWithinDocument", self._on_same_document_navigation)
        session.on("Page.windowOpen", self._on_window_opened)
        session.on("Page.fileChooserOpened", self.file_chooser_opened.emit)
        session.on("Runtime.bindingCalled", self._on_binding_called)
        for event_name in _STATE_EVENTS:
            session.on(event_name, self._changes.notify)
        await asyncio.gather(
            session.send("Page.enable"),
            session.send(
                "Page.addScriptToEvaluateOnNewDocument",
                source=injected_scripts.build_isolated_script(),
                worldName=self._world_name,
                runImmediately=True,
            ),
            session.send("Page.setInterceptFileChooserDialog", enabled=True),
            self._apply_emulation(session, frame.parent_frame is None),
        )
        return frame_id

    async def reapply_emulation(self) -> None:
        await self._attach_remote_frames()
        for frame_id, session in list(self._sessions.items()):
            await self._apply_emulation(session, frame_id == self.top_frame_id)

    def _on_session_detached(self, frame: Frame, frame_id: str) -> None:
        self._sessions.pop(frame_id, None)
        self._frame_ids.pop(frame, None)
        self._discard_document(frame_id)
        self._changes.notify()

    def _on_binding_called(self, event: dict[str, Any]) -> None:
        if event["name"] == CLIPBOARD_BINDING:
            self._hooks.on_clipboard_report(event["payload"])

    def _on_navigation_requested(self, event: dict[str, Any]) -> None:
        if event["disposition"] != "currentTab":
            self.opened_window_count += event["disposition"] in ("newTab", "newWindow")
        elif event["url"].startswith("http"):
            self._start_deadlines[event["frameId"]] = time.monotonic() + NAVIGATION_START_TIMEOUT_SECONDS
            asyncio.get_running_loop().call_later(
                NAVIGATION_START_TIMEOUT_SECONDS + 0.001, self._changes.notify
            )

    def _on_navigation_started(self, event: dict[str, Any]) -> None:
        if "samedocument" not in event["navigationType"].lower() and event["url"].startswith(
            DOCUMENT_SCHEMES
        ):
            self._navigation_keys[event["frameId"]] = urls.compute_request_key(event["url"])
        self._start_deadlines.pop(event["frameId"], None)

    def _on_request_failed(self, request: Request) -> None:
        """While a child frame is loading, no other event reports that a navigation has failed."""
        if request.is_navigation_request():
            while request.redirected_from:
                request = request.redirected_from
            self._navigation_keys = {
                frame: key
                for frame, key in self._navigation_keys.items()
                if key != urls.compute_request_key(request.url)
            }
            self._changes.notify()

    def _on_loading_stopped(self, event: dict[str, Any]) -> None:
        self._navigation_keys.pop(event["frameId"], None)

    def _on_same_document_navigation(self, event: dict[str, Any]) -> None:
        self._start_deadlines.pop(event["frameId"], None)

    def _on_window_opened(self, _: object) -> None:
        self.opened_window_count += 1

    def _discard_document(self, frame_id: str) -> None:
        self._start_deadlines.pop(frame_id, None)
        self._navigation_keys.pop(frame_id, None)
        if frame_id == self.top_frame_id:
            self._commit_count += 1
            if self._commit_count % COMMITS_PER_GARBAGE_COLLECTION == 0 and frame_id in self._sessions:
                self._sessions[frame_id].post("HeapProfiler.collectGarbage")
        if document := self._documents_by_frame_id.pop(frame_id, None):
            document.is_replaced = True
            self._documents_by_frame_id = {
                key: cached for key, cached in self._documents_by_frame_id.items() if cached.is_alive
            }
            self._documents_by_owner = {
                key: cached for key, cached in self._documents_by_owner.items() if cached.is_alive
            }
