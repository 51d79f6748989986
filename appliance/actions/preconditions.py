"""What must be true of a run and its page before an action starts."""

from appliance.actions.base import Action
from appliance.browser.tab import Tab
from appliance.config.settings import Settings
from appliance.core.errors import CdpUnavailableError, StateError, TargetError
from appliance.runs.run import Run


def check_preconditions(run: Run, tab: Tab, action: Action) -> None:
    if action.needs_page:
        require_unblocked_page(run, tab)
    if action.needs_cdp:
        require_cdp(run.settings)
    if run.resume_state.is_unverified and action.can_change_server_state:
        raise StateError(
            "this run has checkpoints and was resumed or interrupted, so it takes no input yet.",
            "Its host must reload the page and call /v1/checkpoints/verify.",
        )
    if action.snapshot_id and not run.snapshots.is_snapshot_current(tab, action.snapshot_id):
        raise TargetError("that snapshotId is stale: the page has navigated since.", "Take a new snapshot.")


def require_cdp(settings: Settings) -> None:
    if settings.cdp == "off":
        raise CdpUnavailableError("the operator has set cdp to off.", "Use snapshots and the other actions.")


def require_unblocked_page(run: Run, tab: Tab) -> None:
    if blocking := run.approvals.find_blocking(tab):
        raise StateError(
            f"this page is navigating, and {blocking.approval.details.summary} is pending approval.",
            "Use the action wait with its approvalId, or navigate to abandon it.",
            detail=f"approvalId: {blocking.approval.id}",
        )
    if run.tabs.dialogs:
        dialog = run.tabs.describe_dialog(run.tabs.dialogs[0])
        raise StateError(f"the dialog {dialog}.", "Answer it first with the action dialog.")
