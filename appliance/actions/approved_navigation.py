"""Lets the proxy send the one request of a navigation that was approved despite the token's labels."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from appliance.actions.context import ActionContext
from appliance.core import tasks, urls
from appliance.core.errors import FumehoodError
from appliance.egress.messages import ApprovedNavigation, SetApprovedNavigation
from appliance.runs.proxy_session import ProxySession

APPROVED_NAVIGATION_NOTE = (
    "only this URL was approved, and it is requested without cookies."
    " The page's resources, frames, links, writes and input stay denied"
)


@asynccontextmanager
async def permit_request(context: ActionContext, is_from_history: bool) -> AsyncIterator[None]:
    """Revokes the permission on exit: a navigation that sends no request must not leave it to a page."""
    if not (context.leaves_labels and context.destination):
        yield
        return
    run = context.run
    version = await run.session.browser.session.send("Browser.getVersion")
    navigation = ApprovedNavigation(
        key=urls.compute_request_key(context.destination),
        is_from_history=is_from_history,
        user_agent=version["userAgent"],
    )
    run.events.add("note", APPROVED_NAVIGATION_NOTE)
    try:
        await run.proxy.send(SetApprovedNavigation(run=run.proxy.serial, navigation=navigation))
        yield
        context.approved_key = navigation.key
    finally:
        # In the background, because the action may have been cancelled.
        tasks.start_background(_revoke_permission(run.proxy))


async def _revoke_permission(proxy: ProxySession) -> None:
    # If the proxy has stopped, the permission ended with it.
    with suppress(FumehoodError):
        await proxy.send(SetApprovedNavigation(run=proxy.serial, navigation=None))
