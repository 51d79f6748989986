"""Decides whether an action took effect, from what the page and the proxy reported."""

from contextlib import suppress

from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.actions.editor_input import UNVERIFIED_INPUT_NOTES
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.events import format_stopped_request
from appliance.core.errors import FumehoodError, make_error
from appliance.core.text import quote_json
from appliance.egress.messages import BLOCKED_RULE_ID, RequestStopped


def find_essential_stopped_request(context: ActionContext) -> RequestStopped | None:
    """Returns a stopped request without which the action has no effect: its navigation, write or download."""
    if not context.committed:
        return None
    is_in_frame = context.document is not None and context.document.owner is not None
    for stopped in context.traffic.stopped_requests:
        # An approval covers one request, so a page's own request for the same URL is denied.
        if stopped.key == context.approved_key and stopped.rule == "labelled":
            continue
        navigations = [
            navigation for navigation in context.traffic.navigations if navigation.matches(stopped)
        ]
        is_own_write = stopped.write and stopped.rule != "write-dropped" and stopped.key
        if any(navigation.is_top_level or is_in_frame or is_own_write for navigation in navigations):
            return stopped
        is_essential = (
            is_own_write and context.may_have_caused_write(stopped.key)
        ) or stopped.key in context.download_keys
        if is_essential and stopped.rule != BLOCKED_RULE_ID:
            return stopped
    return None


async def verify_in_page(context: ActionContext) -> None:
    """Raises the problem that the action's verification call finds, unless a stopped request explains it."""
    call = context.get_verification_call()
    is_verified = any(report.took_effect for report in context.idle_reports)
    if not call or is_verified or find_essential_stopped_request(context):
        return
    with suppress(CdpError):
        result = context.raise_on_problem(await context.element.node.document.call(str(call[0]), *call[1:]))
        if value := result.get("ambiguousNumber"):
            context.run.events.add(
                "note",
                f"the field shows {quote_json(value)}. Check that the separator is not a decimal point",
            )
        if reason := result.get("unverified"):
            context.run.events.add("note", UNVERIFIED_INPUT_NOTES[reason])


def raise_if_ineffective(context: ActionContext, action: Action, error: FumehoodError | None) -> None:
    """`error` is what interrupted the action, if anything. A stopped request is the more specific cause."""
    events = context.run.events
    if stopped := find_essential_stopped_request(context):
        events.discard_stopped(stopped)
        raise make_error(stopped.code, format_stopped_request(stopped), rule=stopped.rule)
    if error:
        raise error
    for download in context.downloads if action.effect != "observe" else []:
        if download.result.done() and isinstance(download_error := download.result.result(), FumehoodError):
            events.discard(download.id)
            raise download_error
    if context.popup_error and action.effect == "input":
        raise context.popup_error


def report_approvals_and_file_chooser(context: ActionContext) -> None:
    context.is_pending_approval = any(
        request.navigation or context.may_have_caused_write(request.key)
        for request in context.traffic.approval_requests
    )
    if context.file_chooser:
        context.run.events.add("note", "the page asks for a file. Use the action upload on that element")
