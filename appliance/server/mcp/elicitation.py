"""`fumehood mcp --approve-in-client`: obtains the client's decisions through MCP elicitation.

In the 2025 protocols, the server sends `elicitation/create` while the tool call is open. In the 2026
protocol, it responds with `input_required`, and the client retries the call with its response. The action
has already run by then, so the retry resumes the suspended call instead of repeating it.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from appliance.approvals.client_approver import ClientApprover
from appliance.core import tasks
from appliance.core.errors import FumehoodError
from appliance.core.text import escape_line
from appliance.gateway.gateway import Gateway
from appliance.runs.approvals import RunApproval
from appliance.runs.client_prompts import ClientPrompter, current_prompter
from appliance.server.mcp import approval_form
from appliance.tools.base import Tool

MAX_SUSPENDED_CALLS = 64
_FORM_CAPABILITY = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_DENIAL_NOTES = {
    "decline": "declined in the MCP client",
    "cancel": "the MCP client's prompt was dismissed",
    "accept": "the MCP client accepted the prompt without a valid scope",
}

type ToolCaller = Callable[[types.CallToolRequestParams], Awaitable[types.CallToolResult]]


@dataclass(eq=False)
class _Prompt:
    entry: RunApproval
    form: types.ElicitRequestFormParams
    resumed: asyncio.Future[None] = field(default_factory=asyncio.Future)


class _ResumableCall:
    """A tool call of the 2026 protocol, which outlives the request that started it."""

    def __init__(
        self, params: types.CallToolRequestParams, call_tool: ToolCaller, operator_command: str
    ) -> None:
        self._operator_command = operator_command
        self.name, self.arguments = params.name, params.arguments or {}
        self.prompter = ClientPrompter(self._suspend)
        self.prompt = asyncio.Future[_Prompt]()
        self.task = tasks.start_task(_call_with_prompter(call_tool, params, self.prompter))

    def resume(self) -> None:
        tasks.resolve_future(self.prompt.result().resumed, None)
        self.prompt = asyncio.Future()

    def abandon(self) -> None:
        """Lets the call finish without another action. A later retry still gets its result."""
        self.prompter.is_abandoned = True
        tasks.resolve_future(self.prompt.result().resumed, None)

    async def _suspend(self, entry: RunApproval) -> None:
        form = approval_form.build_form(entry.approval, self._operator_command)
        self.prompt.set_result(prompt := _Prompt(entry, form))
        await prompt.resumed


class ElicitationHandler:
    """Handles the tool calls of one connection, whose client is `approver`."""

    def __init__(self, gateway: Gateway, approver: ClientApprover, call_tool: ToolCaller) -> None:
        self._gateway = gateway
        self._approver = approver
        self._call_tool = call_tool
        self._operator_command = gateway.settings.operator_command
        self._suspended_calls: dict[str, _ResumableCall] = {}
        """By `requestState`, which is a random key that is valid once and holds no data."""

    async def handle_call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        session = context.session
        self._approver.can_elicit = session.check_client_capability(_FORM_CAPABILITY)
        if params.request_state is not None:
            return await self._handle_retry(session, params)
        # A client need not retry, and a suspended call holds its run's call queue.
        for call in self._suspended_calls.values():
            if _get_run_id(call.arguments) == _get_run_id(params.arguments or {}):
                call.abandon()
        if not self._approver.can_elicit:
            return await self._call_tool(params)
        if session.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return await self._wait_for_result(
                _ResumableCall(params, self._call_tool, self._operator_command)
            )
        prompter = ClientPrompter(partial(self._elicit, context))
        return await _call_with_prompter(self._call_tool, params, prompter)

    async def _elicit(self, context: ServerRequestContext[Any], entry: RunApproval) -> None:
        """Cancels the elicitation if the approval gets its outcome elsewhere."""
        form, response = approval_form.build_form(entry.approval, self._operator_command), None
        with suppress(MCPError, ValidationError):
            response = await tasks.run_unless(
                asyncio.wait([entry.approval.outcome]),
                context.session.elicit_form(form.message, form.requested_schema, context.request_id),
            )
        self._apply_response(context.session, entry, response)

    async def _handle_retry(
        self, session: ServerSession, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        call = self._suspended_calls.get(state := params.request_state or "")
        if not call or (call.name, call.arguments) != (params.name, params.arguments or {}):
            raise MCPError(
                types.INVALID_PARAMS, "requestState is unknown, already used, or belongs to another call."
            )
        del self._suspended_calls[state]
        entry = call.prompt.result().entry
        response = (params.input_responses or {}).get(entry.approval.id)
        if response is None and self._approver.can_elicit and entry.is_pending:
            return self._request_input(call)
        self._apply_response(session, entry, response)
        call.resume()
        return await self._wait_for_result(call)

    async def _wait_for_result(
        self, call: _ResumableCall
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            await tasks.wait_for_first(call.task, call.prompt)
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        return call.task.result() if call.task.done() else self._request_input(call)

    def _request_input(self, call: _ResumableCall) -> types.InputRequiredResult:
        prompt, state = call.prompt.result(), secrets.token_urlsafe()
        self._suspended_calls[state] = call
        if len(self._suspended_calls) > MAX_SUSPENDED_CALLS:
            self._suspended_calls.pop(next(iter(self._suspended_calls))).abandon()
        return types.InputRequiredResult(
            input_requests={prompt.entry.approval.id: types.ElicitRequest(params=prompt.form)},
            request_state=state,
        )

    def _apply_response(self, session: ServerSession, entry: RunApproval, response: object) -> None:
        """Denies `entry` unless `response` accepts a scope. An earlier outcome stands."""
        registry, approval, actor = self._gateway.approvals, entry.approval, _format_actor(session)
        self._gateway.runs.check_tokens()
        if not entry.is_pending:
            return None
        if not isinstance(response, types.ElicitResult):
            return registry.drop(approval, "denied", actor, "the MCP client failed to show the prompt")
        if not (scope := approval_form.get_scope(response)):
            return registry.drop(approval, "denied", actor, _DENIAL_NOTES[response.action])
        entry.is_approved_by_client = True
        try:
            registry.approve(approval, actor, scope)
        except FumehoodError as error:
            registry.drop(approval, "denied", actor, error.message)


async def _call_with_prompter(
    call_tool: ToolCaller, params: types.CallToolRequestParams, prompter: ClientPrompter
) -> types.CallToolResult:
    with current_prompter.set(prompter):
        return await call_tool(params)


def _get_run_id(arguments: dict[str, Any]) -> object:
    return arguments.get("runId") or Tool().run_id


def _format_actor(session: ServerSession) -> str:
    """Returns the audit log's actor name. The suffix marks the client's own name as unauthenticated."""
    name = session.client_params.client_info.name if session.client_params else "unnamed"
    return f"{escape_line(name, 64)} (MCP client)"
