"""Evaluates open connections again after new input, a new label or a new policy, and closes denied ones.

Invariant: if the evaluation raises, the connections that it covers are closed.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from mitmproxy import connection, http
from mitmproxy.addons.proxyserver import Proxyserver

from appliance.auth.labels import LabelScope
from appliance.core import urls
from appliance.core.errors import ErrorCode
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy.models import Decision, Request, RequestInput
from proxy_addons.patches.websockets import WEBSOCKET_CLOSED_PREFIX
from proxy_addons.state.flow import get_flow_state, get_outbound_connection
from proxy_addons.state.run import Endpoint, RunState, current_run

_REEVALUATION_FAILED_MESSAGE = "policy could not be evaluated. An operator must check the gateway's log."


class ConnectionRevoker:
    def __init__(self, evaluator: PolicyEvaluator, server: Proxyserver) -> None:
        self.runs: list[RunState] = []
        self._evaluator = evaluator
        self._server = server
        self._label_locks: defaultdict[tuple[LabelScope, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    def response(self, flow: http.HTTPFlow) -> None:
        run = current_run.get()
        run.in_flight.pop(flow.id, None)
        run.approval_rules.pop(flow.id, None)

    error = response

    def client_disconnected(self, client: connection.Client) -> None:
        run = current_run.get()
        run.approval_rules.pop(client.id, None)
        run.tunnel_decisions.pop(client.id, None)

    async def add_label(self, run: RunState, site: str | None, known_labels: Collection[str] = ()) -> None:
        """Returns once the label is stored and the WebSockets that it forbids are closed.

        `known_labels` are labels that the caller has read. Labels are never removed from a scope.
        """
        if not site or run.label_scope.is_operator:
            return
        # A caller that reads the new label must also wait until the first caller has closed the WebSockets.
        async with self._label_locks[run.label_scope, site]:
            if site in known_labels or site in (await run.read_token()).labels:
                return
            await run.labels.add_label(run.label_scope, site)
            labeled_runs = [other for other in self.runs if other.label_scope == run.label_scope]
            await self.reevaluate_websockets(*labeled_runs)

    async def reevaluate_websockets(self, *runs: RunState) -> None:
        try:
            for run in runs:
                labels = (await run.read_token()).labels
                for client_id, request in list(run.websockets.items()):
                    await self.reevaluate_websocket(run, client_id, request)
                run.evaluated_labels = labels
        except Exception:
            # The input or label is already recorded, so a retry would not evaluate these again.
            for client_id in [client_id for run in runs for client_id in run.websockets]:
                self._close_connection(client_id)
            await _report_failed_reevaluation(runs)
            raise

    async def reevaluate_websocket(self, run: RunState, client_id: str, request: Request) -> bool:
        """Closes the WebSocket if policy denies `request`. Returns whether it is allowed."""
        decision = await self._evaluator.evaluate(await run.build_policy_input(request))
        is_allowed = _is_still_allowed(run, decision, client_id)
        if not is_allowed and client_id in self._server.connections:
            self._close_connection(client_id)
            if run.websockets.pop(client_id, None):
                await run.report_denial(request, "", decision, prefix=WEBSOCKET_CLOSED_PREFIX)
        return is_allowed

    async def record_denial(self, run: RunState, request: Request, denial: Decision) -> None:
        self._evaluator.record_decision(await run.build_policy_input(request), denial)
        await run.report_denial(request, "", denial, prefix="a WebSocket message was dropped: ")

    async def reevaluate_runs(self) -> None:
        """Applies a new policy to every run."""
        remaining_runs = list(self.runs)
        try:
            while remaining_runs:
                await self._reevaluate_run(remaining_runs[0])
                del remaining_runs[0]
        finally:
            for run in remaining_runs:
                run.close()
            await _report_failed_reevaluation(remaining_runs)

    async def _reevaluate_run(self, run: RunState) -> None:
        for endpoint, request in list(run.visited_endpoints.items()):
            policy_input = await run.build_policy_input(request)
            # No request is sent, so the decision is not audited.
            decision = await self._evaluator.client.query_decision(policy_input)
            await self.add_label(run, decision.label, policy_input.token.labels)
            if decision.decision == "deny":
                self._close_idle_connections(run, endpoint)
        await self.reevaluate_websockets(run)
        for flow, policy_input in list(run.in_flight.values()):
            await self._reevaluate_flow(run, flow, policy_input)

    async def _reevaluate_flow(self, run: RunState, flow: http.HTTPFlow, policy_input: RequestInput) -> None:
        policy_input = policy_input.model_copy(update={"token": await run.read_token()})
        decision = await self._evaluator.client.query_decision(policy_input)
        if not _is_still_allowed(run, decision, flow.id) and flow.id in run.in_flight:
            decision = self._evaluator.record_decision(policy_input, decision)
            get_flow_state(flow).is_revoked = True
            self._close_connection(flow.client_conn.id, get_outbound_connection(flow))
            key = allowed.key if (allowed := get_flow_state(flow).allowed) else ""
            await run.report_denial(policy_input.request, key, decision, prefix="it was closed: ")

    def _close_connection(self, client_id: str, outbound: connection.Connection | None = None) -> None:
        """Closes `outbound`, or by default the client connection itself."""
        handler = self._server.connections.get(client_id)
        if handler and (target := outbound or handler.client) in handler.transports:
            handler.close_connection(target)

    def _close_idle_connections(self, run: RunState, endpoint: Endpoint) -> None:
        active = {get_outbound_connection(flow) for flow, _ in run.in_flight.values()}
        for handler in list(self._server.connections.values()):
            client = handler.transports.get(handler.client)
            if client and client.writer in run.client_writers and handler.client.id not in run.websockets:
                for outbound in list(handler.transports):
                    address = (
                        isinstance(outbound, connection.Server)
                        and outbound not in active
                        and outbound.address
                    )
                    if address and (urls.canonicalize_host(address[0]), address[1]) == endpoint:
                        handler.close_connection(outbound)


async def _report_failed_reevaluation(runs: Collection[RunState]) -> None:
    """Reports the WebSockets of `runs`, which the caller has closed."""
    # Collected before the first await, because each is unregistered once its connection has closed.
    closed = [(run, run.websockets.pop(client_id)) for run in runs for client_id in list(run.websockets)]
    for run, request in closed:
        message = WEBSOCKET_CLOSED_PREFIX + _REEVALUATION_FAILED_MESSAGE
        await run.report_stopped_request(request, "", ErrorCode.DENIED, message)


def _is_still_allowed(run: RunState, decision: Decision, approval_key: str) -> bool:
    """An `ask` decision suffices if an approval for the same rule is pending or granted."""
    return decision.is_allowed or (
        decision.decision == "ask" and run.approval_rules.get(approval_key) == decision.rule
    )
