"""Tells the agent when a page requests a WebGL context, which it gets only with the setting `webgl`."""

from playwright.async_api import BrowserContext, ConsoleMessage

from appliance.browser.events import EventBuffer

CONSOLE_WARNING = "Fumehood: WebGL is off"
"""Logged by `injected/monitor/webgl.js`. A page can forge it, which only adds the note."""
NOTE = "WebGL is off, and the page requested it, so a map, chart or 3D view may be blank (setting: webgl)"


def report_webgl_requests(context: BrowserContext, events: EventBuffer) -> None:
    def on_console_message(message: ConsoleMessage) -> None:
        if message.text == CONSOLE_WARNING:
            events.discard(NOTE)
            events.add("note", NOTE, group=NOTE, category="webgl")

    context.on("console", on_console_message)
