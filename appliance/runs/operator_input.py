"""Sends an operator's mouse and keyboard input to a run that they have taken over.

Invariant: a gesture starts only after the previous one has reached the page. If one fails, the rest of its
request is discarded, so that Enter never submits a part of a text.
"""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Literal

from playwright.async_api import Error
from pydantic import Field

from appliance.browser import keyboard_input
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.tab import Tab
from appliance.core import tasks
from appliance.core.api_model import ApiModel
from appliance.core.errors import FumehoodError, OperationTimeoutError, StateError
from appliance.runs import native_pickers
from appliance.runs.run import Run
from appliance.runs.takeover import Takeover
from appliance.snapshot import targets

GESTURE_TIMEOUT_SECONDS = 15
READ_FIELD_TIMEOUT_SECONDS = 2
# Chromium lays a field out again after each inserted line. A batch ends before a line break, since a
# single-line field drops a trailing one.
_PASTE_BATCH = re.compile(r"(?:\n?[^\n]*+){1,50}")
_DIALOG_RESPONSES = ("accept", "dismiss")


class Gesture(ApiModel):
    type: Literal[
        "move", "down", "up", "wheel", "key", "text", "paste", "pick", "back", "page", "accept", "dismiss"
    ]
    x: float = Field(0, allow_inf_nan=False)
    y: float = Field(0, allow_inf_nan=False)
    """In CSS pixels of the viewport. For `wheel`, the distance to scroll."""
    clicks: int = Field(1, ge=1, le=3)
    text: str = Field("", max_length=10_000)
    """A key such as Shift+Tab, text to enter, a picker's value, a page id, or the response to a prompt."""
    page_id: str | None = Field(None, max_length=20)
    """The page that the operator saw, so that a new popup gets none of its input. Default: active page."""


async def send_gestures(run: Run, gestures: list[Gesture], operator_name: str) -> None:
    takeover = run.takeover.require_controlled_by(operator_name)
    run.takeover.reset_idle_timeout()
    async with takeover.input_lock:
        for gesture in chain.from_iterable(map(_split_gesture, gestures)):
            if run.takeover.current is not takeover:
                raise StateError("the takeover has ended, so the remaining input was discarded.")
            if tab := _find_receiving_tab(run, gesture):
                await _deliver_gesture(run, takeover, tab, gesture)


async def close_open_picker(run: Run) -> None:
    """Closes a picker that the agent left open, which the live view would show but could not operate."""
    with suppress(CdpError, FumehoodError, TimeoutError):
        async with asyncio.timeout(READ_FIELD_TIMEOUT_SECONDS), run.takeover.require_ready().input_lock:
            if picker := await native_pickers.find_open_picker(run.tabs.get(None)):
                await picker.close()


def _split_gesture(gesture: Gesture) -> Iterator[Gesture]:
    """Splits a text into batches, so that the timeout does not depend on its length.

    A short paste is typed too, for a code with one input per digit. A line break is not: it would be Enter.
    """
    is_short_line = len(gesture.text) <= keyboard_input.UNBATCHED_KEY_COUNT and gesture.text.isprintable()
    if gesture.type == "text" or (gesture.type == "paste" and is_short_line):
        for batch in keyboard_input.split_into_batches(gesture.text):
            yield gesture.model_copy(update={"type": "text", "text": batch})
    elif gesture.type == "paste":
        for batch in filter(None, _PASTE_BATCH.findall(gesture.text)):
            yield gesture.model_copy(update={"text": batch})
    else:
        yield gesture


def _find_receiving_tab(run: Run, gesture: Gesture) -> Tab | None:
    """Returns None for pointer movement that cannot be delivered, since its loss changes nothing."""
    if gesture.type in ("page", *_DIALOG_RESPONSES):
        return run.tabs.get(None)
    if gesture.page_id and gesture.page_id not in run.tabs.by_id:
        if gesture.type in ("move", "up", "wheel"):
            return None
        raise StateError("that page has closed, so the remaining input was discarded.")
    # A button that was pressed before the dialog opened must still be released.
    if run.tabs.dialogs and gesture.type != "up":
        if gesture.type in ("move", "wheel"):
            return None
        raise StateError("a dialog is open, so the remaining input was discarded.", "Accept or dismiss it.")
    return run.tabs.get(gesture.page_id)


