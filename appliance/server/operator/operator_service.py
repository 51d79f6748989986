"""Handles the operator's requests to one gateway, which arrive on its control socket in `state_dir`."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from appliance.approvals.registry import Scope
from appliance.auth import tokens
from appliance.config.limits import MIB
from appliance.control import control_socket
from appliance.control.control_socket import ControlRequest, ControlResponse
from appliance.core import tasks, urls
from appliance.core.errors import ClosedError, ErrorCode, FumehoodError, NotFoundError, StateError
from appliance.core.text import quote_json, truncate_text
from appliance.gateway.gateway import Gateway
from appliance.policy.sites import compile_run_sites
from appliance.runs import login_capture, operator_input, operator_view
from appliance.runs.caller import Caller
from appliance.runs.run import Run
from appliance.server.local import commands
from appliance.vault import logins

MAX_REQUEST_BYTES = 4 * MIB

type JsonObject = dict[str, Any]


class OperatorService:
    """The parameter names of each method in `_HANDLER_BY_REQUEST_NAME` are part of the protocol.

    `by` is the operator's name. The `list_` methods return lists because `query_all_gateways` concatenates
    the results of all gateways.
    """

    def __init__(self, gateway: Gateway, operator_url: str | None) -> None:
        self._gateway = gateway
        self._runs = gateway.runs
        self._approvals = gateway.approvals
        self._denials = gateway.denials
        self._policy = gateway.policy
        self._attestor = gateway.attestor
        self._audit = gateway.audit
        self._operator_url = operator_url
        # Negative, since the local socket's connections have positive ids.
        self._bridge_ids = itertools.count(-1, -1)

    async def list_console_urls(self) -> list[str]:
        return [self._operator_url] if self._operator_url else []

    async def get_server(self) -> JsonObject:
        if not self._operator_url:
            raise NotFoundError("no `fumehood serve` is running.")
        return {"id": self._approvals.gateway_id, "url": self._operator_url}

    async def list_overviews(self) -> list[JsonObject]:
        return [
            {
                "approvals": [approval.summarize() for approval in self._approvals.pending.values()],
                "runs": await self.list_runs(),
                "denials": list(self._denials.entries),
                "attestations": [latest] if (latest := self._attestor.latest) else [],
                "policies": await self.list_policies(),
            }
        ]

    async def list_policies(self) -> list[JsonObject]:
        return [self._policy.describe_state()]

    async def get_denial_settings(self, id: str) -> JsonObject:
        """Returns the settings of the policy that made the denial whose `auditId` is `id`."""
        if all(denial["auditId"] != id for denial in self._denials.entries):
            raise NotFoundError(
                f"no recent denial has the auditId {quote_json(id[:40])}.",
                "Run `fumehood policy propose ID`.",
            )
        return self._policy.source_settings.model_dump(mode="json")

    async def list_approvals(self) -> list[JsonObject]:
        return [approval.describe() for approval in self._approvals.pending.values()]

    async def get_approval(self, id: str, screenshot: bool = False) -> JsonObject:
        approval = self._approvals.get(id)
        fields, screenshot_task = approval.describe(), approval.screenshot
        if screenshot:
            fields["screenshot"] = await asyncio.shield(screenshot_task) if screenshot_task else None
        return fields

    async def grant_approval(self, id: str, by: str, scope: Scope = "request") -> JsonObject:
        self._runs.check_tokens()
        approval = self._approvals.get(id)
        self._approvals.approve(approval, by, scope)
        return approval.summarize() | {"outcome": "approved", "scope": approval.scope}

    async def withdraw_grant(self, id: str, by: str) -> JsonObject:
        for run in self._runs.list_open():
            for entry in run.grants.list_active():
                if entry.grant.approval_id == id:
                    await run.grants.withdraw_grant(entry, by)
                    return entry.describe() | {"outcome": "withdrawn", "summary": entry.summary}
        raise NotFoundError(
            f"no grant {quote_json(id[:40])} is active.", "`fumehood approvals grants` shows the active ones."
        )

    async def deny_approval(self, id: str, by: str, reason: str) -> JsonObject:
        approval = self._approvals.get(id)
        self._approvals.drop(approval, "denied", by, truncate_text(reason, 500))
        return approval.summarize() | {"outcome": "denied"}

    async def list_runs(self) -> list[JsonObject]:
        return [_describe_run(run) for run in self._runs.list_open()]

    async def get_run(self, id: str) -> JsonObject:
        run = self._get_open_run(id)
        timeline = sorted(run.timeline.entries, key=lambda entry: entry["time"])
        return _describe_run(run) | {"timeline": run.credentials.build_redactor().redact_json(timeline)}

    async def get_live_view(self, id: str) -> JsonObject:
        """Captures a screenshot on demand, so the live view has no cost for a run that is not displayed."""
        run = self._get_open_run(id)
        run.takeover.reset_idle_timeout()
        return await operator_view.capture_view(run)

    async def stop_run(self, id: str, by: str) -> JsonObject:
        run = _find_run(self._runs.list_stoppable(), id)
        run.lifecycle.end(ClosedError("an operator stopped it."))
        with suppress(OSError):
            self._audit.append("takeover", {"event": "stopped", "by": by} | run.identity.to_audit_fields())
        return {"stopped": True}

    async def begin_takeover(self, id: str, by: str) -> JsonObject:
        run = self._get_open_run(id)
        await run.takeover.begin(by)
        await operator_input.close_open_picker(run)
        return _describe_run(run)

    async def send_gestures(self, id: str, by: str, gestures: list[JsonObject]) -> JsonObject:
        run = self._get_open_run(id)
        await operator_input.send_gestures(run, [operator_input.Gesture(**fields) for fields in gestures], by)
        return {"done": True}

    async def end_takeover(self, id: str, by: str, confirm: bool = False) -> JsonObject:
        run = self._get_open_run(id)
        takeover = run.takeover.require_ready()
        if not confirm:
            run.takeover.require_controlled_by(by, "To end it anyway, repeat the request with ?confirm=true.")
        if takeover.login_target:
            login = await login_capture.capture_login(run, self._gateway.vault, None)
            if not confirm:
                login.require_no_loss()
        run.takeover.hand_back(by)
        return _describe_run(run)

    async def preview_login(self, id: str, name: str | None) -> JsonObject:
        return (
            await login_capture.capture_login(self._get_open_run(id), self._gateway.vault, name)
        ).describe()

    async def save_login(self, id: str, by: str, name: str, confirm: bool) -> JsonObject:
        run, vault = self._get_open_run(id), self._gateway.vault
        if run.takeover.require_controlled_by(by).login_target:
            raise StateError("`fumehood login` opened this run.", "End the takeover to save its login.")
        login = await login_capture.capture_login(run, vault, name)
        if not confirm:
            login.require_no_loss()
        vault.put("login", name, login.target.url, "", logins.encode_state(login.state), by)
        run.timeline.add("person", by, f"saved the login {name}")
        return login.describe()

    async def record_login(self, name: str, url: str, by: str, sites: list[str]) -> JsonObject:
        """Runs `fumehood login` under this gateway's policy. `sites` are that command's `--site` flags."""
        caller = Caller(tokens.OPERATOR_TOKEN, next(self._bridge_ids), compile_run_sites(sites))
        return await commands.record_login(self._gateway, caller, name, url, by)

    def _get_open_run(self, operator_id: str) -> Run:
        return _find_run(self._runs.list_open(), operator_id)


def _find_run(runs: list[Run], operator_id: str) -> Run:
    for run in runs:
        if run.identity.operator_id == operator_id:
            return run
    raise NotFoundError(f"no run {quote_json(operator_id[:40])} is open.", "It may have ended.")


# The keys are the protocol's request names, which the CLI and the operator API send.
_HANDLER_BY_REQUEST_NAME: dict[str, Callable[..., Awaitable[object]]] = {
    "consoles": OperatorService.list_console_urls,
    "overview": OperatorService.list_overviews,
    "policies": OperatorService.list_policies,
    "denial_settings": OperatorService.get_denial_settings,
    "approvals": OperatorService.list_approvals,
    "approval": OperatorService.get_approval,
    "approve": OperatorService.grant_approval,
    "deny": OperatorService.deny_approval,
    "withdraw": OperatorService.withdraw_grant,
    "runs": OperatorService.list_runs,
    "run": OperatorService.get_run,
    "view": OperatorService.get_live_view,
    "stop": OperatorService.stop_run,
    "take_over": OperatorService.begin_takeover,
    "gestures": OperatorService.send_gestures,
    "hand_back": OperatorService.end_takeover,
    "preview_login": OperatorService.preview_login,
    "save_login": OperatorService.save_login,
    "server": OperatorService.get_server,
    "login": OperatorService.record_login,
}


def _describe_run(run: Run) -> JsonObject:
    pages = [
        {
            "pageId": tab.id,
            "url": run.credentials.redact_agent_passwords(
                truncate_text(urls.strip_userinfo(tab.page.url), 2000)
            ),
        }
        for tab in run.tabs.by_id.values()
    ]
    takeover = run.takeover.current
    return {
        "id": run.identity.operator_id,
        "runId": run.identity.run_id,
        "token": run.identity.label_scope.token_name,
        "opened": run.identity.opened_at,
        "pages": run.credentials.build_redactor().redact_json(pages),
        "login": run.login_name,
        "isLogin": run.identity.label_scope.is_operator,
        "takenBy": takeover.operator_name if takeover and takeover.is_ready else None,
        "waiting": len(run.approvals.list_pending()),
        "grants": [entry.describe() for entry in run.grants.list_active()],
    }


@asynccontextmanager
async def serve_control_socket(gateway: Gateway, operator_url: str | None = None) -> AsyncIterator[None]:
    """`operator_url` is the URL of this gateway's operator port, if it has one."""
    handler = partial(_handle_connection, OperatorService(gateway, operator_url))
    with control_socket.open_listener(gateway.settings, gateway.approvals.gateway_id) as listener:
        server = await asyncio.start_unix_server(
            handler, sock=listener, limit=MAX_REQUEST_BYTES, cleanup_socket=False
        )
        try:
            yield
        finally:
            server.close()


async def _handle_connection(
    service: OperatorService, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with suppress(ValueError, ConnectionError):
        request = ControlRequest.model_validate_json(await reader.readline())
        dispatching = _dispatch_request(service, request)
        # The run of `fumehood login` must end when that command disconnects.
        is_login = request.name == "login"
        if response := await (tasks.run_unless(reader.read(1), dispatching) if is_login else dispatching):
            writer.write(response.model_dump_json().encode() + b"\n")
            await writer.drain()
    writer.close()


async def _dispatch_request(service: OperatorService, request: ControlRequest) -> ControlResponse:
    if not (handler := _HANDLER_BY_REQUEST_NAME.get(request.name)):
        message = f"unknown control request {quote_json(request.name[:40])}."
        return ControlResponse(code=ErrorCode.NOT_FOUND, message=message)
    try:
        return ControlResponse(result=await handler(service, **request.arguments))
    except FumehoodError as error:
        return ControlResponse(code=error.code, message=error.message)
    except OSError as error:
        message = f"the gateway cannot write its state: {error}. Free disk space in state_dir."
        return ControlResponse(code=ErrorCode.CLOSED, message=message)
