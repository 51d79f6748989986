"""The CLI commands that need a gateway. They run in the CLI's process, or through the local socket.

The handlers' parameter names are the keys of `Handshake.arguments`.
"""

from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from appliance.auth import tokens
from appliance.core import urls
from appliance.core.errors import REOPEN_REMEDIATION, FumehoodError, StateError
from appliance.gateway.gateway import Gateway
from appliance.runs.caller import Caller
from appliance.runs.saved_login import SAVE_TIMEOUT_SECONDS
from appliance.runs.takeover import LoginTarget, record_origin
from appliance.tools import catalog
from appliance.vault import logins, secrets


async def get_attestation(gateway: Gateway, _: Caller, nonce: str | None) -> dict[str, Any]:
    return await gateway.attestor.attest(nonce)


async def browse_url(
    gateway: Gateway, caller: Caller, url: str, mode: str, screenshot: bool
) -> dict[str, Any]:
    """Opens `url`, dismisses its dialogs, and returns a snapshot in `mode`."""
    reply = await catalog.call_tool(gateway.runs, caller, "browser_open", {"url": url})
    while any(event.type == "dialog" for event in reply.events):
        reply = await catalog.call_tool(
            gateway.runs, caller, "browser_act", {"action": "dialog", "dialogResponse": "dismiss"}
        )
    snapshot = await catalog.call_tool(gateway.runs, caller, "browser_snapshot", {"mode": mode})
    # Notes suggest an agent's next tool call, which does not apply to a CLI command.
    snapshot.events = [event for event in reply.events + snapshot.events if event.type != "note"]
    screenshot_reply = (
        await catalog.call_tool(gateway.runs, caller, "browser_act", {"action": "screenshot"})
        if screenshot
        else snapshot
    )
    return {
        "fields": snapshot.to_fields(),
        "text": snapshot.render_text(),
        "image": screenshot_reply.images and screenshot_reply.images[0].data,
    }


async def record_login(gateway: Gateway, caller: Caller, name: str, url: str, by: str) -> dict[str, Any]:
    """Opens `url` in a takeover by the operator `by`, and saves the storage as login `name` at its end."""
    vault, operator, run_id = gateway.vault, replace(caller, token=tokens.OPERATOR_TOKEN), f"login-{name}"
    vault.validate_new_entry("login", name)
    is_top_level_by_origin: dict[urls.Origin, bool] = {}
    try:
        async with gateway.runs.acquire(operator, run_id, create=True) as run:
            run.session.network.request_started.connect(partial(record_origin, is_top_level_by_origin))
        await catalog.call_tool(gateway.runs, operator, "browser_open", {"runId": run_id, "url": url})
        target = LoginTarget(name, secrets.normalize_url(url).partition("?")[0])
        await run.takeover.begin(by, target)
        await run.takeover.wait_for_hand_back()
        run.lifecycle.raise_if_ended()
        state = await run.waiter.wait_for(
            run.session.context.storage_state(indexed_db=True), SAVE_TIMEOUT_SECONDS
        )
        if not (state["cookies"] or state["origins"]):
            raise StateError("the site has stored nothing. Sign in first.")
        entry = vault.put("login", name, target.url, "", logins.encode_state(state), by)
    except FumehoodError as error:
        # The remediation is omitted, because it is addressed to an agent.
        # An operator cannot call browser_open.
        remediation = "" if error.remediation == REOPEN_REMEDIATION else error.remediation
        raise error.replace(
            reason=f"the login was not saved: {error.reason}", remediation=remediation
        ) from None
    finally:
        gateway.runs.end_runs_of(operator)
    other_origins = {
        str(origin): is_top_level
        for origin, is_top_level in is_top_level_by_origin.items()
        if origin != entry.origin
    }
    return entry.describe() | {
        "site": str(entry.origin),
        "resources": sorted(origin for origin, is_top_level in other_origins.items() if not is_top_level),
        "signin": sorted(origin for origin, is_top_level in other_origins.items() if is_top_level),
    }


COMMANDS: dict[str, Callable[..., Coroutine[Any, Any, dict[str, Any]]]] = {
    "attest": get_attestation,
    "browse": browse_url,
    "login": record_login,
}
