"""Actions that click, hover, drag and scroll."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self, override

from pydantic import Field, model_validator

from appliance.actions.authorization import authorize_related_element
from appliance.actions.base import Action
from appliance.actions.click_point import find_click_point
from appliance.actions.context import ActionContext, VerificationCall
from appliance.browser import mouse_input
from appliance.browser.document import Document
from appliance.browser.mouse_input import Button, Modifier
from appliance.core.errors import FumehoodError
from appliance.policy.models import Position
from appliance.snapshot import targets
from appliance.snapshot.targets import Target

DRAG_THRESHOLD_PIXELS = 8
HOVER_FRAME_COUNT = 2


async def click_element(
    context: ActionContext,
    button: Button = "left",
    click_count: int = 1,
    modifiers: Sequence[Modifier] = (),
    is_last: bool = False,
) -> None:
    """Clicks the resolved target. `is_last` means that the action sends no further input."""
    x, y = await find_click_point(context)
    if context.position:
        await _hover_graphic(context, x, y)
    context.committed = True
    await mouse_input.dispatch_click(context.tab.frames.session, x, y, button, click_count, modifiers)
    await context.confirm_input(is_last)


async def _hover_graphic(context: ActionContext, x: float, y: float) -> None:
    """A graphic's script finds what is under the pointer when it renders, so a press must follow that."""
    await context.tab.page.mouse.move(x, y)
    for _ in range(HOVER_FRAME_COUNT):
        await context.element.node.document.call("waitForAnimationFrame")


async def change_native_selection(context: ActionContext, method: str, *arguments: object) -> None:
    """The in-page `method` changes the selection itself, so a dialog or a navigation follows the change."""
    context.committed = True
    try:
        await context.call_on_field(method, *arguments)
    except FumehoodError:
        context.committed = False
        raise


async def _set_position(context: ActionContext, position: Position | None) -> None:
    """Raises unless `position` is None, or lies in a target that is a canvas, an image or an SVG."""
    if position:
        await context.call_on_element("checkPosition", position.model_dump())
    context.position = position


class PointerAction(Action):
    effect = "input"

    target: Target
    position: Position | None = None

    @override
    async def prepare(self, context: ActionContext) -> None:
        await _set_position(context, self.position)


class Click(PointerAction):
    """position: px in a canvas, img or svg"""

    name = "click"

    button: Button = "left"
    click_count: int = Field(1, ge=1, le=3)
    modifiers: list[Modifier] = Field([], max_length=4)

    _is_dropdown_option: bool = False

    @override
    def get_verification_call(self) -> VerificationCall:
        return ["verifySelection"] if self._is_dropdown_option else None

    @override
    async def perform(self, context: ActionContext) -> None:
        if context.element.node.role == "option":
            state = await context.call_on_element("inspectNativeOption")
            self._is_dropdown_option = state["isInDropdown"]
            if self._is_dropdown_option:
                # Chromium draws a dropdown outside the page, where mouse events cannot reach its options.
                if state["isOpen"]:
                    await context.tab.page.keyboard.press("Escape")
                return await change_native_selection(context, "selectNativeOption")
        keyboard = context.tab.page.keyboard
        try:
            for key in self.modifiers:
                await keyboard.down(key)
            await click_element(
                context, self.button, self.click_count, self.modifiers, is_last=not self.modifiers
            )
        finally:
            for key in self.modifiers:
                await keyboard.up(key)


class Hover(PointerAction):
    name = "hover"

    @override
    async def perform(self, context: ActionContext) -> None:
        x, y = await find_click_point(context, "hover")
        context.committed = True
        await context.tab.page.mouse.move(x, y)
        await context.confirm_input()