async def _deliver_gesture(run: Run, takeover: Takeover, tab: Tab, gesture: Gesture) -> None:
    sending = tasks.start_task(_send_gesture(run, takeover, tab, gesture))
    # Chromium does not acknowledge input that opens a dialog until the dialog closes.
    blockers = [] if gesture.type in _DIALOG_RESPONSES else [run.tabs.dialog_opened]
    # The navigation of `back` may be slow, or pending approval.
    timeout_seconds = READ_FIELD_TIMEOUT_SECONDS if gesture.type == "back" else GESTURE_TIMEOUT_SECONDS
    interruptions: list[asyncio.Future[Any]] = [*blockers, tab.ended]
    await tasks.wait_for_first(sending, *interruptions, timeout_seconds=timeout_seconds)
    if sending.done():
        if isinstance(error := sending.exception(), FumehoodError):
            raise error
    elif gesture.type != "back" and not any(future.done() for future in interruptions):
        sending.cancel()
        raise OperationTimeoutError(
            f"the page did not respond within {GESTURE_TIMEOUT_SECONDS} s,"
            " so the remaining input was discarded.",
            "Check what it has received.",
        )


async def _send_gesture(run: Run, takeover: Takeover, tab: Tab, gesture: Gesture) -> None:
    await asyncio.shield(tab.attached)
    match gesture.type:
        case "move":
            await tab.page.mouse.move(gesture.x, gesture.y)
        case "down" | "up":
            await _send_button(takeover, tab, gesture)
        case "wheel":
            await tab.page.mouse.wheel(gesture.x, gesture.y)
        case "key" | "text" | "paste":
            await _send_keys(tab, gesture)
            await _record_focused_password(run, tab)
        case "pick":
            if not (picker := await native_pickers.find_open_picker(tab)):
                raise StateError("the page's picker has closed.", "Open it again.")
            await picker.set_value(gesture.text)
        case "back":
            await tab.page.go_back(wait_until="commit")
        case "page":
            run.tabs.select(run.tabs.get(gesture.text))
        case "accept" | "dismiss":
            await run.tabs.answer_dialog(gesture.type == "accept", gesture.text or None)


async def _send_button(takeover: Takeover, tab: Tab, gesture: Gesture) -> None:
    """A click while a picker is open only closes it, since it would land on the control beneath."""
    if gesture.type == "down":
        picker = await native_pickers.find_open_picker(tab)
        takeover.is_click_discarded = picker is not None
        if picker:
            await picker.close()
    if not takeover.is_click_discarded:
        mouse = tab.page.mouse
        await mouse.move(gesture.x, gesture.y)
        await (mouse.down if gesture.type == "down" else mouse.up)(click_count=gesture.clicks)


async def _send_keys(tab: Tab, gesture: Gesture) -> None:
    if gesture.type == "text":
        await keyboard_input.dispatch_keys(tab.frames.session, gesture.text)
    elif gesture.type == "paste":
        await keyboard_input.replace_selection(tab.frames.session, gesture.text)
    else:
        with suppress(Error):
            await tab.page.keyboard.press(gesture.text)


async def _record_focused_password(run: Run, tab: Tab) -> None:
    # A navigating page runs none of our scripts.
    if tab.frames.is_navigating():
        return
    with suppress(CdpError, FumehoodError, TimeoutError):
        async with asyncio.timeout(READ_FIELD_TIMEOUT_SECONDS):
            focused = await targets.resolve_focused(tab.frames)
            node = focused.node
            if text := (await node.document.call("readSecretValue", node.id, None)).get("text"):
                run.credentials.record_operator_password(
                    (node.document, node.id), text, focused.policy_element.origin
                )
