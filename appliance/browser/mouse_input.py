"""Sends a click's mouse events in one batch, since Chromium delays a lone move until the next frame."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from appliance.browser.cdp.pipe import CdpSession

type Button = Literal["left", "right", "middle"]
type Modifier = Literal["Alt", "Control", "Meta", "Shift"]

_BUTTON_BITS = {"left": 1, "right": 2, "middle": 4}
_MODIFIER_BITS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}


async def dispatch_click(
    session: CdpSession, x: float, y: float, button: Button, click_count: int, modifiers: Sequence[Modifier]
) -> None:
    events: list[dict[str, object]] = [{"type": "mouseMoved"}]
    for click_number in range(1, click_count + 1):
        events.append(
            {
                "type": "mousePressed",
                "button": button,
                "clickCount": click_number,
                "buttons": _BUTTON_BITS[button],
                "force": 0.5,
            }
        )
        events.append({"type": "mouseReleased", "button": button, "clickCount": click_number})
    modifier_mask = sum(_MODIFIER_BITS[key] for key in set(modifiers))
    await asyncio.wait(
        [
            session.post("Input.dispatchMouseEvent", x=x, y=y, modifiers=modifier_mask, **event)
            for event in events
        ]
    )
