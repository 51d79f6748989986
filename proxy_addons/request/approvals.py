"""Requests an approval from the tool server, and notifies it of the outcome of the request."""

import asyncio
import json
import tempfile
from contextlib import suppress
from functools import partial

from mitmproxy import connection, http

from appliance.approvals.details import GRANTABLE_RULE_IDS, ApprovalDetails, GrantOffer
from appliance.core import tasks
from appliance.core.errors import FumehoodError
from appliance.egress.messages import ApprovalFlowEnded, ApprovalRequest, ApprovalResponse, GrantOfferChanged
from appliance.policy import bodies
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy.models import Decision, RequestInput
from proxy_addons.request import attributes, grants
from proxy_addons.request.context import RequestContext
from proxy_addons.state.flow import get_flow_state, get_request_content
from proxy_addons.state.request_body import run_on_content
from proxy_addons.state.run import RunState, current_run

_CREDENTIAL_HEADERS = ("cookie", "authorization")
_OMITTED_HEADER_PREFIXES = (
    "host",
    "accept",
    "sec-",
    "user-agent",
    "connection",
    "proxy-connection",
    "priority",
    "upgrade",
    "content-length",
    "cache-control",
    "pragma",
)


class ApprovalRequester:
    def __init__(self, evaluator: PolicyEvaluator) -> None:
        self._evaluator = evaluator

    async def request_approval(
        self, context: RequestContext, policy_input: RequestInput, decision: Decision, offers_grant: bool
    ) -> ApprovalResponse:
        """Waits until the approval ends or Chromium abandons the request.

        `offers_grant` is False for a request that a grant has failed to allow, so that it cannot loop.
        """
        run, flow, request = context.run, context.flow, context.request

        async def compute_offer() -> GrantOffer:
            if not offers_grant or decision.rule not in GRANTABLE_RULE_IDS:
                return GrantOffer()
            tunnel_decision = run.tunnel_decisions.get(flow.client_conn.id)
            async with run.decision_semaphore:
                return await grants.compute_grant_offer(self._evaluator, policy_input, tunnel_decision)

        async def update_offer() -> None:
            await run.send_notification(
                GrantOfferChanged(run=run.serial, flow=flow.id, offer=await compute_offer())
            )

        message = ApprovalRequest(
            run=run.serial, flow=flow.id, key=context.key, navigation=request.navigation
        )
        details = await run_on_content(
            get_request_content(flow), partial(_build_details, flow, policy_input, decision)
        )
        details = details.redact(run.secrets.request_redactor.redact_text)
        details.offer = await compute_offer()
        with tempfile.TemporaryFile(dir=run.config.ca_dir) as file:
            file.write(details.model_dump_json().encode())
            file.seek(0)
            run.offer_updaters[flow.id] = update_offer
            try:
                response = await _wait_for_response(run, flow, message, file.fileno())
            finally:
                del run.offer_updaters[flow.id]
        if response.rejection:
            code, message_text, rule = response.rejection
            # A rejection without a rule comes from a limit, which the decision's reason does not describe.
            await run.report_stopped_request(
                request,
                context.key,
                code,
                message_text,
                rule,
                decision.remediation,
                decision.reason if rule else None,
            )
        get_flow_state(flow).is_approval_outcome_pending = response.approved
        return response

    def client_disconnected(self, client: connection.Client) -> None:
        for flow in current_run.get().pending_approvals:
            if flow.client_conn is client:
                get_flow_state(flow).abandoned.set()

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        state = get_flow_state(flow)
        if state.is_approval_outcome_pending:
            state.is_approval_outcome_pending = False
            run = current_run.get()
            status = None if flow.error or not flow.response else flow.response.status_code
            await run.send_notification(ApprovalFlowEnded(run=run.serial, flow=flow.id, status=status))

    error = responseheaders


async def _wait_for_response(
    run: RunState, flow: http.HTTPFlow, message: ApprovalRequest, details_fd: int
) -> ApprovalResponse:
    abandoned = get_flow_state(flow).abandoned
    if run.is_closed or flow.client_conn.timestamp_end:
        abandoned.set()
    run.pending_approvals.add(flow)
    response = asyncio.create_task(_send_request(run, message, details_fd))
    abandonment = asyncio.create_task(abandoned.wait())
    try:
        await tasks.wait_for_first(response, abandonment)
        if response.done():
            return response.result()
        await run.send_notification(ApprovalFlowEnded(run=run.serial, flow=flow.id))
        await response
        return ApprovalResponse()
    finally:
        abandonment.cancel()
        run.pending_approvals.discard(flow)


async def _send_request(run: RunState, message: ApprovalRequest, details_fd: int) -> ApprovalResponse:
    """Any failure yields a response that is not approved."""
    try:
        response = await run.rpc.request(message, [details_fd])
    except FumehoodError as error:
        return ApprovalResponse(rejection=(error.code, error.message, None))
    except ConnectionError:
        return ApprovalResponse()
    return response if isinstance(response, ApprovalResponse) else ApprovalResponse()


def _build_details(flow: http.HTTPFlow, policy_input: RequestInput, decision: Decision) -> ApprovalDetails:
    request, headers, content = policy_input.request, flow.request.headers, get_request_content(flow)
    body = bodies.decode_body(
        content, headers.get("content-type", ""), headers.get("content-encoding", ""), request.query
    )
    is_unstructured = body.kind in ("text", "binary", "malformed")
    text = None
    # The raw body is included if its fields omit part of it, or if servers could parse them differently.
    if (
        is_unstructured
        or body.has_duplicate_keys
        or (body.documents and not isinstance(body.documents[0], dict))
    ):
        with suppress(UnicodeError):
            text = content[:].decode() if len(content) <= bodies.MAX_DECODED_BYTES else None
    decoded_headers = [
        (name.decode(errors="replace").lower(), value.decode(errors="replace"))
        for name, value in headers.fields
    ]
    return ApprovalDetails(
        kind="socket" if request.kind == "socket" else "request",
        method=request.method,
        url=attributes.list_url_forms(request)[-1],
        origin=request.origin,
        fields=[
            (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            for name, _, value in body.pairs
        ],
        headers=[
            (name, "(hidden)" if name in _CREDENTIAL_HEADERS else value)
            for name, value in decoded_headers
            if not name.startswith(_OMITTED_HEADER_PREFIXES)
        ],
        body=text,
        bytes=len(content),
        opaque=text is None and is_unstructured,
        cause=policy_input.cause,
        decision=decision,
    )
