"""Operates a page's open dropdown, or date, time or color picker, for an operator.

Chromium draws a picker in a widget of its own. That widget receives key events, but CDP sends mouse events to
the page beneath it. The console therefore draws the picker itself, from a `PickerDescription`.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.browser.tab import Tab
from appliance.core.api_model import ApiModel
from appliance.core.errors import FumehoodError, InputError, StateError
from appliance.core.text import quote_json
from appliance.snapshot import targets

# The first Escape only restores the value of a date picker in which the selection has moved.
MAX_ESCAPE_COUNT = 3


class PickerOption(ApiModel):
    index: int
    label: str
    group: str
    disabled: bool
    selected: bool


class PickerDescription(ApiModel):
    """A `select` has `options`. Any other type has the attributes of its `input` element."""

    type: Literal["select", "date", "datetime-local", "month", "week", "time", "color"]
    options: list[PickerOption] = []
    value: str = ""
    default_value: str = ""
    min: str = ""
    max: str = ""
    step: str = ""


@dataclass
class OpenPicker:
    tab: Tab
    document: Document
    description: PickerDescription

    async def close(self) -> None:
        """The picker consumes Escape. No key-up event follows, since the page would receive it."""
        for _ in range(MAX_ESCAPE_COUNT):
            await self.tab.frames.session.send(
                "Input.dispatchKeyEvent", type="rawKeyDown", key="Escape", windowsVirtualKeyCode=27
            )
            if not await self.document.call("describeOpenPicker"):
                return
        raise StateError("the page's picker did not close.", "Press Escape.")

    async def set_value(self, value: str) -> None:
        """`value` is an option's index, or the value of an `input` element."""
        await self.close()
        if not await self.document.call("setPickerValue", value):
            raise InputError(
                f"the {self.description.type} field does not accept {quote_json(value[:40])}.",
                "Open it again, and choose another value.",
            )


async def find_open_picker(tab: Tab) -> OpenPicker | None:
    """Searches the focused document, since only input to a document opens a picker in it."""
    # A navigating page runs none of our scripts.
    if not tab.frames.is_navigating():
        with suppress(CdpError, FumehoodError, ValidationError):
            await asyncio.shield(tab.attached)
            document = (await targets.resolve_focused(tab.frames)).node.document
            if fields := await document.call("describeOpenPicker"):
                return OpenPicker(tab, document, PickerDescription.model_validate(fields))
    return None