class Drag(PointerAction):
    name = "drag"

    to: Target
    to_position: Position | None = None

    @override
    async def perform(self, context: ActionContext) -> None:
        mouse, frames = context.tab.page.mouse, context.tab.frames
        # The drop target has its own context, and no input guard is armed on it.
        drop_context = replace(
            context,
            resolved=await targets.resolve_target(frames, context.run.snapshots.refs, self.to),
            guarded_documents=[],
        )
        context.run.snapshots.report_changed_surroundings(self.to, drop_context.element)
        await _set_position(drop_context, self.to_position)
        is_same_origin = drop_context.element.policy_element.origin == context.element.policy_element.origin
        if self.to_position or not is_same_origin:
            await authorize_related_element(context, self.name, drop_context)
        await find_click_point(drop_context, "drop")
        await context.call_on_element("watchDrag")
        x, y = await find_click_point(context)
        await (_hover_graphic(context, x, y) if self.position else mouse.move(x, y))
        await mouse.down()
        try:
            await context.confirm_input()
            # Pages start a drag only after the mouse has moved a minimum distance. A drawing tool would draw
            # that detour, so a drag between two positions is a straight line.
            if not (self.position and self.to_position):
                await mouse.move(x + DRAG_THRESHOLD_PIXELS, y + DRAG_THRESHOLD_PIXELS, steps=2)
            top_document = await frames.get_top_document()
            await top_document.call("waitForAnimationFrame")
            drop_point = await find_click_point(drop_context, "drop", is_dragging=True)
            await mouse.move(*drop_point, steps=5)
            await top_document.call("waitForAnimationFrame")
            await mouse.move(*drop_point)
            context.committed = True
        finally:
            if not context.committed:
                await context.tab.page.keyboard.press("Escape")
                await mouse.move(x, y)
                # Releasing the button at the start point would otherwise produce a click.
                await context.call_on_element("suppressClick", check_signature=False)
                context.guarded_documents.append(context.element.node.document)
            await mouse.up()

    @override
    def get_verification_call(self) -> VerificationCall:
        return ["verifyDrag"]


class Check(Action):
    name = "check"
    effect = "input"
    expected_state: ClassVar[str] = "true"

    target: Target

    @override
    async def perform(self, context: ActionContext) -> None:
        state = await context.call_on_element("inspectCheckable")
        if state["checked"] == self.expected_state:
            return
        if state["radio"] and self.expected_state == "false":
            raise context.make_target_error({"problem": "radio"})
        if state["checked"] == "mixed":
            # An indeterminate checkbox may need two clicks to reach the expected state.
            await click_element(context)
            if await context.element.node.document.call("getCurrentCheckedState") in (
                self.expected_state,
                "mixed",
                None,
            ):
                return
            context.committed = False
        await click_element(context, is_last=True)

    @override
    def get_verification_call(self) -> VerificationCall:
        return ["verifyChecked", self.expected_state]


class Uncheck(Check):
    name = "uncheck"
    expected_state = "false"


class Scroll(Action):
    """to target, or by px in page or target"""

    name = "scroll"
    effect = "move"
    waits_for_frame = True

    target: Target | None = None
    direction: Literal["up", "down", "left", "right"] | None = None
    amount: float | None = Field(None, gt=0, le=10_000_000)

    @model_validator(mode="after")
    def _set_default_direction(self) -> Self:
        if self.direction is None and (self.target is None or self.amount):
            self.direction = "down"
        return self

    @override
    async def perform(self, context: ActionContext) -> None:
        assert context.document
        if self.direction is None:
            await context.call_on_element("scrollToElement")
        else:
            await self._scroll_by_amount(context, context.document)
        context.committed = True

    async def _scroll_by_amount(self, context: ActionContext, document: Document) -> None:
        """Descends into a child frame whenever the page reports that frame as the one to scroll."""
        if self.target:
            report = await context.call_on_element("scrollContainer", self.direction, self.amount)
        else:
            report = context.raise_on_problem(await document.call("scrollPage", self.direction, self.amount))
        while "frame" in report:
            if not (child_document := await context.tab.frames.get_child_document(document, report["frame"])):
                raise context.make_target_error({"problem": "at-end", "detail": self.direction})
            document = context.document = child_document
            await document.call("startTracking")
            report = context.raise_on_problem(await document.call("scrollPage", self.direction, self.amount))
        if report.get("isWheelHandled"):
            context.run.events.add(
                "note",
                "the page handled the scroll itself. A screenshot shows whether it panned or zoomed",
            )
