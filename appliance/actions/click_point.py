"""Finds the viewport coordinates at which the mouse reaches an element, through all its ancestor frames."""

from typing import Any, Literal

from appliance.actions.context import ActionContext
from appliance.snapshot.target_errors import RetryableActionError

type Purpose = Literal["pointer", "hover", "drop"]
type Point = tuple[float, float]


async def find_click_point(
    context: ActionContext, purpose: Purpose = "pointer", is_dragging: bool = False
) -> Point:
    """Scrolls to the element, to `context.position` in it, or to the text of a `{text}` target.

    `is_dragging` ignores obstructions.
    """

    async def find_point(should_center: bool) -> Point:
        if position := context.position:
            point = await context.call_with_guard(
                "findPositionPoint", purpose, should_center, position.model_dump(), is_dragging
            )
        elif purpose != "drop" and (text := context.element.matched_text):
            point = await context.call_with_guard("findTextPoint", purpose, should_center, text)
        else:
            method = "findDropPoint" if is_dragging else "findClickPoint"
            point = await context.call_with_guard(method, purpose, should_center)
        return await _map_to_viewport(context, point, purpose)

    try:
        return await find_point(should_center=False)
    except RetryableActionError:
        if not context.element.node.document.owner:
            raise
    # The element is in view within its frame, but the frame may not be, so this call always scrolls.
    return await find_point(should_center=True)


async def _map_to_viewport(context: ActionContext, point: dict[str, Any], purpose: Purpose) -> Point:
    tab, document, arms_guard = context.tab, context.element.node.document, purpose == "pointer"
    if (count := point.get("occurrenceCount", 1)) > 1:
        context.run.events.add("note", f"the element has that text {count} times, and the first was used")
    if point.get("stir"):
        await tab.page.mouse.move(*tab.mouse_position)
    if document.owner and point["scrolled"]:
        # Chromium routes input to a frame by the position at which it last drew that frame.
        await document.call("waitForAnimationFrame")
        await document.top_document.call("waitForAnimationFrame")
    while document.owner:
        document, frame_element = document.owner
        if arms_guard:
            context.guarded_documents.append(document)
        point = context.raise_on_problem(
            await document.call("hitTestFrame", frame_element, None, point["x"], point["y"], arms_guard)
        )
    tab.mouse_position = point["x"], point["y"]
    return tab.mouse_position
