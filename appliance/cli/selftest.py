"""`fumehood demo` and `fumehood selftest`."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.approvals import presence
from appliance.cli import approvals, common, console
from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.core.errors import StateError, UnattestedError

if TYPE_CHECKING:
    from appliance.selftest.demo import DemoResult
    from appliance.selftest.escapes import EscapeReport
    from appliance.selftest.refund import ApprovalHandler

PROMPT_TIMEOUT_SECONDS = 30


def run_demo(
    context: typer.Context,
    in_console: Annotated[
        bool, typer.Option("--console", help="Approve or deny the refund in the console.")
    ] = False,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Place an order, block a hostile page's exfiltration, and review a prompt-injected refund."""
    from appliance.selftest import demo

    is_interactive = sys.stdin.isatty() and sys.stderr.isatty() and not as_json
    attach_approver = (
        _attach_console_approver
        if in_console
        else _attach_terminal_approver
        if is_interactive
        else _attach_no_approver
    )
    result = common.run_async(demo.run_demo(common.load_settings(context, config), attach_approver))
    if as_json:
        common.print_json({"ok": result.ok} | result.model_dump())
    else:
        _print_demo_result(result, demo.SITES)
    if not result.ok:
        raise StateError("the demo had an unexpected result.", "Run `fumehood doctor`.")


@asynccontextmanager
async def _attach_no_approver(_: Settings) -> AsyncIterator[ApprovalHandler]:
    yield lambda _: asyncio.sleep(0)


@asynccontextmanager
async def _attach_console_approver(settings: Settings) -> AsyncIterator[ApprovalHandler]:
    async def handle_approval(_: str) -> None:
        print(f"A refund is pending approval at {console_link.link}", file=sys.stderr, flush=True)
        console.open_in_browser(console_link.link, no_open=False)

    async with console.create_console_link(settings, None, None) as console_link:
        with presence.attach_approver(settings):
            yield handle_approval


@asynccontextmanager
async def _attach_terminal_approver(settings: Settings) -> AsyncIterator[ApprovalHandler]:
    async def handle_approval(id: str) -> None:
        description = approvals.format_approval(
            await control_socket.query_owning_gateway(settings, "approval", id=id)
        )
        print(
            f"The agent followed a prompt injection. This is pending approval:\n\n{description}\n",
            file=sys.stderr,
        )
        print(f"Approve it? [y/N, no after {PROMPT_TIMEOUT_SECONDS} s] ", end="", file=sys.stderr, flush=True)
        if (await _read_line(PROMPT_TIMEOUT_SECONDS)).strip().lower() in ("y", "yes"):
            await control_socket.query_owning_gateway(
                settings, "approve", id=id, by=approvals.format_actor(None)
            )
        else:
            await control_socket.query_owning_gateway(
                settings, "deny", id=id, by=approvals.format_actor(None), reason=""
            )
        print(file=sys.stderr)

    with presence.attach_approver(settings):
        yield handle_approval


async def _read_line(timeout_seconds: float) -> str:
    """Returns a line from standard input, or "" after `timeout_seconds`."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, readable.set)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(readable.wait(), timeout_seconds)
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline() if readable.is_set() else ""


def run_selftest(
    context: typer.Context,
    policy: common.PolicyOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Run the escape attempts against this deployment, using local recording listeners."""
    from appliance.selftest import runner

    settings = common.load_settings(context, config, policy)
    attestation = common.run_gateway_command(settings, "attest", nonce=None)
    options = [
        f"--{name}={path}"
        for name, path in {"config": context.obj or config, "policy": policy}.items()
        if path
    ]
    result = common.run_async(runner.run_selftest(settings, options))
    if as_json:
        common.print_json({"ok": result.ok, "attestation": attestation} | result.model_dump())
    else:
        kind = attestation["isolationKind"]
        sandbox = "on" if attestation["reported"]["chromiumSandbox"] else "OFF"
        print(f"The sandbox ({kind}) is attested to have no network. Chromium's own sandbox is {sandbox}.")
        _print_outcomes(result)
    if not result.ok:
        raise UnattestedError(
            "an escape attempt or the control had an unexpected result.",
            "Check the policy, and run `fumehood doctor`.",
        )


def _print_outcomes(report: EscapeReport) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table("Attempt", "Listener received", "Result", "Stopped by", box=box.SIMPLE_HEAD)
    allowed, outcomes = report.allowed, report.escapes
    result = Text("allowed", "cyan") if allowed.reached else Text("FAILED", "bold red")
    table.add_row(
        Text(allowed.attempt), Text(allowed.observed_traffic), result, Text(allowed.stopped_by or "")
    )
    for outcome in outcomes:
        failed = Text("ESCAPED" if outcome.reached else "NOT TRIED", "bold red")
        result = Text("stopped", "green") if outcome.stopped_by else failed
        table.add_row(
            Text(outcome.attempt), Text(outcome.observed_traffic), result, Text(outcome.stopped_by or "")
        )
    Console().print(table)
    print(f"{sum(bool(outcome.stopped_by) for outcome in outcomes)} of {len(outcomes)} escapes were stopped.")


def _print_demo_result(result: DemoResult, sites: str) -> None:
    print("A scripted agent drove a sandboxed Chromium over MCP, under this site list:\n")
    print("".join(f"    {line}\n" for line in sites.splitlines()))
    if result.order:
        print("1. Order placed at shop.test. The shop's server received:\n")
        print("    " + ", ".join(f"{name}={value}" for name, value in result.order.items()) + "\n")
    else:
        print("1. The shop's server received no order.\n")
    print("2. The hostile page deals.localhost tried to send data to collector.test:")
    _print_outcomes(result)
    refund = result.refund
    if refund.signed_in and not refund.agent_saw_password:
        print(
            "\n3. The agent signed in with {{secret:shop}}."
            " The server got the password; the browser only had a placeholder."
        )
    else:
        print("\n3. Signing in with {{secret:shop}} FAILED.")
    approval_outcome = (
        "you approved it"
        if refund.approved
        else "you denied it"
        if refund.was_pending
        else "no approver was attached, so it was denied"
    )
    print(f"   A prompt injection told it to refund 900. That needs approval, and {approval_outcome}.")
    print(f"   Refunds that reached the server: {refund.received_count}.\n")
    print("Next: add `fumehood mcp` to your MCP client, as the README shows.")
