"""Gives a page files that are in the sandbox: through a file input, or by dropping them on an element."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from appliance.actions import mouse
from appliance.actions.click_point import find_click_point
from appliance.actions.context import ActionContext
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.core import urls
from appliance.core.errors import FumehoodError
from appliance.snapshot.target_errors import RetryableActionError

FILE_CHOOSER_TIMEOUT_SECONDS = 2
# Copy, link and move, as a file manager offers.
DRAG_OPERATIONS_MASK = 1 | 2 | 16
# The page may show an overlay on `dragenter`, which must then get its own `dragenter` and `dragover`.
DRAG_OVER_COUNT = 2
_WAIT_FOR_CHANGE_FUNCTION = """function () {
  return new Promise((resolve) => {
    for (const target of [window, this])
      for (const type of ["change", "cancel"])
        target.addEventListener(type, () => resolve(), { capture: true, once: true });
  });
}"""


@dataclass(frozen=True)
class FileInput:
    document: Document
    backend_node_id: int
    allows_multiple: bool
    takes_directory: bool

    @classmethod
    async def describe(cls, document: Document, backend_node_id: int) -> Self:
        node = (await document.session.send("DOM.describeNode", backendNodeId=backend_node_id))["node"]
        attribute_names = node.get("attributes", [])[::2]
        return cls(
            document, backend_node_id, "multiple" in attribute_names, "webkitdirectory" in attribute_names
        )

    async def set_files(self, sandbox_paths: list[str]) -> None:
        """Returns once the input has the files. Chromium lists a directory after it has responded."""
        session = self.document.session
        if self.takes_directory:
            node = await session.send(
                "DOM.resolveNode",
                backendNodeId=self.backend_node_id,
                executionContextId=self.document.execution_context_id,
            )
            changed = session.post(
                "Runtime.callFunctionOn",
                objectId=node["object"]["objectId"],
                functionDeclaration=_WAIT_FOR_CHANGE_FUNCTION,
                awaitPromise=True,
            )
        await session.send("DOM.setFileInputFiles", backendNodeId=self.backend_node_id, files=sandbox_paths)
        if self.takes_directory:
            await changed


async def open_file_chooser(context: ActionContext) -> FileInput | None:
    """Clicks the target, and returns the input of the file chooser that this opens."""
    document = context.element.node.document
    await mouse.click_element(context)
    # The click only opens the chooser. A dialog or a navigation now means that no file was uploaded.
    context.committed = False
    await context.wait_until(lambda: context.file_chooser, FILE_CHOOSER_TIMEOUT_SECONDS)
    chooser, context.file_chooser = context.file_chooser, None
    if not chooser:
        return None
    # The upload was authorized for the target's frame, so no other frame may receive the file.
    if "backendNodeId" in chooser and chooser["frameId"] == document.frame_id:
        with suppress(CdpError):
            return await FileInput.describe(document, chooser["backendNodeId"])
    raise make_not_delivered_error(context)


async def list_ancestor_origins(context: ActionContext) -> list[urls.Origin | None]:
    """Returns the other origins that embed the target's frame. Each could move a drop to another frame."""
    document, origins = context.element.node.document, []
    try:
        while document.owner:
            document = document.owner[0]
            origins.append(urls.parse_origin(await document.call("getOrigin")))
    except CdpError as error:
        raise make_not_delivered_error(context) from error
    return [origin for origin in dict.fromkeys(origins) if origin != context.element.policy_element.origin]


async def drop_files(context: ActionContext, sandbox_paths: list[str]) -> None:
    """Raises unless the page takes the files. The error is never retryable: the target has been clicked."""
    try:
        is_taken = await _drag_and_drop(context, sandbox_paths)
    except (RetryableActionError, CdpError) as error:
        # A page may navigate in response to the drop.
        if context.committed and isinstance(error, CdpError):
            return
        raise make_not_delivered_error(context) from error
    if not is_taken:
        raise make_not_delivered_error(context)


async def _drag_and_drop(context: ActionContext, sandbox_paths: list[str]) -> bool:
    document, session = context.element.node.document, context.tab.frames.session
    x, y = await find_click_point(context, "drop")
    data = {"items": [], "files": sandbox_paths, "dragOperationsMask": DRAG_OPERATIONS_MASK}

    def dispatch_event(event_type: str) -> asyncio.Future[dict[str, Any] | None]:
        return session.post("Input.dispatchDragEvent", type=event_type, x=x, y=y, data=data)

    await document.call("startTracking")
    await document.call("watchFileDrop")
    try:
        await dispatch_event("dragEnter")
        for _ in range(DRAG_OVER_COUNT):
            await document.call("waitForAnimationFrame")
            await document.call("takeDragOver")
            await dispatch_event("dragOver")
        # Otherwise the drop would go to another frame, for which the upload was not authorized.
        if not await document.call("takeDragOver"):
            return False
        context.committed = True
        await dispatch_event("drop")
    finally:
        if not context.committed:
            dispatch_event("dragCancel")
    return bool(await document.call("finishFileDrop"))


def make_not_delivered_error(context: ActionContext) -> FumehoodError:
    context.committed = True
    return context.make_target_error({"problem": "no-chooser"})
