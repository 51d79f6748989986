"""The `approvals` commands. They query every gateway that uses the state directory."""

import asyncio
import getpass
import json
import sys
from typing import Annotated, Any, Literal

import typer

from appliance.approvals import presence
from appliance.auth import tokens
from appliance.cli import access, common
from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.core.text import escape_invisible

POLL_INTERVAL_SECONDS = 0.2
MAX_SUMMARY_LINE_LENGTH = 300
MAX_SUMMARY_LINES = 40

app = typer.Typer(rich_markup_mode=None, help="List, approve and deny pending requests, and withdraw grants.")
ApproverOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Approver name for the audit log. Default: your user name.")
]


@app.command("list")
def list_approvals(
    context: typer.Context, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """List the pending approvals."""
    pending = common.run_async(
        control_socket.query_all_gateways(common.load_settings(context, config), "approvals")
    )
    pending.sort(key=lambda approval: approval["created"])
    if as_json:
        common.print_json(pending)
    else:
        print("\n\n".join(map(format_approval, pending)) or "No approvals are pending.")


@app.command("show")
def show_approval(
    context: typer.Context, id: str, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """Print one pending approval in full, including its headers."""
    approval = common.run_async(
        control_socket.query_owning_gateway(common.load_settings(context, config), "approval", id=id)
    )
    if as_json:
        common.print_json(approval)
    else:
        print(format_approval(approval, is_detailed=True))


@app.command("watch")
def watch_approvals(
    context: typer.Context,
    config: common.ConfigOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")] = False,
) -> None:
    """Print approvals as they are created.

    This command counts as an attached approver, so an `ask` decision waits for approval instead of being
    denied.
    """
    settings = common.load_settings(context, config)
    with presence.attach_approver(settings):
        print(
            "Watching. Respond with `fumehood approvals approve ID` or `deny ID`.",
            file=sys.stderr,
            flush=True,
        )
        common.run_async(_poll_approvals(settings, as_json))


async def _poll_approvals(settings: Settings, as_json: bool) -> None:
    previous_ids: set[str] = set()
    while True:
        current_ids = {
            summary["id"]
            for overview in await control_socket.query_all_gateways(settings, "overview")
            for summary in overview["approvals"]
        }
        for approval in (
            await control_socket.query_all_gateways(settings, "approvals")
            if current_ids - previous_ids
            else []
        ):
            if approval["id"] in current_ids - previous_ids:
                print(json.dumps(approval) if as_json else f"\n{format_approval(approval)}", flush=True)
        for resolved_id in [] if as_json else previous_ids - current_ids:
            print(f"\n{resolved_id} is no longer pending.", flush=True)
        previous_ids = current_ids
        await asyncio.sleep(POLL_INTERVAL_SECONDS)


@app.command("approve")
def approve_request(
    context: typer.Context,
    id: str,
    scope: Annotated[
        Literal["request", "run"],
        typer.Option(help="`run` also allows the run's other writes to the same origin, until the run ends."),
    ] = "request",
    by: ApproverOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Approve a pending request. By default the approval applies once."""
    _resolve_approval(
        common.load_settings(context, config), "approve", as_json, id=id, by=format_actor(by), scope=scope
    )


@app.command("grants")
def list_grants(
    context: typer.Context, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """List the active grants that `approve --scope run` created."""
    runs = common.run_async(control_socket.query_all_gateways(common.load_settings(context, config), "runs"))
    grants = [
        grant | {"token": {"name": run["token"]}, "run": {"id": run["runId"]}}
        for run in runs
        for grant in run["grants"]
    ]
    grants.sort(key=lambda grant: grant["created"])
    if as_json:
        common.print_json(grants)
    else:
        print("\n".join(map(_format_grant, grants)) or "No grants are active.")


@app.command("withdraw")
def withdraw_grant(
    context: typer.Context,
    id: str,
    by: ApproverOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Withdraw a grant, so that its origin's writes require approval again."""
    _resolve_approval(common.load_settings(context, config), "withdraw", as_json, id=id, by=format_actor(by))


@app.command("deny")
def deny_request(
    context: typer.Context,
    id: str,
    reason: Annotated[str, typer.Option(help="The reason to return to the agent.")] = "",
    by: ApproverOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Deny a pending request."""
    _resolve_approval(
        common.load_settings(context, config), "deny", as_json, id=id, by=format_actor(by), reason=reason
    )


def _resolve_approval(settings: Settings, command: str, as_json: bool, **arguments: str) -> None:
    encodable_arguments = {name: value.encode(errors="replace").decode() for name, value in arguments.items()}
    result = common.run_async(control_socket.query_owning_gateway(settings, command, **encodable_arguments))
    if as_json:
        common.print_json(result)
    else:
        print(escape_invisible(f"{result['outcome'].title()}: {result['summary']}"))
        if result.get("scope") == "run":
            print(
                escape_invisible(f"This run may now write to {result['grantOrigin']} without approval."),
                f"To end that: fumehood approvals withdraw {result['id']}",
            )


def _format_grant(grant: dict[str, Any]) -> str:
    return escape_invisible(
        f"{grant['id']}  writes to {grant['origin']}  {grant['token']['name']}, run {grant['run']['id']}"
        f"  granted by {grant['by']} at {grant['created']}"
    )


def format_actor(by: str | None) -> str:
    """Returns the audit log's actor name. The suffix marks it as unauthenticated, unlike a key's name."""
    if by:
        tokens.validate_name(by, "approver")
    try:
        return f"{by or getpass.getuser()} ({access.CLI_ACTOR})"
    except OSError:
        return access.CLI_ACTOR


def format_approval(approval: dict[str, Any], is_detailed: bool = False) -> str:
    element = (approval["cause"] or {}).get("element")
    details = {
        "agent": f"{approval['token']['name']}, run {approval['run']['id']}",
        "pending": f"{approval['reason']} (rule {approval['rule']}), until {approval['expires']}",
        "scope": approval["grantOrigin"]
        and f"`--scope run` also allows this run's other writes to {approval['grantOrigin']}",
        "cause": element
        and f"{approval['cause']['action']} on {element['role']}"
        f" {json.dumps(element['name'], ensure_ascii=False)}",
        "body": f"{approval['bytes']} BYTES THAT CANNOT BE SHOWN" if approval["opaque"] else approval["body"],
    }
    lines = [f"{approval['id']}  {approval['method']} {approval['url']}"]
    lines += [f"  {name}: {text}" for name, text in details.items() if text]
    lines += [f"  header {name}: {value}" for name, value in approval["headers"] if is_detailed]
    lines += [
        f"    {json.dumps(name, ensure_ascii=False)} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in approval["fields"]
    ]
    if not is_detailed and (len(lines) > MAX_SUMMARY_LINES or max(map(len, lines)) > MAX_SUMMARY_LINE_LENGTH):
        lines = [line[:MAX_SUMMARY_LINE_LENGTH] for line in lines[:MAX_SUMMARY_LINES]]
        lines.append(f"  OUTPUT TRUNCATED. `fumehood approvals show {approval['id']}` prints all of it.")
    return "\n".join(map(escape_invisible, lines))
