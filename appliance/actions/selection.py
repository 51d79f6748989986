"""The `select` action, for native lists and for ARIA comboboxes and listboxes."""

import asyncio
import time
from dataclasses import replace
from typing import Any, override

from appliance.actions.authorization import authorize_related_element
from appliance.actions.base import Action
from appliance.actions.context import ActionContext, VerificationCall
from appliance.actions.keyboard import Fill
from appliance.actions.mouse import change_native_selection, click_element
from appliance.browser.mouse_input import Modifier
from appliance.core.errors import TargetError
from appliance.snapshot.target_errors import RetryableActionError
from appliance.snapshot.targets import ResolvedTarget, Target

POPUP_TIMEOUT_SECONDS = 0.5
# A filter may be debounced, and may then query a server.
OPTION_TIMEOUT_SECONDS = 2
POLL_INTERVAL_SECONDS = 0.03
MAX_SCROLL_PAGES = 500
_MISSING_OPTION_PROBLEMS = ("no-listbox", "no-option")


class Select(Action):
    """by value or label"""

    name = "select"
    effect = "input"

    target: Target
    values: list[str]

    _is_native: bool = True

    @override
    async def perform(self, context: ActionContext) -> None:
        widget = await context.call_on_element("startAriaSelection", self.values)
        self._is_native = widget["isNative"]
        if self._is_native:
            return await change_native_selection(context, "selectOptions", self.values)
        try:
            await _AriaSelector(context, widget["isListbox"]).select_values(self.values)
        except RetryableActionError as error:
            if context.last_progress_time is None:
                raise
            # The page has received input, so the action must not start again.
            raise TargetError(error.reason, error.remediation) from None
        return None

    @override
    def get_verification_call(self) -> VerificationCall:
        return ["verifySelection" if self._is_native else "verifyAriaSelection"]


class _AriaSelector:
    """Opens, filters and scrolls a list and clicks its options, with trusted input."""

    def __init__(self, context: ActionContext, is_listbox: bool) -> None:
        self._context = context
        self._document = context.element.node.document
        self._is_listbox = is_listbox

    async def select_values(self, values: list[str]) -> None:
        for value in dict.fromkeys(values):
            self._context.committed = False
            if "id" in (option := await self._find_option(value)):
                await self._click_option(option)
        while "id" in (option := await self._find_unexpected_option()):
            await self._click_option(option)
        self._context.committed = True

    async def _find_option(self, value: str) -> dict[str, Any]:
        report = await self._poll_option(value, 0)
        if report.get("problem") == "no-listbox":
            report = await self._open_popup(value)
        if _is_missing(report) and "id" in (field := await self._document.call("findFilterField")):
            await self._set_filter(field["id"], value)
            if _is_missing(filtered := await self._poll_option(value, OPTION_TIMEOUT_SECONDS)):
                await self._set_filter(field["id"], field["value"])
            report = report if filtered.get("problem") == "no-listbox" else filtered
        elif _is_missing(report):
            report = await self._scroll_to_option(value)
        return dict(self._context.raise_on_problem(report))

    async def _find_unexpected_option(self) -> dict[str, Any]:
        report = await self._poll_option(None, 0)
        return await self._open_popup(None) if report.get("problem") == "no-listbox" else report

    async def _open_popup(self, value: str | None) -> dict[str, Any]:
        context = self._context
        # The widget's name may include its value, which an earlier option has changed.
        widget = (
            await self._create_context(context.element.node.id) if context.last_progress_time else context
        )
        await self._click_element(widget)
        report = await self._poll_option(value, POPUP_TIMEOUT_SECONDS, ("no-listbox",))
        if report.get("problem") == "no-listbox" and "id" not in await self._document.call("findFilterField"):
            report = await self._poll_option(value, OPTION_TIMEOUT_SECONDS, ("no-listbox",))
        return report

    async def _poll_option(
        self,
        value: str | None,
        timeout_seconds: float,
        transient_problems: tuple[str, ...] = _MISSING_OPTION_PROBLEMS,
    ) -> dict[str, Any]:
        deadline = time.monotonic() + timeout_seconds
        while True:
            report: dict[str, Any] = await self._document.call("findNextOption", value)
            if report.get("problem") not in transient_problems or time.monotonic() >= deadline:
                return report
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    async def _scroll_to_option(self, value: str) -> dict[str, Any]:
        """A virtual list renders only the options near its scroll position."""
        for page_index in range(MAX_SCROLL_PAGES):
            if not await self._document.call("scrollListbox", page_index == 0) and page_index:
                break
            await self._document.call("waitForAnimationFrame")
            if not _is_missing(report := await self._poll_option(value, 0)):
                return report
            self._context.last_progress_time = time.monotonic()
        return await self._poll_option(value, POPUP_TIMEOUT_SECONDS)

    async def _set_filter(self, field_id: int, text: str) -> None:
        field_context = await self._create_context(field_id)
        await self._authorize(field_context)
        # Without `prepare`, `Fill` treats a secret reference as plain text.
        await Fill(target=Target(css=":focus"), text=text).perform(field_context)
        self._context.last_progress_time = time.monotonic()

    async def _click_option(self, option: dict[str, Any]) -> None:
        option_context = await self._create_context(option["id"])
        await self._authorize(option_context)
        # Without Control, some multi-select lists replace their selection.
        modifiers: list[Modifier] = ["Control"] if option["isMultiple"] and self._is_listbox else []
        # A dialog or a navigation from now on is the selection's effect.
        self._context.committed = True
        try:
            await self._click_element(option_context, modifiers)
        except TargetError:
            self._context.committed = False
            raise
        await self._document.call("waitForAnimationFrame")

    async def _click_element(self, context: ActionContext, modifiers: list[Modifier] | None = None) -> None:
        """Retries, because a popup may still be moving or fading in."""
        deadline = time.monotonic() + (OPTION_TIMEOUT_SECONDS if self._context.last_progress_time else 0)
        element_context = replace(context, guarded_documents=[])
        while True:
            try:
                await click_element(element_context, modifiers=modifiers or ())
                break
            except RetryableActionError:
                await element_context.disarm_guard()
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
        self._context.last_progress_time = time.monotonic()

    async def _create_context(self, element_id: int) -> ActionContext:
        description = self._context.raise_on_problem(
            await self._document.call("describeElement", element_id, None)
        )
        resolved = ResolvedTarget.from_description(self._document, description)
        return replace(self._context, resolved=resolved, guarded_documents=[], is_first_step=False)

    async def _authorize(self, related_context: ActionContext) -> None:
        if related_context.element.node.id != self._context.element.node.id:
            await authorize_related_element(self._context, Select.name, related_context)


def _is_missing(report: dict[str, Any]) -> bool:
    return report.get("problem") in _MISSING_OPTION_PROBLEMS
