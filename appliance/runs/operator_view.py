"""The live view of a run: a screenshot, and what an operator needs to aim input at it."""

import asyncio
from typing import Any

from appliance.browser.cdp.pipe import CdpError
from appliance.browser.emulation import DeviceSettings
from appliance.browser.tab import Tab
from appliance.runs import native_pickers
from appliance.runs.run import Run
from appliance.runs.screenshots import CAPTURE_TIMEOUT_SECONDS


async def capture_view(run: Run) -> dict[str, Any]:
    """`width` and `height` are the size of the screenshot in the CSS pixels that gestures use."""
    tab = run.tabs.get(None) if run.takeover.is_active else run.tabs.get_last_used()
    device = run.tabs.emulation.device or DeviceSettings()
    dialog = next((run.tabs.describe_dialog(dialog) for dialog in run.tabs.dialogs), None)
    screenshot = await run.screenshots.capture_for_operator(tab) if tab and not dialog else None
    scale, picker = 1.0, None
    if tab and screenshot and run.takeover.is_active:
        try:
            async with asyncio.timeout(CAPTURE_TIMEOUT_SECONDS):
                scale = await _get_page_scale(tab) if device.mobile else 1
                # Read after the capture, so that `picker` is set whenever the screenshot shows one.
                picker = await native_pickers.find_open_picker(tab)
        except CdpError, TimeoutError:
            screenshot = None
    redactor = run.credentials.build_redactor()
    return {
        "pageId": tab and tab.id,
        "width": round(device.width / scale),
        "height": round(device.height / scale),
        "screenshot": screenshot,
        "dialog": redactor.redact_json(dialog),
        "picker": picker and redactor.redact_json(picker.description.model_dump()),
    }


async def _get_page_scale(tab: Tab) -> float:
    """A mobile browser zooms out of a page that is wider than its screen."""
    metrics = await tab.frames.session.send("Page.getLayoutMetrics")
    return float(metrics["cssVisualViewport"]["scale"]) or 1
