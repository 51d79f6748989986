"""The denials that need no policy query: limits, protocol checks, `block_urls` and secrets."""

from appliance.config.budget import get_warning_threshold
from appliance.core import tasks, urls
from appliance.egress.messages import BLOCKED_RULE_ID, RequestCount
from appliance.policy import builtin_rules
from appliance.policy.models import Decision
from proxy_addons.request import attributes
from proxy_addons.request.context import RequestContext
from proxy_addons.state.run import RunState

REQUEST_LIMIT_RULE_ID = "limit-requests"
REDIRECT_LIMIT_RULE_ID = "limit-redirects"
WEBSOCKET_LIMIT_RULE_ID = "limit-websockets"
LIMIT_RULE_IDS = {REQUEST_LIMIT_RULE_ID, REDIRECT_LIMIT_RULE_ID, WEBSOCKET_LIMIT_RULE_ID}


def check_connect(run: RunState) -> Decision | None:
    """Counts a CONNECT request, and returns its denial, if any."""
    run.connect_count += 1
    return _check_request_count(run, run.connect_count)


def check_request(context: RequestContext) -> Decision | None:
    """Counts the request, and returns its denial, if any."""
    run, flow, request, limits = context.run, context.flow, context.request, context.run.config.limits
    run.request_count += 1
    if denial := _check_request_count(run, run.request_count):
        return denial
    if attributes.has_unsupported_upgrade(flow):
        return builtin_rules.NOT_HTTP_DENIAL
    if not attributes.has_consistent_authority(flow, request):
        return builtin_rules.HOST_MISMATCH_DENIAL
    if urls.matches_any_pattern(attributes.list_url_forms(request), run.conditions.blocked):
        return Decision.deny(
            BLOCKED_RULE_ID, "you blocked it with block_urls; unblock_urls removes the block"
        )
    if context.provenance.redirect_count > limits.max_redirects:
        reason = f"it was redirected too often; limits.max_redirects is {limits.max_redirects}"
        return Decision.deny(REDIRECT_LIMIT_RULE_ID, reason)
    if request.kind == "socket" and len(run.websockets) >= limits.max_websockets:
        reason = f"this run has too many WebSockets open; limits.max_websockets is {limits.max_websockets}"
        return Decision.deny(WEBSOCKET_LIMIT_RULE_ID, reason)
    return run.secrets.check_request(flow, request)


def _check_request_count(run: RunState, count: int) -> Decision | None:
    if count <= (max_requests := run.config.limits.max_requests):
        if count == get_warning_threshold(max_requests):
            tasks.start_background(run.send_notification(RequestCount(run=run.serial, count=count)))
        return None
    reason = "this run has reached its request limit, so close it and open another"
    return Decision.deny(REQUEST_LIMIT_RULE_ID, f"{reason}; limits.max_requests is {max_requests}")
