"""The tools by name, and `call_tool`, the single entry point for every transport."""

import json
import logging
import time
from typing import Any

from appliance.core.errors import (
    BrowserCommandError,
    BusyError,
    FumehoodError,
    InputError,
    OperationTimeoutError,
    suggest_spelling,
)
from appliance.runs.caller import Caller
from appliance.runs.registry import RunRegistry
from appliance.tools import act, inspection, lifecycle
from appliance.tools.base import Tool, validate_input
from appliance.tools.reply import Reply

log = logging.getLogger(__name__)
MAX_INPUT_DEPTH = 6
TOOLS: dict[str, type[Tool]] = {
    tool.name: tool
    for tool in (
        lifecycle.OpenTool,
        inspection.SnapshotTool,
        act.ActTool,
        inspection.EvaluateTool,
        inspection.ObserveTool,
        lifecycle.CloseTool,
    )
}


async def call_tool(runs: RunRegistry, caller: Caller, name: str, arguments: dict[str, Any]) -> Reply:
    """Validates `arguments` and calls the tool `name`. Every failure is raised as a FumehoodError."""
    started_at, outcome = time.monotonic(), "CANCELLED"
    try:
        reply, outcome = await _validate_and_call(runs, caller, name, arguments), "OK"
    except FumehoodError as error:
        outcome = error.code
        raise
    finally:
        if name in TOOLS:
            runs.call_finished.emit(caller, name, outcome, time.monotonic() - started_at)
    return reply


async def _validate_and_call(
    runs: RunRegistry, caller: Caller, name: str, arguments: dict[str, Any]
) -> Reply:
    if name not in TOOLS:
        raise InputError(format_unknown_tool_message(name))
    fields, limits = _strip_nulls(arguments), runs.settings.limits
    try:
        input_bytes = len(json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode())
    except UnicodeError as error:
        raise InputError("the input contains an unpaired surrogate.", "Send valid Unicode.") from error
    if input_bytes > limits.max_action_input_bytes:
        raise limits.make_error(
            "max_action_input_bytes",
            f"the input is too large at {input_bytes} bytes",
            "Split it across several calls.",
        )
    return await _call_and_redact(runs, caller, validate_input(TOOLS[name], fields, name))


async def _call_with_typed_errors(runs: RunRegistry, caller: Caller, tool: Tool) -> Reply:
    try:
        return await tool.call(runs, caller)
    except FumehoodError:
        raise
    except TimeoutError as error:
        raise OperationTimeoutError("the browser did not respond.", "Call browser_open.") from error
    except Exception as error:
        log.exception("%s failed unexpectedly", tool.name)
        raise BrowserCommandError(
            f"the browser failed unexpectedly ({type(error).__name__}).", "Take a snapshot before continuing."
        ) from error


async def _call_and_redact(runs: RunRegistry, caller: Caller, tool: Tool) -> Reply:
    """Redacts every reply and error, so that no secret that a page displays reaches the caller.

    An error also lists the writes that were sent, so that the caller does not repeat one.
    """
    get_run = runs.track(caller, tool.run_id)
    try:
        reply = await _call_with_typed_errors(runs, caller, tool)
    except FumehoodError as error:
        if not (run := get_run()):
            raise
        lines = [error.detail] if error.detail else []
        # A call that was never queued must not consume the writes that the running call will report.
        if not isinstance(error, BusyError):
            notes = run.session.network.sent_writes.format_notes()
            lines[:0] = [f"note: {note}" for note in notes if note not in error.detail]
            run.session.network.sent_writes.discard_completed()
        redactor = run.credentials.build_redactor()
        raise error.replace(
            reason=redactor.redact_text(error.reason),
            remediation=redactor.redact_text(error.remediation),
            detail=redactor.redact_text("\n".join(lines)),
        ) from None
    if not (run := get_run()):
        return reply
    run.session.network.sent_writes.discard_completed()
    return reply.redact(redactor) if (redactor := run.credentials.build_redactor()) else reply


def format_unknown_tool_message(name: str) -> str:
    return f"there is no tool {name[:50]!r}. {suggest_spelling(name, TOOLS)}"


def _strip_nulls(value: Any, depth: int = 0) -> Any:
    """Removes null fields, which strict function-calling dialects send for omitted ones."""
    if depth > MAX_INPUT_DEPTH:
        raise InputError(
            f"the input is nested too deeply (over {MAX_INPUT_DEPTH} levels).", "Follow the tool's schema."
        )
    if isinstance(value, dict):
        return {name: _strip_nulls(item, depth + 1) for name, item in value.items() if item is not None}
    return [_strip_nulls(item, depth + 1) for item in value] if isinstance(value, list) else value
