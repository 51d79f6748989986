"""Prompts an MCP client, during one of its tool calls, for the pending approvals that it may decide."""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from appliance.core import tasks
from appliance.runs.approvals import RunApproval
from appliance.runs.run import Run

# The MCP SDKs fail a call after 10 `input_required` results.
MAX_PROMPTS_PER_CALL = 8
# An action usually returns as soon as its request is pending. One that does not may be blocked on it.
BLOCKED_ACTION_SECONDS = 1


@dataclass(eq=False)
class ClientPrompter:
    """The prompts of one tool call."""

    show_prompt: Callable[[RunApproval], Coroutine[Any, Any, None]]
    """Returns when the client's response has been applied, or is no longer awaited."""
    prompted: list[RunApproval] = field(default_factory=list)
    seen: list[RunApproval] = field(default_factory=list)
    """Also those that needed no prompt in the end, because a grant or an operator decided them."""
    is_abandoned: bool = False
    """The client has not resumed the call, which must therefore start no further action."""

    def list_promptable(self, run: Run) -> list[RunApproval]:
        """Empty after a denial, so that a page that retries its request cannot repeat the prompt."""
        if self.is_abandoned or not all(entry.is_approved for entry in self.prompted):
            return []
        caller, pending = run.identity.caller, run.approvals.list_pending()
        entries = [
            entry
            for entry in pending
            if not entry.is_from_takeover and caller.can_decide(entry.approval.details)
        ]
        return entries[: MAX_PROMPTS_PER_CALL - len(self.prompted)]

    async def prompt_for_pending(self, run: Run) -> None:
        self.seen += (entries := self.list_promptable(run))
        for entry in entries:
            if entry.is_pending and not self.is_abandoned:
                self.prompted.append(entry)
                try:
                    # The margin lets the approval expire first.
                    timeout_seconds = run.limits.approval_timeout_ms / 1000 + 1
                    await run.waiter.wait_for(self.show_prompt(entry), timeout_seconds)
                except TimeoutError:
                    self.is_abandoned = True

    async def prompt_during[T](self, run: Run, work: Coroutine[Any, Any, T]) -> T:
        """Returns the result of `work`, which may itself be waiting for a request that needs approval."""
        task = tasks.start_task(work)
        try:
            while not task.done():
                await tasks.run_unless(
                    asyncio.wait([task]), run.session.changes.wait_until(lambda: self.list_promptable(run))
                )
                await tasks.wait_for_first(task, timeout_seconds=BLOCKED_ACTION_SECONDS)
                if not task.done():
                    await self.prompt_for_pending(run)
            return task.result()
        finally:
            # The next call must not start before `work` has cleaned up.
            if task.cancel():
                await asyncio.wait([task])


current_prompter: ContextVar[ClientPrompter | None] = ContextVar("current_prompter", default=None)
"""Set for the duration of a tool call whose client can be prompted."""
