"""Handles the tool server's RPC requests: opens, updates and closes runs, and replaces the policy."""

import asyncio
import socket
import time
from contextlib import suppress
from typing import Any

from mitmproxy.proxy.mode_servers import ServerInstance

from appliance.audit.writer import AuditLog
from appliance.core.errors import FumehoodError
from appliance.egress.messages import (
    Ack,
    AddLabel,
    CloseRun,
    DecisionCounts,
    DrainRequests,
    Message,
    OpenRun,
    ProxyConfig,
    RegisterSecret,
    SetCause,
    SetConditions,
    SetGrants,
    SignAuditLog,
    UsePolicy,
)
from appliance.egress.rpc import RpcConnection
from appliance.policy.client import PolicyAddress, PolicyClient
from appliance.policy.evaluator import PolicyEvaluator
from proxy_addons.connection.draining import RequestDrainer
from proxy_addons.connection.revocation import ConnectionRevoker
from proxy_addons.state.buffers import buffer_accountant
from proxy_addons.state.labels import ThreadedLabelStore
from proxy_addons.state.run import RunState, current_run


class ControlHandler:
    def __init__(
        self,
        config: ProxyConfig,
        rpc: RpcConnection,
        evaluator: PolicyEvaluator,
        audit: AuditLog,
        labels: ThreadedLabelStore,
        revoker: ConnectionRevoker,
        drainer: RequestDrainer,
        server_instance: ServerInstance[Any],
    ) -> None:
        self._config = config
        self._rpc = rpc
        self._evaluator = evaluator
        self._audit = audit
        self._labels = labels
        self._revoker = revoker
        self._drainer = drainer
        self._server_instance = server_instance
        self._runs: dict[int, RunState] = {}

    async def handle_message(self, message: Message, fds: list[int]) -> Message:
        match message:
            case OpenRun():
                await self._open_run(message, socket.socket(fileno=fds[0]))
            case SetCause() if run := self._runs.get(message.run):
                await self._set_cause(run, message)
            case SetConditions() if run := self._runs.get(message.run):
                run.conditions = message
            case SetGrants() if run := self._runs.get(message.run):
                previous_grants, run.grants = run.grants, {grant.origin: grant for grant in message.grants}
                if previous_grants.keys() - run.grants.keys():
                    await self._revoker.reevaluate_websockets(run)
            case AddLabel() if run := self._runs.get(message.run):
                # The tool server reads the label back, and stops if it is missing.
                with suppress(OSError, FumehoodError):
                    await self._revoker.add_label(run, message.site)
            case RegisterSecret() if run := self._runs.get(message.run):
                run.secrets.register_secret(message)
            case DrainRequests() if run := self._runs.get(message.run):
                return await self._drainer.drain(run, message)
            case CloseRun() if run := self._runs.pop(message.run, None):
                self._revoker.runs.remove(run)
                run.close()
            case UsePolicy():
                await self._replace_policy(message.policy)
            case DecisionCounts():
                counts = self._evaluator.decision_counts
                return DecisionCounts(decisions=[(*key, count) for key, count in counts.items()])
            case SignAuditLog():
                self._audit.sign_head()
        return Ack()

    async def _open_run(self, message: OpenRun, listener: socket.socket) -> None:
        run = RunState(message, self._config, self._rpc, self._labels)
        self._revoker.runs.append(run)

        async def serve_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            current_run.set(run)
            run.client_writers.add(writer)
            run.transports.add(writer.transport)
            buffer_accountant.track_buffer(run)
            # asyncio leaves Nagle's algorithm enabled on a socket whose `proto` is 0.
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                if not run.is_closed:
                    await self._server_instance.handle_stream(reader, writer)
            finally:
                run.client_writers.discard(writer)
                writer.close()

        run.server = await asyncio.start_server(serve_client, sock=listener, backlog=512, start_serving=False)
        self._runs[run.serial] = run
        await run.server.start_serving()

    async def _set_cause(self, run: RunState, message: SetCause) -> None:
        run.cause, run.cause_time = message.cause, time.monotonic()
        run.pages, run.destination_key = message.pages, message.destination_key
        run.is_destination_requested = False
        run.pending_redirects.pop(("GET", message.destination_key or ""), None)
        new_inputs = [origin for origin in message.inputs if origin not in run.inputs]
        run.inputs += new_inputs
        # Another process may have labeled the token.
        if run.websockets and (new_inputs or (await run.read_token()).labels != run.evaluated_labels):
            await self._revoker.reevaluate_websockets(run)

    async def _replace_policy(self, address: PolicyAddress) -> None:
        previous_client, self._evaluator.client = self._evaluator.client, PolicyClient(address)
        try:
            await self._revoker.reevaluate_runs()
            for update_offer in [
                updater for run in self._runs.values() for updater in run.offer_updaters.values()
            ]:
                await update_offer()
        finally:
            await previous_client.close()
