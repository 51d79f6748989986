"""Executes actions that may need approval: defers one, executes it once approved, and reports its outcome."""

import asyncio
from contextlib import suppress
from functools import cache
from typing import override

from appliance.actions.authorization import ApprovalRequiredError
from appliance.actions.base import Action
from appliance.actions.context import ActionContext, ApprovedSubjects
from appliance.actions.executor import execute_action
from appliance.actions.observation import Wait
from appliance.browser.tab import Tab
from appliance.core import tasks
from appliance.core.errors import ErrorCode, FumehoodError, OperationTimeoutError, StateError
from appliance.core.text import escape_line
from appliance.runs.approvals import RunApproval
from appliance.runs.client_prompts import ClientPrompter, current_prompter
from appliance.runs.run import Run


class _ProcessResponse(Action):
    """Waits while the page processes the response to an approved request."""

    name = "wait"
    effect = "observe"

    @override
    async def perform(self, context: ActionContext) -> None:
        context.committed = True
        pending = context.run.approvals.list_pending()
        context.traffic.approval_requests += [entry.request for entry in pending if entry.request]


async def execute_or_defer(run: Run, tab: Tab, action: Action, is_first_step: bool = True) -> ActionContext:
    """If the decision is `ask`, adds a pending approval and returns a context that is not done.

    If the caller is an approver, it is prompted for the run's pending requests, before and after `action`.
    """
    if not (prompter := current_prompter.get()):
        return await _execute_or_defer(run, tab, action, is_first_step)
    await prompter.prompt_for_pending(run)
    if prompter.is_abandoned:
        raise StateError(
            "the action was not executed, because the MCP client left an approval prompt unanswered.",
            "Repeat the action.",
        )
    prompt_count = len(prompter.prompted)
    try:
        context = await prompter.prompt_during(run, _execute_or_defer(run, tab, action, is_first_step))
    except FumehoodError as error:
        # The time that the user spends on a prompt does not count against a wait.
        was_prompted = len(prompter.prompted) > prompt_count
        if not (was_prompted and isinstance(action, Wait) and error.code is ErrorCode.TIMEOUT):
            raise
        return await execute_or_defer(run, tab, action, is_first_step)
    if context.is_pending_approval or "approval" in context.result:
        return await _complete_requests(context, prompter)
    return context


async def _complete_requests(context: ActionContext, prompter: ClientPrompter) -> ActionContext:
    """Prompts for the requests of `context` and for those that follow from them, and awaits the responses."""
    run, requests, completed = context.run, [*context.traffic.approval_requests], list[RunApproval]()
    while True:
        await prompter.prompt_for_pending(run)
        decided = [
            entry
            for entry in prompter.seen
            if entry.request in requests and not entry.is_pending and entry not in completed
        ]
        if not decided:
            break
        # A denial is the action's error, even if another of its requests was approved.
        completed.append(entry := min(decided, key=lambda entry: entry.is_approved))
        response_context = await prompter.prompt_during(
            run, _wait_for_approval(run, context.tab, entry.approval.id, run.limits.wait_timeout_ms / 1000)
        )
        requests += response_context.traffic.approval_requests
        context.tab, context.result = response_context.tab, context.result | response_context.result
    if completed and context.is_done:
        context.is_pending_approval = any(entry.request in requests for entry in run.approvals.list_pending())
    return context


async def _execute_or_defer(
    run: Run, tab: Tab, action: Action, is_first_step: bool, approved: ApprovedSubjects = ()
) -> ActionContext:
    if isinstance(action, Wait) and action.approval_id:
        return await _wait_for_approval(run, tab, action.approval_id, action.get_timeout_seconds(run.limits))
    try:
        return await execute_action(run, tab, action, is_first_step, approved)
    except ApprovalRequiredError as error:
        details = error.details.model_copy(
            update={"fields": [*error.details.fields, *action.get_approval_fields()]}
        )
        entry, subjects = run.approvals.add(details, tab), (*approved, *error.subjects)
    start_once = cache(lambda: tasks.start_task(_execute_or_defer(run, tab, action, True, subjects)))
    entry.execute = lambda: asyncio.shield(start_once())
    tasks.start_background(_execute_when_approved(run, entry))
    return ActionContext(run, tab, is_first_step, is_pending_approval=True, is_done=False)


async def _execute_when_approved(run: Run, entry: RunApproval) -> None:
    """An agent that is waiting holds the call queue, and executes the action itself."""
    await asyncio.wait([entry.approval.outcome])
    while entry.is_approved and entry.execute and not run.has_ended:
        await run.takeover.wait_for_hand_back()
        async with run.calls.acquire(ignore_limit=True):
            if not run.takeover.is_active:
                with suppress(FumehoodError):
                    await entry.execute()
                return
    entry.execute = None


async def _wait_for_approval(run: Run, tab: Tab, approval_id: str, timeout_seconds: float) -> ActionContext:
    entry = run.approvals.get(approval_id)
    try:
        await run.waiter.wait_for(asyncio.wait([entry.approval.outcome]), timeout_seconds)
    except TimeoutError:
        raise OperationTimeoutError(
            f"the approval is still pending after {timeout_seconds:g} s.",
            "Wait again.",
            detail=f"approvalId: {approval_id}",
        ) from None
    except FumehoodError:
        if entry.is_pending or entry.is_approved:
            raise
    try:
        if not entry.is_approved:
            # After a prompt in its MCP client, the agent has never seen the approval's id.
            dropped_error, summary = entry.make_dropped_error(), escape_line(entry.approval.details.summary)
            raise dropped_error.replace(reason=f"{summary}: {dropped_error.reason}")
        context: ActionContext = await (
            entry.execute() if entry.execute else _wait_for_response(run, entry, tab)
        )
    finally:
        run.events.discard(approval_id)
    context.result = context.result | {"approval": "approved"}
    return context


async def _wait_for_response(run: Run, entry: RunApproval, current_tab: Tab) -> ActionContext:
    summary = entry.approval.details.summary

    def is_pending_again() -> bool:
        """A rule that the approval did not cover may need another approval for the same request."""
        return any(other.request == entry.request for other in run.approvals.list_pending())

    try:
        await run.waiter.wait_for(
            tasks.run_unless(
                asyncio.wait([entry.response_status]), run.session.changes.wait_until(is_pending_again)
            ),
            run.limits.navigation_timeout_ms / 1000,
        )
    except TimeoutError:
        raise OperationTimeoutError(
            "the request was approved and sent, but the server has not responded.",
            "Wait again.",
            detail=f"approvalId: {entry.approval.id}",
        ) from None
    if not entry.response_status.done():
        return ActionContext(run, current_tab, True, is_pending_approval=True)
    if isinstance(status := entry.response_status.result(), FumehoodError):
        raise status
    tab = entry.tab if entry.tab and not entry.tab.ended.done() else current_tab
    is_blocked = run.tabs.dialogs or run.approvals.find_blocking(tab)
    context = (
        ActionContext(run, tab, True) if is_blocked else await execute_action(run, tab, _ProcessResponse())
    )
    run.events.add("note", f"{summary} was sent, and the server responded with {status}")
    return context
