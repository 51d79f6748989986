"""Authorizes every CONNECT and every request, and forwards only those that policy allows.

Invariants:
- mitmproxy forwards a request whose hook raised, so each flow is denied first and released last.
- A host name is authorized before it is resolved.
- Labels are read after the body is complete. Data from a site that labels the token later cannot be in it.
- A request that awaits approval stays in the hook, so the approved bytes are the bytes that are sent.
"""

from functools import cache, partial

from mitmproxy import http

from appliance.core.errors import ErrorCode
from appliance.egress.messages import BLOCKED_RULE_ID, STOPPED_HEADER
from appliance.policy import addresses, builtin_rules
from proxy_addons.connection import dns
from proxy_addons.request import approved_navigation, attributes, bound_secrets, local_rules
from proxy_addons.request.authorizer import RequestAuthorizer
from proxy_addons.request.context import RequestContext, build_request_context
from proxy_addons.state.flow import AllowedRequest, get_flow_state, get_request_content, kill_flow
from proxy_addons.state.request_body import run_on_content
from proxy_addons.state.run import current_run

VIA_HEADER_VALUE = f"1.1 {builtin_rules.VIA_NAME}"


@cache
def get_stopped_response(status: int) -> http.Response:
    return http.Response.make(status, b"", {"Cache-Control": "no-store", STOPPED_HEADER: "1"})


class PolicyEnforcer:
    def __init__(
        self, authorizer: RequestAuthorizer, secret_authorizer: bound_secrets.BoundSecretAuthorizer
    ) -> None:
        self._authorizer = authorizer
        self._secret_authorizer = secret_authorizer

    async def http_connect(self, flow: http.HTTPFlow) -> None:
        flow.response = get_stopped_response(403)
        run = current_run.get()
        context = RequestContext(run, flow, attributes.build_policy_request(flow))
        if denial := local_rules.check_connect(run):
            await self._authorizer.deny_request(context, denial)
            return
        evaluation = await self._authorizer.evaluate_policy(context)
        if evaluation.decision.decision == "ask":
            # Opening a tunnel sends nothing, so each request in it needs the approval instead.
            run.tunnel_decisions[flow.client_conn.id] = evaluation.decision
        if await self._authorizer.enforce_decision(context, evaluation):
            flow.response = None

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        flow.response = get_stopped_response(403)

    async def request(self, flow: http.HTTPFlow) -> None:
        run, authorizer = current_run.get(), self._authorizer
        request = await run_on_content(
            get_request_content(flow), partial(attributes.build_policy_request, flow)
        )
        if request.navigation:
            # 204 No Content leaves the browser on its current page.
            flow.response = get_stopped_response(204)
        context = await build_request_context(run, flow, request)
        await run.secrets.search_body(flow)

        if denial := local_rules.check_request(context):
            if denial.rule == BLOCKED_RULE_ID and not request.navigation:
                # `block_urls` simulates a network failure, and a 403 would be a response.
                kill_flow(flow)
            await authorizer.deny_request(context, denial)
            return
        if context.ips is None and not (await self._authorize_host(context) and await _resolve_host(context)):
            return
        evaluation = await authorizer.wait_for_approval(context, await authorizer.evaluate_policy(context))
        if not evaluation:
            return
        evaluation = await authorizer.store_label(context, evaluation)
        evaluation = await self._secret_authorizer.authorize_secrets(context, evaluation)
        if not await authorizer.enforce_decision(context, evaluation):
            return

        # A concurrent request may have used the placeholder. No await separates this check from the release.
        if denial := run.secrets.check_request(flow, context.request):
            await authorizer.deny_request(context, denial)
            return
        run.secrets.substitute_placeholders(flow, context.request)
        bound_secrets.add_secrets(context)
        _release_request(context)

    async def _authorize_host(self, context: RequestContext) -> bool:
        """Authorizes the request without addresses, since a DNS query would disclose the host name."""
        authorizer = self._authorizer
        evaluation = await authorizer.wait_for_approval(context, await authorizer.evaluate_policy(context))
        return evaluation is not None and await authorizer.enforce_decision(context, evaluation)


async def _resolve_host(context: RequestContext) -> bool:
    """Sets the addresses of `context`, or reports the failure and returns False."""
    run, request, upstream = context.run, context.request, context.run.config.upstream
    is_proxied = bool(upstream and upstream.is_used_for(request.host, request.port, []))
    try:
        context.set_addresses(await dns.resolve_host(run, request.host, is_optional=is_proxied))
    except OSError as error:
        message = f"DNS lookup of {request.host} failed: {error.strerror or 'timed out'}."
        await run.report_stopped_request(request, context.key, ErrorCode.NETWORK, message)
        return False
    return True


def _release_request(context: RequestContext) -> None:
    run, flow, request, ips = context.run, context.flow, context.request, context.ips or []
    run.pinned_addresses[request.host, request.port] = ips
    if not (ips and all(map(addresses.is_public, ips))):
        flow.request.headers.add("Via", VIA_HEADER_VALUE)
    if run.conditions.user_agent:
        flow.request.headers["User-Agent"] = run.conditions.user_agent
    approved_navigation.remove_unapproved_headers(flow, request, context.provenance)
    get_flow_state(flow).allowed = AllowedRequest(request, context.key, context.provenance)
    flow.response = None
