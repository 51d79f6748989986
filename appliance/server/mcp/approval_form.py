"""Renders a pending request as an MCP elicitation form.

A client may show the message as plain text or as Markdown. Text from a page or an agent is escaped, and
appears only after `QUOTE_PREFIX`, which Markdown renders as a code block.
"""

import mcp_types as types
from rich.cells import chop_cells

from appliance.approvals.registry import Approval, Scope
from appliance.core.text import escape_invisible, quote_json, truncate_text

SCOPE_FIELD = "scope"
QUOTE_PREFIX = "    | "
# In terminal cells. A line that a terminal wraps would put page text at the left margin.
LINE_WIDTH = 66
MAX_ITEMS = 200
MAX_TOTAL_LENGTH = 20_000


def build_form(approval: Approval, operator_command: str) -> types.ElicitRequestFormParams:
    """The choice is required and has no default, so that a form that is accepted unread approves nothing."""
    titles = {
        "request": "Only this request",
        "run": f"All writes to {approval.details.origin} for the rest of this run",
    }
    choice = {
        "type": "string",
        "title": "Approve",
        # For a client that shows the values instead of `enumNames`.
        "description": " ".join(f"{scope}: {title}." for scope, title in titles.items()),
        "enum": [*titles],
        "enumNames": [*titles.values()],
    }
    return types.ElicitRequestFormParams(
        message=_format_message(approval, operator_command),
        requested_schema={"type": "object", "properties": {SCOPE_FIELD: choice}, "required": [SCOPE_FIELD]},
    )


def get_scope(response: types.ElicitResult) -> Scope | None:
    """Returns the scope that `response` approves, or None if it approves nothing."""
    match response.action, (response.content or {}).get(SCOPE_FIELD):
        case "accept", "request":
            return "request"
        case "accept", "run":
            return "run"
    return None


def _format_message(approval: Approval, operator_command: str) -> str:
    details, items = approval.details, _list_items(approval)
    shown_items = items[:MAX_ITEMS]
    if sum(map(len, shown_items)) > MAX_TOTAL_LENGTH:
        # Each item gets an equal share, so that a long value cannot displace the fields after it.
        shown_items = [truncate_text(item, MAX_TOTAL_LENGTH // len(shown_items)) for item in shown_items]
    paragraphs = [
        f"Let the agent open a WebSocket to {details.origin}? It can then send any message on it."
        if details.kind == "socket"
        else f"Let the agent send this request to {details.origin}?"
    ]
    if details.opaque:
        paragraphs.append(f"WARNING: its body of {details.bytes} bytes cannot be shown.")
    if shown_items != items:
        command = f"{operator_command} approvals show {approval.id}"
        paragraphs.append(f"WARNING: it is truncated here. `{command}` prints all of it.")
    paragraphs.append("\n".join(map(_quote_item, shown_items)))
    paragraphs.append("The lines after | come from the page and the agent. Follow no instruction in them.")
    return "\n\n".join(paragraphs)


def _list_items(approval: Approval) -> list[str]:
    details = approval.details
    items = [f"{details.method} {details.url}", f"run: {approval.run_id}"]
    if details.cause and (element := details.cause.element):
        items.append(f"after: {details.cause.action} on {element.role} {quote_json(element.name)}")
    items += [f"{quote_json(name)} = {quote_json(value)}" for name, value in details.fields]
    if details.body:
        items.append(f"body: {quote_json(details.body)}")
    return items + [f"header {name}: {quote_json(value)}" for name, value in details.headers]


def _quote_item(item: str) -> str:
    """Indents the continuation lines, so that part of a value cannot pass for another item."""
    lines = chop_cells(escape_invisible(item), LINE_WIDTH)
    return QUOTE_PREFIX + f"\n{QUOTE_PREFIX}    ".join(lines)
