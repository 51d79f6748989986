"""Runs a page's unload handlers, and bounds how late their requests can reach the proxy.

Closing the page would run them too, but for at most 0.5 s, and with no CDP event for their requests. So a
page that has such handlers first navigates to about:blank.
"""

import asyncio
from typing import Any

from appliance.browser.cdp.pipe import CdpError, CdpSession
from appliance.browser.session import BrowserSession
from appliance.browser.tab import Tab
from appliance.core import tasks

INSPECTION_TIMEOUT_SECONDS = 0.25
# From a request's CDP event until it reaches the proxy.
REQUEST_DELAY_SECONDS = 0.15
# Chromium runs the handlers in another process for up to this long, and reports none of their requests.
UNOBSERVED_DELAY_SECONDS = 0.5
# The monitor listens for this event once the page has called `fetchLater`.
_DEFERRED_FETCH_EVENT = "fumehood:deferred-fetch"
_UNLOAD_EVENTS = {"beforeunload", "pagehide", "visibilitychange", "unload", _DEFERRED_FETCH_EVENT}
_LIST_EVENT_TYPES = "Object.keys({...getEventListeners(window), ...getEventListeners(document)})"
# Unlike Page.navigate, this stays in the page's process. Its value is false if the page cancels it.
_REPLACE_DOCUMENT = """(() => {
  let navigateEvent;
  navigation.addEventListener("navigate", (event) => { navigateEvent = event; });
  location.replace("about:blank");
  return !navigateEvent?.defaultPrevented;
})()"""


async def unload_page(session: BrowserSession, tab: Tab) -> float:
    """Returns how much later a request from the page may still reach the proxy, in seconds."""
    await asyncio.wait([tab.attached])
    if tab.attached.exception():
        return 0
    tab.is_closing = True
    try:
        async with asyncio.timeout(INSPECTION_TIMEOUT_SECONDS):
            observed_events, has_unobserved_handlers = await _inspect_listeners(tab)
        if not (observed_events or has_unobserved_handlers):
            return 0
    except TimeoutError, CdpError:
        has_unobserved_handlers = True
        await _unblock_page(session, tab)
    started_urls: list[str] = []
    with session.network.request_started.connect_temporarily(lambda url, _: started_urls.append(url)):
        is_observed = await _navigate_to_blank(tab)
    if has_unobserved_handlers or not is_observed:
        return UNOBSERVED_DELAY_SECONDS
    return REQUEST_DELAY_SECONDS if started_urls else 0


async def _navigate_to_blank(tab: Tab) -> bool:
    """Returns whether the top frame's handlers have finished, and their requests have had CDP events."""
    top_session = tab.frames.session
    committed = asyncio.Future[None]()

    def on_frame_navigated(event: dict[str, Any]) -> None:
        if "parentId" not in event["frame"]:
            tasks.resolve_future(committed, None)

    top_session.on("Page.frameNavigated", on_frame_navigated)
    document = await tab.frames.get_top_document()
    response = await top_session.post(
        "Runtime.evaluate", expression=_REPLACE_DOCUMENT, contextId=document.execution_context_id
    )
    if response and response["result"].get("value") is not True:
        # The page cannot cancel this navigation, but it may change the process.
        await top_session.post("Page.navigate", url="about:blank")
        return False
    await committed
    return True


async def _unblock_page(session: BrowserSession, tab: Tab) -> None:
    await session.tabs.dismiss_dialogs(tab)
    await tab.frames.session.post("Page.stopLoading")
    await tab.watchdog.probe()
    await tab.watchdog.terminate_script("the page is closing")


async def _inspect_listeners(tab: Tab) -> tuple[set[str], bool]:
    """Returns the unload events that the top frame's process handles, and whether CDP may miss a request."""
    top_session = tab.frames.session
    sessions = [top_session, *(session for session in tab.frames.sessions if session is not top_session)]
    frame_trees = [session.post("Page.getFrameTree") for session in sessions]
    local_events, *remote_events = await asyncio.gather(*map(_find_unload_events, sessions))
    inspected_count = sum(
        _count_frames(tree["frameTree"]) for tree in await asyncio.gather(*frame_trees) if tree
    )
    # An out-of-process frame has a session only once a snapshot has read it.
    has_uninspected_frame = inspected_count < len(tab.page.frames)
    return local_events, has_uninspected_frame or any(remote_events) or _DEFERRED_FETCH_EVENT in local_events


def _count_frames(frame_tree: dict[str, Any]) -> int:
    return 1 + sum(map(_count_frames, frame_tree.get("childFrames", [])))


async def _find_unload_events(session: CdpSession) -> set[str]:
    """Returns the unload events that the main world of any frame of `session` listens for."""
    contexts: list[dict[str, Any]] = []
    session.on("Runtime.executionContextCreated", lambda event: contexts.append(event["context"]))
    # Enabling the domain replays the existing contexts, and would replay the console too.
    session.post("Runtime.discardConsoleEntries")
    session.post("Runtime.enable")
    await session.send("Runtime.disable")
    responses = await asyncio.gather(
        *(
            session.send(
                "Runtime.evaluate",
                expression=_LIST_EVENT_TYPES,
                contextId=context["id"],
                includeCommandLineAPI=True,
                returnByValue=True,
            )
            for context in contexts
            if context.get("auxData", {}).get("isDefault")
        )
    )
    # The expression throws if the page has replaced a global that it uses.
    event_types = {name for response in responses for name in response["result"].get("value", ["pagehide"])}
    return event_types & _UNLOAD_EVENTS
