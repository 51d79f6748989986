"""The single path that every action takes."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from playwright.async_api import Error

from appliance.actions import document_wait, idle_wait, outcome, unread_frames
from appliance.actions.authorization import ApprovalRequiredError, authorize_action
from appliance.actions.base import Action
from appliance.actions.context import ActionContext, ApprovedSubjects, describe_target
from appliance.actions.preconditions import check_preconditions, require_unblocked_page
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.session import CRASH_REPORT_SECONDS
from appliance.browser.tab import Tab
from appliance.core import tasks, urls
from appliance.core.errors import BrowserCommandError, FumehoodError, StateError
from appliance.policy import models
from appliance.runs.browser_waiter import PageBlockedError
from appliance.runs.run import Run
from appliance.snapshot import targets
from appliance.snapshot.target_errors import RetryableActionError

# The page is already idle, so an element that is not actionable after this long rarely becomes so.
ACTIONABILITY_TIMEOUT_SECONDS = 2
# Layout and style changes raise no event, so actionability has to be polled.
RETRY_INTERVAL_SECONDS = 0.03
# Lets an action that uses its whole timeout raise its own, more specific error.
TIMEOUT_MARGIN_SECONDS = 0.5


async def execute_action(
    run: Run, tab: Tab, action: Action, is_first_step: bool = True, approved: ApprovedSubjects = ()
) -> ActionContext:
    """Raises unless `action` took effect, or a request that it caused is pending approval."""
    if action.abandons_pending_navigation:
        await _abandon_pending_navigation(run, tab)
    check_preconditions(run, tab, action)
    if action.effect != "observe" and not approved:
        run.budget.charge("max_actions")
    timeout_seconds = action.get_timeout_seconds(run.limits)
    context = ActionContext(run, tab, is_first_step, timeout_seconds, approved, action.get_verification_call)
    with _collect_events(context, action), _record_completion(context, action):
        prior_activity, error = idle_wait.PriorActivity.capture(context), None
        try:
            await run.waiter.wait_for(
                _resolve_authorize_and_perform(context, action),
                timeout_seconds + TIMEOUT_MARGIN_SECONDS,
                tab if action.needs_page else None,
                lambda: None if action.timeout_ms else context.last_progress_time,
            )
            if action.waits_until_idle:
                timeout_seconds = run.limits.navigation_timeout_ms / 1000
                await run.waiter.wait_for(
                    _wait_and_verify(context, action, prior_activity), timeout_seconds, tab
                )
        except (PageBlockedError, TimeoutError, FumehoodError) as interruption:
            error = await _handle_interruption(context, action, interruption, timeout_seconds)
        outcome.raise_if_ineffective(context, action, error)
        outcome.report_approvals_and_file_chooser(context)
    if action.effect == "navigate":
        run.resume_state.has_navigated = True
    return context


async def _resolve_authorize_and_perform(context: ActionContext, action: Action) -> None:
    """Retries until the element is actionable, and authorizes again whenever the policy input changes."""
    retry_seconds = context.timeout_seconds
    if not (action.timeout_ms or action.retries_until_timeout):
        retry_seconds = min(ACTIONABILITY_TIMEOUT_SECONDS, retry_seconds)
    deadline, authorized = time.monotonic() + retry_seconds, None
    if action.needs_page:
        await asyncio.shield(context.tab.attached)
    while True:
        try:
            await _resolve_target(context, action)
            await action.prepare(context)
            if (policy_action := _build_policy_action(context, action)) and policy_action != authorized:
                await authorize_action(context, policy_action)
                authorized = policy_action
            if action.unloads_page:
                await context.tab.watchdog.terminate_script(f"of the action {action.name}")
            await _start_monitoring(context, action)
            return await action.perform(context)
        except (RetryableActionError, CdpError) as error:
            if context.committed and isinstance(error, CdpError):
                return None
            await context.disarm_guard()
            if time.monotonic() > deadline:
                raise error if isinstance(error, RetryableActionError) else TimeoutError from None
        except Error as error:
            raise await _translate_playwright_error(context, error) from error
        await asyncio.sleep(RETRY_INTERVAL_SECONDS)


async def _wait_and_verify(context: ActionContext, action: Action, prior: idle_wait.PriorActivity) -> None:
    await asyncio.shield(context.tab.attached)
    await idle_wait.wait_until_idle(context, prior, action.waits_for_frame)
    await outcome.verify_in_page(context)


async def _abandon_pending_navigation(run: Run, tab: Tab) -> None:
    if blocking := run.approvals.find_blocking(tab):
        run.approvals.abandon(blocking)
        await run.waiter.wait_for(
            tab.frames.session.send("Page.stopLoading"), run.limits.action_timeout_ms / 1000
        )


async def _resolve_target(context: ActionContext, action: Action) -> None:
    frames = context.tab.frames
    if target := action.get_target():
        context.resolved = await targets.resolve_target(
            frames, context.run.snapshots.refs, target, action.takes_hidden_file_input
        )
        if action.effect != "observe":
            context.run.snapshots.report_changed_surroundings(target, context.resolved)
    elif action.acts_on_focus:
        context.resolved = await targets.resolve_focused(frames)
    if context.resolved:
        context.document = context.resolved.node.document
    elif action.effect in ("move", "input", "evaluate") and action.needs_page:
        context.document = await frames.get_top_document()


def _build_policy_action(context: ActionContext, action: Action) -> models.Action | None:
    if action.effect == "observe":
        return None
    destination = context.destination or ""
    return models.Action(
        name=action.name,
        effect=action.effect,
        page=context.tab.origin,
        # A `blob:` URL has an origin too, but must not count as that site.
        destination=urls.parse_origin(destination)
        if destination.startswith(("http://", "https://"))
        else None,
        paste=context.paste,
        element=context.resolved and context.resolved.policy_element,
        credential=context.credential,
        position=context.position,
    )


async def _start_monitoring(context: ActionContext, action: Action) -> None:
    """Makes the in-page script track the timers and requests that start from now on."""
    if not context.document:
        return
    await unread_frames.load_documents(context)
    # An action with a target begins with a call to its document, which can start the monitor too.
    context.document.starts_monitor_on_next_call = action.get_target() is not None
    context.related_documents = document_wait.list_related_documents(context.tab, context.document)
    # A frame whose script is running does not respond, and must not delay the input.
    for document in context.related_documents:
        tasks.start_task(document.call("startTracking"))
    if not context.document.starts_monitor_on_next_call:
        await context.document.call("startTracking")


async def _translate_playwright_error(context: ActionContext, error: Error) -> FumehoodError:
    """Waits briefly first: if a crash is the cause, `BrowserWaiter` reports that instead."""
    await tasks.wait_for_first(
        context.run.lifecycle.ended, context.tab.ended, timeout_seconds=CRASH_REPORT_SECONDS
    )
    first_line = error.message.partition("\n")[0][:300]
    return BrowserCommandError(f"Chromium rejected the command: {first_line}.", "Take a snapshot.")


async def _handle_interruption(
    context: ActionContext, action: Action, interruption: Exception, timeout_seconds: float
) -> FumehoodError | None:
    """Returns the error to report, or None if the action itself caused `interruption`."""
    run, tab = context.run, context.tab
    match interruption:
        case PageBlockedError() if not context.committed:
            require_unblocked_page(run, tab)
        case TimeoutError():
            if context.committed and action.can_change_server_state:
                run.resume_state.mark_interrupted()
            return await tab.handle_timeout(
                timeout_seconds, context.committed and action.effect == "evaluate"
            )
        case StateError() if context.committed and tab.ended.done():
            pass  # A button may close its own page.
        case FumehoodError():
            return interruption
    return None


@contextmanager
def _collect_events(context: ActionContext, action: Action) -> Iterator[None]:
    run = context.run
    run.tabs.last_used_id = context.tab.id
    context.traffic.is_agent_navigation = action.effect == "navigate"
    with ExitStack() as stack:
        stack.enter_context(run.session.network.record_into(context.traffic))
        if action.effect == "input":
            stack.enter_context(
                run.clipboard.accept_copies(lambda: context.committed or context.last_progress_time)
            )
        stack.enter_context(run.downloads.download_started.connect_temporarily(context.on_download))
        stack.enter_context(run.tabs.popup_rejected.connect_temporarily(context.on_popup_rejected))
        stack.enter_context(
            context.tab.frames.file_chooser_opened.connect_temporarily(context.on_file_chooser)
        )
        yield


@contextmanager
def _record_completion(context: ActionContext, action: Action) -> Iterator[None]:
    """Adds the action to the timeline, and cleans up after it, however it ends."""
    started_at, result, error_fields = time.time(), "done", {}
    try:
        yield
    except FumehoodError as error:
        if isinstance(error, ApprovalRequiredError):
            result = "held"
        else:
            result, error_fields = f"{error.code}: {error.message}", {"code": error.code}
        error.after_input = context.committed or context.last_progress_time is not None
        raise
    except asyncio.CancelledError:
        result = "cancelled"
        if context.committed:
            _stop_cancelled_action(context, action)
        raise
    finally:
        url = urls.strip_userinfo(context.destination or "").partition("?")[0]
        subject = describe_target(context.resolved) if context.resolved else url
        result = "held" if context.is_pending_approval else result
        context.run.uploads.remove_orphaned_files()
        context.run.timeline.add("action", f"{action.name} {subject}", result, started_at, **error_fields)
        if context.guarded_documents:
            tasks.start_task(context.disarm_guard())


def _stop_cancelled_action(context: ActionContext, action: Action) -> None:
    """The caller will never learn the outcome."""
    if action.can_change_server_state:
        context.run.resume_state.mark_interrupted()
    if context.tab.frames.is_navigating() or action.effect == "evaluate":
        tasks.start_task(context.tab.handle_timeout(0, is_evaluating=action.effect == "evaluate"))
