"""Replaces and selects text in editors, which may indent or complete input and draw only some lines."""

import itertools
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from appliance.actions.context import ActionContext
from appliance.browser import keyboard_input

type EditorKind = Literal["contenteditable", "scripted", "terminal"]
"""A scripted editor has a hidden textarea or an EditContext, and maintains its own text and selection."""

# The most lines by which PageDown is assumed to move, until that is measured.
MAX_PAGE_LINES = 80
UNVERIFIED_INPUT_NOTES = {
    "reformatted": "the editor reformatted the text. Check its value",
    "drawn-only": "the editor draws the text, but its whitespace and undrawn lines could not be verified",
    "drawn-differently": "the editor took the text, but now draws something else. Check its value",
    "unreadable": "the editor's text cannot be read, so the input was not verified. Take a screenshot",
    "not-shown": "the keys were sent, but the editor does not show the text. Check their effect",
    "paste-intercepted": "the page read the paste, but the field does not have it. Check its effect",
    "hidden-field": "the focused field is not visible. Check that the page shows the text",
}
"""By the reason that `verifyTextInput` or `verifyPaste` reports."""


@dataclass
class EditorInput:
    """Sends input to the target of `context`, on which the in-page script has called `startEditorInput`."""

    context: ActionContext
    kind: EditorKind

    async def replace_text(self, text: str, is_long: bool) -> None:
        """Tries another input method if the first alters `text`. `verifyTextInput` reports the result."""
        if self.kind != "contenteditable":
            await self._paste_then_insert(text)
        elif is_long:
            await self._paste_or_assign(text)
        else:
            await self._insert_then_paste(text)

    async def _paste_or_assign(self, text: str) -> None:
        await self._set_selection("all")
        is_pasted = await self._paste_text(text)
        if not (is_pasted and await self._has_text(text)):
            await self._insert_text((await self._call_page("assignEditorLines", text))["remainder"])
            await self._has_text(text)

    async def _insert_then_paste(self, text: str) -> None:
        """Inserts first, since a rich-text editor may turn pasted text into links or lists."""
        await self._insert_text(text)
        if await self._has_text(text) or not text:
            return
        await self._set_selection("all")
        if await self._paste_text(text):
            await self._has_text(text)
        else:
            await self._set_selection("end")

    async def _paste_then_insert(self, text: str) -> None:
        await self._set_selection("all")
        is_pasted = await self._paste_text(text)
        if not is_pasted:
            await self._insert_text(text)
        # If the editor reports no text, it may have no selection either, and would get the text twice.
        if await self._has_text(text) is False and is_pasted:
            await self._set_selection("all")
            await self._insert_text(text)
            await self._has_text(text)

    async def prepare_typing(self) -> None:
        """Arms the guard for the keys that follow. A terminal's caret is not moved."""
        if self.kind != "terminal":
            await self._set_selection("end")
        await self._arm_guard()

    async def select_text(self, request: dict[str, Any]) -> None:
        """Selects with the arrow keys, which reach the lines that are not drawn too."""
        if request["text"] is None:
            await self._set_selection("all")
        else:
            await self._select_span(request)
        if request["caret"]:
            await self._press_key("ArrowLeft" if request["caret"] == "start" else "ArrowRight")

    async def _select_span(self, request: dict[str, Any]) -> None:
        await self._set_selection("all")
        try:
            distance = await self._call_page("planEditorSelection", request)
        finally:
            # If the text is missing, the next key must not replace everything.
            await self._press_key("Control+Home")
        await self._move_by_characters("", await self._move_by_lines(distance), self._measure_caret_distance)
        await self._move_by_characters("Shift+", distance["length"], self._measure_selection_distance)
        await self._call_page("verifyEditorSelection")

    async def _move_by_lines(self, distance: dict[str, int]) -> int:
        """Measures each move, since lines may be wrapped or folded. Returns the remaining character count."""
        page_line_count = MAX_PAGE_LINES
        while (line_count := distance["lines"]) > 0:
            page_count = page_line_count and line_count // page_line_count
            await self._press_key("PageDown" if page_count else "ArrowDown", page_count or line_count)
            previous_distance, distance = distance, await self._measure_caret_distance()
            if page_count:
                # The margin keeps the next move from passing the line.
                page_line_count = math.ceil(1.25 * max(line_count - distance["lines"], 0) / page_count)
            elif distance["characters"] >= previous_distance["characters"]:
                break
        return distance["characters"]

    async def _move_by_characters(
        self, modifier: str, character_count: int, measure_distance: Callable[[], Awaitable[dict[str, int]]]
    ) -> None:
        """Measures each move, since one key press may pass a whole indentation level or a fold."""
        divisor = 1
        while character_count:
            press_count = max(abs(character_count) // divisor, 1)
            await self._press_key(
                modifier + ("ArrowRight" if character_count > 0 else "ArrowLeft"), press_count
            )
            previous_count, character_count = character_count, (await measure_distance())["characters"]
            has_overshot = previous_count * character_count < 0
            is_unreachable = press_count == 1 if has_overshot else abs(character_count) >= abs(previous_count)
            if is_unreachable:
                self.context.raise_on_problem({"problem": "no-selection"})
            divisor *= 2 if has_overshot else 1

    async def _measure_caret_distance(self) -> dict[str, int]:
        await self._press_key("Control+Shift+Home")
        distance: dict[str, int] = await self._call_page("getDistanceToSpan", True)
        await self._press_key("ArrowRight")
        return distance

    async def _measure_selection_distance(self) -> dict[str, int]:
        distance: dict[str, int] = await self._call_page("getDistanceToSpanEnd")
        return distance

    async def _has_text(self, text: str) -> bool | None:
        """Returns None if the editor reports no text. Leaves the caret at the end."""
        if self.kind == "contenteditable" and (await self._call_page("compareDrawnText", text))["isEqual"]:
            if "\n" in text:
                # After it has inserted paragraphs, Chromium may leave the caret inside the last one.
                await self._set_selection("end")
            return True
        await self._call_page("waitForEditorChange")
        await self._set_selection("all")
        is_equal: bool | None = (await self._call_page("compareCopiedText", text))["isEqual"]
        await self._set_selection("end")
        return is_equal

    async def _set_selection(self, extent: Literal["all", "end"]) -> None:
        # A block editor extends Control+a to its other blocks, so a contenteditable element does not get it.
        await self._call_page("setEditorSelection", extent)
        if self.kind == "scripted":
            await self._press_key("Control+a" if extent == "all" else "Control+End")

    async def _paste_text(self, text: str) -> bool:
        """Returns whether the editor handled the event."""
        return bool(text) and (await self._call_page("pasteIntoEditor", text))["isHandled"]

    async def _insert_text(self, text: str) -> None:
        await self._arm_guard()
        await keyboard_input.replace_selection(self.context.tab.frames.session, text)
        await self.context.confirm_input()

    async def _press_key(self, shortcut: str, count: int = 1) -> None:
        for batch in itertools.batched(range(count), keyboard_input.BATCH_SIZE, strict=False):
            await self._arm_guard()
            await keyboard_input.dispatch_editing_key(self.context.tab.frames.session, shortcut, len(batch))
            await self.context.confirm_input()
            self.context.last_progress_time = time.monotonic()

    async def _arm_guard(self) -> None:
        self.context.guarded_documents.append(self.context.element.node.document)
        await self._call_page("guardEditorInput")

    async def _call_page(self, method: str, *arguments: object) -> Any:
        document = self.context.element.node.document
        return self.context.raise_on_problem(await document.call(method, *arguments))
