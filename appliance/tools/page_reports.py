"""Reads a page for a reply, within limits.action_timeout_ms."""

from appliance.actions import preconditions
from appliance.browser.tab import Tab
from appliance.core.errors import StateError
from appliance.runs.browser_waiter import PageBlockedError
from appliance.runs.run import Run
from appliance.snapshot.reader import SnapshotOptions
from appliance.snapshot.service import PageReport
from appliance.snapshot.targets import Target


async def create_brief_report(run: Run, tab: Tab, as_diff: bool) -> PageReport:
    """Returns an empty report while a dialog or a pending approval blocks the page."""
    try:
        return await _create_report(run, tab, SnapshotOptions(brief=True), as_diff=as_diff)
    except PageBlockedError:
        return PageReport()


async def create_full_report(
    run: Run, tab: Tab, options: SnapshotOptions, target: Target | None, cursor: str | None
) -> PageReport:
    """A `cursor` replaces `options` and `target` with those of the snapshot that it continues."""
    if cursor:
        options, target = run.snapshots.get_cursor_options(tab, cursor), None
    try:
        return await _create_report(run, tab, options, target=target)
    except PageBlockedError:
        preconditions.require_unblocked_page(run, tab)
        raise StateError("the page was blocked briefly.", "Try again.") from None


async def _create_report(
    run: Run, tab: Tab, options: SnapshotOptions, as_diff: bool = False, target: Target | None = None
) -> PageReport:
    if run.tabs.dialogs or tab.navigation_blocked.done():
        raise PageBlockedError
    timeout_seconds = run.limits.action_timeout_ms / 1000
    try:
        return await run.waiter.wait_for(
            run.snapshots.create_report(tab, options, as_diff, target), timeout_seconds, tab
        )
    except TimeoutError:
        raise await tab.handle_timeout(timeout_seconds) from None
