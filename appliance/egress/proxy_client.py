"""The tool server's end of one proxy process. When that process dies, its runs' sockets close with it."""

import asyncio
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol, Self

from appliance.approvals.details import ApprovalDetails
from appliance.config.budget import Budget
from appliance.core import channel, tasks
from appliance.core.errors import REOPEN_REMEDIATION, BrowserCrashedError, FumehoodError
from appliance.core.urls import Origin
from appliance.egress.messages import (
    Ack,
    ApprovalFlowEnded,
    ApprovalRequest,
    ApprovalResponse,
    AuthenticationFailed,
    BodyRedacted,
    BoundSecretsQuery,
    BoundSecretsResponse,
    GrantOfferChanged,
    InitiatorQuery,
    InitiatorResponse,
    Message,
    RequestCount,
    RequestStopped,
    SignAuditLog,
    WriteProgress,
)
from appliance.egress.rpc import RpcConnection

START_TIMEOUT_SECONDS = 30
RESPONSE_TIMEOUT_SECONDS = 10
SIGN_TIMEOUT_SECONDS = 1


class RequestObserver(Protocol):
    has_redacted_body: bool

    def on_request_stopped(self, report: RequestStopped) -> None: ...
    def record_write(self, progress: WriteProgress) -> None: ...
    async def find_initiators(self, method: str, key: str) -> InitiatorResponse: ...


class ApprovalHandler(Protocol):
    async def request_approval(
        self, request: ApprovalRequest, details: ApprovalDetails
    ) -> ApprovalResponse: ...
    def on_approval_flow_ended(self, message: ApprovalFlowEnded) -> None: ...
    def on_grant_offer_changed(self, message: GrantOfferChanged) -> None: ...


class BoundSecretSource(Protocol):
    def find_bound_secrets(self, origin: Origin) -> BoundSecretsResponse: ...
    def on_authentication_failed(self, report: AuthenticationFailed) -> None: ...


class ProxyClient:
    def __init__(self, process: asyncio.subprocess.Process, connection: RpcConnection) -> None:
        self.ended = asyncio.Future[FumehoodError]()
        self._process = process
        self._connection = connection
        self._observers: dict[int, RequestObserver] = {}
        self._approval_handlers: dict[int, ApprovalHandler] = {}
        self._budgets: dict[int, Budget] = {}
        self._secret_sources: dict[int, BoundSecretSource] = {}
        self._has_responded = False
        tasks.start_background(self._serve())

    @classmethod
    async def start(cls, config_path: Path) -> Self:
        """Returns before the process is ready. The first request waits for it."""
        parent_socket, child_socket = channel.create_socket_pair()
        with child_socket:
            command = [
                sys.executable,
                "-P",
                "-m",
                "proxy_addons",
                str(child_socket.fileno()),
                str(config_path),
            ]
            process = await tasks.spawn_process(command, pass_fds=[child_socket.fileno()])
        return cls(process, RpcConnection(parent_socket))

    def register_run(
        self,
        serial: int,
        observer: RequestObserver,
        approvals: ApprovalHandler,
        budget: Budget,
        secrets: BoundSecretSource,
    ) -> None:
        self._budgets[serial], self._secret_sources[serial] = budget, secrets
        self._observers[serial], self._approval_handlers[serial] = observer, approvals

    def unregister_run(self, serial: int) -> None:
        self._budgets.pop(serial, None)
        self._secret_sources.pop(serial, None)
        self._observers.pop(serial, None)
        self._approval_handlers.pop(serial, None)

    async def request(self, message: Message, fds: Sequence[int] = (), wait_seconds: float = 0) -> Message:
        """Stops a proxy that does not respond in time, and raises the reason.

        `wait_seconds` is how long `message` itself asks the proxy to wait.
        """
        timeout_seconds = RESPONSE_TIMEOUT_SECONDS if self._has_responded else START_TIMEOUT_SECONDS
        try:
            async with asyncio.timeout(timeout_seconds + wait_seconds):
                response = await self._connection.request(message, fds)
        except OSError as error:
            await self.stop()
            raise self.ended.result() from error
        self._has_responded = True
        return response

    async def sign_audit_log(self) -> None:
        """A proxy that has never responded has written no audit line."""
        if self._has_responded:
            with suppress(OSError, FumehoodError):
                await asyncio.wait_for(self._connection.request(SignAuditLog()), SIGN_TIMEOUT_SECONDS)

    async def stop(self) -> None:
        reason = BrowserCrashedError(
            "the proxy stopped, which ended this run. A write that was in flight may or may not have arrived:"
            " check before you repeat it.",
            REOPEN_REMEDIATION,
        )
        tasks.resolve_future(self.ended, reason)
        await tasks.kill_process(self._process)

    async def _serve(self) -> None:
        try:
            await self._connection.serve(self._handle_message)
        finally:
            await self.stop()

    async def _handle_message(self, message: Message, fds: list[int]) -> Message:
        match message:
            case RequestStopped() if observer := self._observers.get(message.run):
                observer.on_request_stopped(message)
            case WriteProgress() if observer := self._observers.get(message.run):
                observer.record_write(message)
            case BodyRedacted() if observer := self._observers.get(message.run):
                observer.has_redacted_body = True
            case RequestCount() if budget := self._budgets.get(message.run):
                budget.set_usage("max_requests", message.count)
            case InitiatorQuery() if observer := self._observers.get(message.run):
                return await observer.find_initiators(message.method, message.key)
            case BoundSecretsQuery() if source := self._secret_sources.get(message.run):
                return source.find_bound_secrets(message.origin)
            case AuthenticationFailed() if source := self._secret_sources.get(message.run):
                source.on_authentication_failed(message)
            case ApprovalRequest():
                with os.fdopen(fds[0], "rb") as file:
                    details = ApprovalDetails.model_validate_json(file.read())
                if handler := self._approval_handlers.get(message.run):
                    return await handler.request_approval(message, details)
            case ApprovalFlowEnded() if handler := self._approval_handlers.get(message.run):
                handler.on_approval_flow_ended(message)
            case GrantOfferChanged() if handler := self._approval_handlers.get(message.run):
                handler.on_grant_offer_changed(message)
        return Ack()
